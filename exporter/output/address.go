package output

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"strings"
	"unicode"

	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxURLFile is above what servers take in a request's first line.
const maxURLFile = 16 << 10

// Address is a receiver's URL, or a file that holds it.
type Address struct{ URL, File string }

// Resolve returns the URL. It reads the file each time, so that the secret can rotate.
func (a Address) Resolve() (*url.URL, error) {
	if a.File == "" {
		return ParseURL(a.URL)
	}
	text, err := readURLFile(a.File)
	if err != nil {
		return nil, err
	}
	target, err := ParseURL(text)
	if err != nil {
		return nil, fmt.Errorf("in %s, %w", a.File, err)
	}
	return target, nil
}

func readURLFile(path string) (string, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return "", fmt.Errorf("cannot read %s: %w; name a file that holds the URL", path, errors.Unwrap(err))
	case !info.Mode().IsRegular():
		return "", fmt.Errorf("%s is not a regular file: name one that holds the URL, since it is read for each request", path)
	case info.Size() > maxURLFile:
		return "", fmt.Errorf("%s is over %d KiB: name a file that holds only the URL", path, maxURLFile>>10)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	text, _, err := transform.Bytes(encoding.BOMOverride(transform.Nop), data)
	return string(text), err
}

// ParseURL reads an HTTP URL, without the spaces or quotes around it. Its errors quote no part of the text.
func ParseURL(text string) (*url.URL, error) {
	text = Unquote(text)
	scheme, _, _ := strings.Cut(strings.ToLower(text), "://")
	switch {
	case text == "":
		return nil, errors.New("the URL is empty: give one such as https://example.com/path")
	case strings.ContainsFunc(text, unicode.IsSpace):
		return nil, errors.New("the URL has a space or a second line: give one URL and nothing else, with %20 for a space")
	case scheme != "http" && scheme != "https":
		return nil, errors.New("the URL must start with https:// or http://")
	}
	target, err := url.Parse(text)
	if err != nil || target.Hostname() == "" {
		return nil, errors.New("the URL is malformed: check its host and port, and percent-encode any %, /, ? or # in a password")
	}
	if port, err := strconv.ParseUint(target.Port(), 10, 16); target.Port() != "" && (err != nil || port == 0) {
		return nil, errors.New("the URL's port must be from 1 to 65535")
	}
	return target, nil
}

// Unquote takes off the spaces around a setting, and the quotes that files of
// environment variables and copied examples leave in it.
func Unquote(text string) string {
	text = strings.TrimSpace(text)
	if len(text) >= 2 && text[0] == text[len(text)-1] && (text[0] == '"' || text[0] == '\'') {
		return strings.TrimSpace(text[1 : len(text)-1])
	}
	return text
}
