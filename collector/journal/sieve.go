package journal

import (
	"bytes"
	"context"
	"os"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/age"
)

// Sieve says which stored events are worth decoding. It lets through every event
// that fits, every gap, and some more, so its user still has to filter. The
// zero Sieve lets everything through.
type Sieve struct {
	// Since and Until bound an event's time. A zero time sets no bound, but Since alone leaves out the future.
	Since, Until time.Time
	Kinds        []event.Kind
	// Mentions are texts, of which the JSON of the event's workload must hold one.
	Mentions []string
}

// IsZero says whether the sieve lets everything through.
func (s *Sieve) IsZero() bool {
	return s.Since.IsZero() && s.Until.IsZero() && len(s.Kinds) == 0 && len(s.Mentions) == 0
}

// Search is Read, without following, that may leave out what the sieve stops.
func (j *Journal) Search(ctx context.Context, after uint64, sieve Sieve, yield func(*event.Event) error) error {
	return j.read(ctx, after, false, sieve, func(e *event.Event) error {
		// The events that are still in memory have not been through the sieve.
		if e.Kind != event.KindGap && !age.InPeriod(e.Time, sieve.Since, sieve.Until) {
			return nil
		}
		return yield(e)
	})
}

// clockSlack is how far the clock can have been set back within one segment. A larger step begins
// a new segment, so a search that skips segments by their modification times misses no event.
const clockSlack = 2 * time.Hour

// predates says whether a segment was last written before any event that fits had happened.
func (s *Sieve) predates(path string) bool {
	if s.Since.IsZero() {
		return false
	}
	info, err := os.Stat(path)
	return err == nil && info.ModTime().Add(clockSlack).Before(s.Since)
}

// stops says whether an intact line holds an event that does not fit, and gives its time.
// It relies on the order of an event's first fields, and on a quote within a string being
// escaped. A line that looks otherwise is let through.
func (s *Sieve) stops(line []byte) (at time.Time, stopped bool) {
	if s.IsZero() {
		return at, false
	}
	_, text, _ := bytes.Cut(line, []byte(`,"event":{"schema":`))
	stamp, text, _ := cutString(text, `,"time":"`)
	kind, text, hasKind := cutString(text, `,"kind":"`)
	if !hasKind || string(kind) == string(event.KindGap) || at.UnmarshalText(stamp) != nil || at.IsZero() {
		return at, false
	}
	if !age.InPeriod(at, s.Since, s.Until) || len(s.Kinds) > 0 && !slices.Contains(s.Kinds, event.Kind(kind)) {
		return at, true
	}
	if len(s.Mentions) == 0 {
		return at, false
	}
	workload := workloadOf(text)
	return at, !slices.ContainsFunc(s.Mentions, func(word string) bool { return bytes.Contains(workload, []byte(word)) })
}

// cutString returns the string that follows a key, which must need no escapes, and the text after it.
func cutString(text []byte, key string) (value, rest []byte, found bool) {
	_, rest, _ = bytes.Cut(text, []byte(key))
	return bytes.Cut(rest, []byte(`"`))
}

// workloadOf returns at least the first workload in text: up to the first string that ends an object.
func workloadOf(text []byte) []byte {
	_, text, _ = bytes.Cut(text, []byte(`,"workload":{`))
	for end := 0; ; end++ {
		next := bytes.IndexByte(text[end:], '}')
		if next < 0 {
			return text
		}
		end += next
		// The brace is within a name if the quote before it is escaped, or opens the string.
		if end >= 2 && text[end-1] == '"' && text[end-2] != '\\' && text[end-2] != ':' {
			return text[:end]
		}
	}
}

// continues reads a line's "more" without decoding it.
func continues(line []byte) bool {
	_, rest, _ := bytes.Cut(line[sealSize:], []byte(","))
	return bytes.HasPrefix(rest, []byte(`"more":true`))
}
