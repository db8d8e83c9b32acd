package slack

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/oomwhy/oomwhy/exporter/render"
)

// The most characters of a name, and of a sentence that may hold names.
const (
	longestName     = 120
	longestSentence = 400
)

var (
	// lookAlikes stand in for markup, since the chats have no escape in common and brackets do not stop it.
	lookAlikes = map[rune]rune{'<': '‹', '>': '›', '&': '＆', '*': '∗', '`': 'ˋ', '~': '∼', '_': '＿'}
	// unitEndings are systemd's, without "target", which is a top-level domain.
	unitEndings = []string{"service", "scope", "slice", "socket", "mount", "swap"}
	// settings are the names with a dot that verdicts and fixes use.
	settings = []string{
		"cpuset.mems", "memory.high", "memory.oom_control",
		"vm.compaction_proactiveness", "vm.lowmem_reserve_ratio", "vm.min_free_kbytes", "vm.nr_hugepages",
	}
	// bareSchemes make a link without two slashes.
	bareSchemes = []string{"mailto", "tel", "sms", "callto", "skype", "xmpp"}
)

// inert cuts text to so many characters, and makes it unable to become a mention or a link.
//
// Chats find both in plain text, so the character that would start one goes in
// brackets, as in example[.]com. An invisible character would do that too, but
// would break a name that is pasted into a shell with no sign of why.
func inert(text string, longest int) string {
	// Cutting comes first, since it can turn ".service" into the domain ".se".
	words := strings.Split(withoutMarkup(text, longest), " ")
	for i, word := range words {
		if !slices.Contains(settings, strings.TrimRight(word, ".,;")) {
			words[i] = defuse(word)
		}
	}
	return strings.Join(words, " ")
}

// withoutMarkup cuts text to so many characters, of which no chat reads any as formatting.
func withoutMarkup(text string, longest int) string {
	inWord := false
	return strings.Map(func(r rune) rune {
		// An underscore cannot begin italics inside a word, which is where names have theirs.
		if r == '_' && inWord {
			return r
		}
		inWord = r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r))
		return cmp.Or(lookAlikes[r], r)
	}, shorten(render.Text(text), longest))
}

// shorten counts characters and not columns, since any number of combining marks fit in one column.
func shorten(text string, longest int) string {
	if utf8.RuneCountInString(text) <= longest {
		return text
	}
	return string([]rune(text)[:longest-1]) + "…"
}

func defuse(word string) string {
	var out strings.Builder
	for i, r := range word {
		// Mattermost reads Markdown, where a link or its definition could use a bracket that was added here.
		opensLink := (r == '(' || r == ':') && strings.HasSuffix(out.String(), "]")
		if opensLink || isActive(word[:i], r, word[i+utf8.RuneLen(r):]) {
			out.WriteString("[" + string(r) + "]")
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// isActive reports whether r, between those parts of a word, could make a mention or a link.
func isActive(before string, r rune, after string) bool {
	if after == "" {
		return false
	}
	next, _ := utf8.DecodeRuneInString(after)
	startsName := unicode.IsLetter(next) || next >= utf8.RuneSelf
	switch r {
	case '.', '。', '．', '｡':
		return startsName && !isUnitEnding(after) || endsWithAny(before, "www") || continuesAddress(after)
	case '@':
		// An instance of a unit, such as getty@tty1.service, is no mention and no mail address.
		last, _ := utf8.DecodeLastRuneInString(before)
		_, ending, _ := strings.Cut(after, ".")
		return last >= utf8.RuneSelf || !unicode.IsLetter(last) || !isUnitEnding(ending)
	case '#':
		// This names a channel in Slack.
		return startsName
	case ':':
		return next == '/' || endsWithAny(before, bareSchemes...)
	}
	return false
}

func isUnitEnding(text string) bool {
	rest := strings.TrimLeftFunc(text, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) })
	return slices.Contains(unitEndings, text[:len(text)-len(rest)])
}

func endsWithAny(text string, endings ...string) bool {
	tail := text[len(strings.TrimRightFunc(text, unicode.IsLetter)):]
	return slices.Contains(endings, strings.ToLower(tail))
}

// continuesAddress reports whether text after a dot goes on as an IP address does, and a size does not.
func continuesAddress(text string) bool {
	const digits = "0123456789"
	rest := strings.TrimLeft(text, digits)
	return rest != text && len(rest) > 1 && rest[0] == '.' && strings.ContainsRune(digits, rune(rest[1]))
}
