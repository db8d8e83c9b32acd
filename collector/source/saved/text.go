package saved

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/oomwhy/oomwhy/collector/event"
)

// unreadable has the first bytes of the other forms in which logs are kept, and the command that makes text of each.
var unreadable = []struct{ magic, what, command string }{
	{"\xfd7zXZ\x00", "compressed with xz", "xzcat"},
	{"\x28\xb5\x2f\xfd", "compressed with zstd", "zstdcat"},
	{"BZh91AY", "compressed with bzip2", "bzcat"},
	{"PK\x03\x04", "a zip archive", "unzip -p"},
	{"LPKSHHRH", "a binary systemd journal", "journalctl --file"},
}

func (r *reader) readText(input io.Reader) error {
	buffered := bufio.NewReaderSize(input, event.LineBufferSize)
	// An error here comes again with the first read.
	start, _ := buffered.Peek(8)
	for _, form := range unreadable {
		if bytes.HasPrefix(start, []byte(form.magic)) {
			return fmt.Errorf("%s is %s: pipe it through %s, and read - for stdin", nameOf(r.source), form.what, form.command)
		}
	}
	if !bytes.HasPrefix(start, []byte("\x1f\x8b")) {
		return r.readLines(buffered)
	}
	unpacked, err := gzip.NewReader(buffered)
	if err != nil {
		return fmt.Errorf("%s is a damaged gzip file: %w", nameOf(r.source), err)
	}
	if err := r.readLines(unpacked); err != nil {
		r.summary.Cut = append(r.summary.Cut, fmt.Errorf("%s is damaged or cut short (%w)", nameOf(r.source), err))
	}
	return nil
}

func (r *reader) readLines(input io.Reader) error {
	text := &ending{Reader: transform.NewReader(input, unicode.BOMOverride(transform.Nop))}
	lines := event.NewLineScanner(text, &r.summary.Overlong)
	for r.queue.err == nil && lines.Scan() {
		r.line(lines.Bytes())
	}
	r.batch.unended = text.last != '\n' && text.last != '\r'
	return lines.Err()
}

// ending remembers the last byte, which shows whether a text stops within a line.
type ending struct {
	io.Reader
	last byte
}

func (e *ending) Read(into []byte) (int, error) {
	n, err := e.Reader.Read(into)
	if n > 0 {
		e.last = into[n-1]
	}
	return n, err
}

var colours = regexp.MustCompile("\x1b\\[[0-9;:]*[mK]")

// clean takes off what terminals, and crashes in the middle of a write, leave around a line.
func clean(text string) string {
	if strings.IndexByte(text, '\x1b') >= 0 {
		text = colours.ReplaceAllLiteralString(text, "")
	}
	// Files that were joined with cat keep their byte order marks.
	return strings.TrimPrefix(strings.Trim(text, "\x00\x1a"), "\ufeff")
}
