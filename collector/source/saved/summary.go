package saved

import (
	"fmt"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
)

// Summary says what an input held.
type Summary struct {
	Sources []string
	// Lines counts those that were read, and Events what was yielded.
	Lines, Events int
	// Overlong counts the lines that were skipped for their length.
	Overlong int
	// Damaged counts what looked like oomwhy's JSON and could not be read as an event.
	Damaged int
	// Repeated counts the events that the input held already.
	Repeated int
	// MaybeRepeated counts the events that were yielded though the input may have held them, too far back to know.
	MaybeRepeated int
	// Fruitless counts the OOM reports that lead to no kill.
	Fruitless int
	// Cut names each compressed source that ended early, and says why.
	Cut []error
	// Reach is how far back this boot's log goes, for the source Kernel.
	Reach time.Duration
}

// Name is what a message calls the sources.
func (s Summary) Name() string {
	if len(s.Sources) == 1 {
		return nameOf(s.Sources[0])
	}
	return "the input"
}

func nameOf(source string) string {
	switch source {
	case Kernel:
		return "this boot's kernel log"
	case Stdin:
		return "the input"
	}
	return source
}

// Notices says, in text that is not escaped, what of the input gave no event.
func (s Summary) Notices() (notices []string) {
	for _, cut := range s.Cut {
		notices = append(notices, cut.Error()+"; what came before that was read")
	}
	if s.Overlong > 0 {
		notices = append(notices, fmt.Sprintf("skipped %s longer than %s", event.FormatCount(s.Overlong, "line", "lines"), event.FormatBytes(event.LongestLine)))
	}
	if s.Damaged > 0 {
		notices = append(notices, fmt.Sprintf("skipped %s cut short, damaged or of a newer schema", event.FormatCount(s.Damaged, "JSON event that is", "JSON events that are")))
	}
	if s.MaybeRepeated > 0 {
		notices = append(notices, fmt.Sprintf("up to %s may be counted twice, since a repeat is only known within %d events: pass the input through sort -u",
			event.FormatCount(s.MaybeRepeated, "event", "events"), remembered))
	}
	if s.Fruitless > 0 {
		notices = append(notices, event.FormatCount(s.Fruitless, "OOM report names", "OOM reports name")+" no victim: the kernel killed nothing, or lines are missing")
	}
	return notices
}

// Nothing says, for an input without events, what was looked for and where else to look.
func (s Summary) Nothing() string {
	if slices.Equal(s.Sources, []string{Kernel}) {
		return fmt.Sprintf("this boot's kernel log, which reaches back %s, holds no OOM kill; for older ones, or the last boot's, try: "+
			"journalctl _TRANSPORT=kernel | oomwhy explain --from -", event.FormatSpan(s.Reach))
	}
	if s.Lines == 0 && s.Overlong == 0 {
		return s.Name() + " is empty, so it holds no OOM kill"
	}
	return fmt.Sprintf(`found no OOM kill in %s of %s: looked for the kernel's "invoked oom-killer" and "Killed process", and for oomwhy's JSON events`,
		event.FormatCount(s.Lines, "line", "lines"), s.Name())
}
