package render

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/testenv/screentest"
)

func TestMain(m *testing.M) {
	time.Local = time.UTC
	m.Run()
}

func TestText(t *testing.T) {
	for raw, want := range map[string]string{
		`plain "é" 漢字 a\x2db`:  `plain "é" 漢字 a\x2db`,
		"a\nb\tc\x00":          `a\nb\tc\x00`,
		"\x1b[2J\x7f":          `\x1b[2J\x7f`,
		"\u009b\u0085":         `\u009b\u0085`,
		"\u202e\u2066\u200b":   `\u202e\u2066\u200b`,
		"\u2028\U000e0041":     `\u2028\U000e0041`,
		"\xff\xe6\xbc\x9b\xc2": "\\xff\u6f1b\\xc2",
		"\x9b\ufffd":           "\\x9b\ufffd",
	} {
		if got := Text(raw); got != want {
			t.Errorf("Text(%q) = %q, want %q", raw, got, want)
		}
	}
}

// awkward makes strings from pieces that trouble escaping and measuring.
func awkward(random *rand.Rand) string {
	pieces := []string{"a", "b/", " ", "漢", "é", "e\u0301", "🙂", "🇫🇷", "\x1b", "\n", "\xff", "\xc2", "\x9b", "\u202e", "\\", "\"", "\U000e0041", "5 MiB"}
	var s strings.Builder
	for range random.IntN(30) {
		s.WriteString(pieces[random.IntN(len(pieces))])
	}
	return s.String()
}

func TestAnyTextBecomesSafeAndFits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		text, width := Text(awkward(random)), 1+random.IntN(30)
		if Text(text) != text {
			t.Fatalf("%q changes when escaped again", text)
		}
		screentest.Safe(t, Elide(text, width), width)
		screentest.Safe(t, Clip(text, width), width)
		screentest.Safe(t, strings.Join(Wrap(text, width), "\n"), width)
	}
}

func TestJSONIsSafeAndLosesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 500 {
		want := screentest.HostileEvents(strings.ToValidUTF8(awkward(random)+screentest.Hostile, "?"))[1]
		line, err := JSON(want)
		if err != nil || strings.Index(string(line), "\n") != len(line)-1 {
			t.Fatalf("%q, %v", line, err)
		}
		screentest.Safe(t, string(line), 0)
		got := &event.Event{}
		if err := json.Unmarshal(line, got); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatal(diff)
		}
	}
}

func TestElideKeepsBothEnds(t *testing.T) {
	for width, want := range map[int]string{0: "", 1: "…", 7: "sho…app", 14: "shop/api-0/app"} {
		if got := Elide("shop/api-0/app", width); got != want {
			t.Errorf("in %d columns: %q, want %q", width, got, want)
		}
	}
}

func TestWrapKeepsASizeWhole(t *testing.T) {
	if diff := cmp.Diff([]string{"it used", "410 MiB."}, Wrap("it used 410 MiB.", 12)); diff != "" {
		t.Error(diff)
	}
}
