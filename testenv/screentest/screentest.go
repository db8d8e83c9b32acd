// Package screentest holds the sample data and checks that tests of screens share.
package screentest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/rivo/uniseg"
)

// Hostile is a name that would clear the screen, set the title, forge a line
// and reverse the text if it were printed raw.
const Hostile = "a\x1b[2J\x1b]0;x\a\r\nforged\u009b31m\u202e\x7f\xff\"漢字"

// Golden compares got with testdata/NAME.golden. UPDATE_GOLDEN=1 rewrites the file.
func Golden(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", name+".golden")
	if os.Getenv("UPDATE_GOLDEN") != "" {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", path, diff)
	}
}

// Safe fails t unless text has only printable characters and lines of at most
// width columns, none of them forged by Hostile. A width of 0 allows any.
func Safe(t testing.TB, text string, width int) {
	t.Helper()
	for line := range strings.SplitSeq(text, "\n") {
		if !utf8.ValidString(line) || strings.HasPrefix(line, "forged") ||
			strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsGraphic(r) }) {
			t.Errorf("unsafe line %q", line)
		}
		if got := uniseg.StringWidth(line); width > 0 && got > width {
			t.Errorf("line takes %d columns of %d: %q", got, width, line)
		}
	}
}
