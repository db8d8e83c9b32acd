package output

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const secret = "s3cr3t"

func fileWith(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "url")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAURLFileIsReadAsPeopleSaveIt(t *testing.T) {
	const clean = "https://example.com/a?b=c"
	utf16 := "\xff\xfe" + strings.Join(strings.Split(clean+"\r\n", ""), "\x00") + "\x00"
	for _, text := range []string{clean, clean + "\n", "\ufeff" + clean + "\r\n", "\n  " + clean + " \n\n", `"` + clean + `"`, "HTTPS" + clean[5:], utf16} {
		if got, err := (Address{File: fileWith(t, text)}).Resolve(); err != nil || got.String() != clean {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
}

func TestABadAddressIsExplainedAndNotQuoted(t *testing.T) {
	for address, fix := range map[Address]string{
		{URL: " "}:                                                "is empty",
		{URL: "example.com/" + secret}:                            "must start with https://",
		{URL: "ftp://example.com/" + secret}:                      "must start with https://",
		{URL: "https:///" + secret}:                               "malformed",
		{URL: "https://bob:" + secret + "/x@example.com"}:         "percent-encode",
		{URL: "https://example.com/%zz" + secret}:                 "malformed",
		{URL: "https://example.com:99999/" + secret}:              "from 1 to 65535",
		{File: fileWith(t, "")}:                                   "is empty",
		{File: fileWith(t, "https://a/"+secret+"\nhttps://b/\n")}: "a second line",
		{File: fileWith(t, strings.Repeat(secret, maxURLFile))}:   "over 16 KiB",
		{File: t.TempDir()}:                                       "not a regular file",
		{File: t.TempDir() + "/missing"}:                          "no such file",
	} {
		if _, err := address.Resolve(); err == nil || !strings.Contains(err.Error(), fix) || strings.Contains(err.Error(), secret) {
			t.Errorf("%+v gives %v, want %q and no secret", address, err, fix)
		}
	}
}
