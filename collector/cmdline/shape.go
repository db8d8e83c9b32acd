package cmdline

import (
	"regexp"
	"strings"
	"sync"
)

// shape is what a word must look like to be shown in some place. A nil shape fits nothing.
// Each is compiled at its first use, because all of them would cost every command a megabyte at its start.
type shape struct{ compiled func() *regexp.Regexp }

// startingWith is the shape of the words whose start the pattern matches.
func startingWith(pattern string) *shape {
	return &shape{sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:` + pattern + `)`) })}
}

// exactly is the shape of the words that one of the patterns matches from start to end.
func exactly(patterns ...string) *shape {
	return startingWith(`(?:` + strings.Join(patterns, "|") + `)$`)
}

func (s *shape) fits(word string) bool { return s != nil && s.compiled().MatchString(word) }

// prefix returns the start of the word that fits, or nothing.
func (s *shape) prefix(word string) string { return s.compiled().FindString(word) }

// keep returns the word if it fits, and otherwise the mask.
func (s *shape) keep(word string) string {
	if s.fits(word) {
		return word
	}
	return mask
}
