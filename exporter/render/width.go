package render

import (
	"strings"

	"github.com/rivo/uniseg"
)

// Width is the number of terminal columns that s takes.
func Width(s string) int { return uniseg.StringWidth(s) }

// Pad adds spaces after s until it takes width columns.
func Pad(s string, width int) string { return s + spaces(width-Width(s)) }

// PadLeft adds spaces before s until it takes width columns.
func PadLeft(s string, width int) string { return spaces(width-Width(s)) + s }

func spaces(n int) string { return strings.Repeat(" ", max(n, 0)) }

// Elide shortens s to width columns by taking out its middle, because names
// and paths differ at both ends.
func Elide(s string, width int) string {
	total := Width(s)
	if total <= width {
		return s
	}
	if width < 1 {
		return ""
	}
	head, _ := splitAt(s, (width-1)/2)
	room := width - 1 - Width(head)
	_, tail := splitAt(s, total-room)
	for Width(tail) > room { // A wide character lay across the split.
		_, tail, _, _ = uniseg.FirstGraphemeClusterInString(tail, -1)
	}
	return head + "…" + tail
}

// Clip shortens s to width columns by taking off its end.
func Clip(s string, width int) string {
	head, _ := splitAt(s, width)
	return head
}

// splitAt puts in head as many whole characters as fit in width columns.
func splitAt(s string, width int) (head, rest string) {
	rest = s
	for state := -1; rest != ""; {
		_, after, columns, next := uniseg.FirstGraphemeClusterInString(rest, state)
		if columns > width {
			break
		}
		rest, state, width = after, next, width-columns
	}
	return s[:len(s)-len(rest)], rest
}

// Wrap breaks text at spaces into lines of at most width columns. A size stays
// with its unit, and a word longer than a line is elided.
func Wrap(text string, width int) []string {
	var lines []string
	for _, word := range words(text) {
		word = Elide(word, width)
		if last := len(lines) - 1; last >= 0 && Width(lines[last]+" "+word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}

func words(text string) []string {
	var words []string
	for word := range strings.FieldsSeq(text) {
		if len(words) > 0 && isUnit(word) {
			words[len(words)-1] += " " + word
		} else {
			words = append(words, word)
		}
	}
	return words
}

func isUnit(word string) bool {
	word = strings.TrimRight(word, ".,:;)")
	return word == "s" || word == "B" || word != "" && strings.HasPrefix(word[1:], "iB")
}
