package slack

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/oomwhy/oomwhy/testenv/screentest"
)

func TestMentionsAndLinksAreDefused(t *testing.T) {
	for text, want := range map[string]string{
		"<!channel>":             "‹!channel›",
		"<@U123> &lt;":           "‹[@]U123› ＆lt;",
		"<users/all>":            "‹users/all›",
		"&#64;all":               "＆#64;all",
		"*a* `b` ~c~":            "∗a∗ ˋbˋ ∼c∼",
		"_a_ /__b":               "＿a_ /＿＿b",
		"a.*com* a._com_":        "a[.]∗com∗ a[.]＿com_",
		"- [a]: b":               "- [a][:] b",
		"@here":                  "[@]here",
		"@here.service":          "[@]here.service",
		"#general ~town":         "[#]general ∼town",
		"<https://a.com|log in>": "‹https[:]//a[.]com|log in›",
		"bob@a.org":              "bob[@]a[.]org",
		"[log in](a)":            "[log in][(]a)",
		"@((a)":                  "[@][(][(]a)",
		"www.1":                  "www[.]1",
		"10.0.0.1/x":             "10[.]0[.]0.1/x",
		"a。com пример.рф":        "a[。]com пример[.]рф",
		"MAILTO:bob":             "MAILTO[:]bob",
		"a.service.com":          "a.service[.]com",
		"a.services":             "a[.]services",
		"a\nFix: b":              `a\nFix: b`,
	} {
		if got := inert(text, longestName); got != want {
			t.Errorf("%q becomes %q, want %q", text, got, want)
		}
	}
}

func TestOrdinaryNamesAndSentencesAreKept(t *testing.T) {
	for _, text := range []string{
		"shop/api-0/app", "getty@tty1.service", "/system.slice/build.service", "python3.11 (pid 7)", "snake_case__x_",
		"It held 1.5 of the 2 GiB. Raise vm.min_free_kbytes, or memory.high.", "kworker/0:1",
	} {
		if got := inert(text, longestSentence); got != text {
			t.Errorf("%q becomes %q", text, got)
		}
	}
}

func TestCuttingANameMakesNoDomain(t *testing.T) {
	if got := inert("abc.service", 7); got != "abc[.]se…" {
		t.Errorf("got %q", got)
	}
}

// active finds markup, a mention, or a link.
var active = regexp.MustCompile(`[<>&*~\x60]|(^|\W)_|(^|[^\pL\[])@\pL|://|\w\.(com|io)\b|\]\(`)

func TestNoMixOfPiecesIsActive(t *testing.T) {
	pieces := append(strings.Fields("< > * _ ~ ` @ # ! . : // ] ( [ | & here com io https service memory.high 1 é \xff"), " ", "\n", "\u200b")
	random := rand.New(rand.NewPCG(1, 2))
	for range 20000 {
		var text string
		for range 1 + random.IntN(8) {
			text += pieces[random.IntN(len(pieces))]
		}
		got := inert(text, 2+random.IntN(30))
		screentest.Safe(t, got, 0)
		if active.MatchString(got) {
			t.Fatalf("%q becomes %q", text, got)
		}
	}
}
