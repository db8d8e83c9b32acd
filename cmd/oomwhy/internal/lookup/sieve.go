package lookup

import (
	"regexp"
	"strings"

	"github.com/oomwhy/oomwhy/cmd/internal/pick"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/journal"
)

// sieveOf lets the journal pass over most of what the filter would refuse, without decoding it.
func sieveOf(f *pick.Filter) journal.Sieve {
	s := journal.Sieve{Since: f.Since, Until: f.Until, Kinds: f.Kinds, Mentions: mentions(f.Workloads...)}
	if len(s.Mentions) == 0 {
		s.Mentions = mentions(f.Namespaces...)
	}
	if len(s.Kinds) == 0 && len(f.Reasons) > 0 {
		s.Kinds = event.KindsWith(event.Fatal)
	}
	return s
}

// plainWord matches what JSON writes as it is, and no form of a name puts between two fields.
var plainWord = regexp.MustCompile(`[A-Za-z0-9_@-]+`)

// mentions returns, for each name, a word that the JSON of any workload of that name holds. It is nil if a name has none.
func mentions(names ...string) (words []string) {
	for _, name := range names {
		// A job's number is shown after "job ", and a pattern's brackets hold letters to choose from.
		name, _, _ = strings.Cut(strings.TrimPrefix(name, "job "), "[")
		var longest string
		for _, word := range plainWord.FindAllString(name, -1) {
			if len(word) > len(longest) {
				longest = word
			}
		}
		// With these it may be one of oomwhy's own wordings or escapes.
		if longest == "" || strings.ContainsAny(name, `\ `) || strings.ContainsAny(name, "*?") && strings.Contains("job", longest) {
			return nil
		}
		words = append(words, longest)
	}
	return words
}
