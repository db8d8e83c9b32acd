package saved

import (
	"fmt"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source/oomlog"
)

// Summary says what an input held.
type Summary struct {
	Sources []string
	// Lines counts those that were read, and Events what was yielded.
	Lines, Events int
	// Overlong counts the lines that were skipped for their length, and LargeObjects the indented JSON objects.
	Overlong, LargeObjects int
	// Damaged counts what looked like oomwhy's JSON and could not be read as an event.
	Damaged int
	// Repeated counts the events that the input held already.
	Repeated int
	// MaybeRepeated counts the events that were yielded though the input may have held them, too far back to know.
	MaybeRepeated int
	// Fruitless counts the OOM reports that lead to no kill.
	Fruitless int
	// ByProcess counts the kills in the kernel's words that a process had written.
	ByProcess int
	// CutLines counts the lines of reports whose end is missing.
	CutLines int
	// Gapped counts the reports whose table of tasks lacks rows, and Assumed those whose size of a page is not shown.
	Gapped, Assumed int
	// Unturned says that a log that runs backwards was too long to be turned round as one.
	Unturned bool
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
	if s.LargeObjects > 0 {
		notices = append(notices, fmt.Sprintf("skipped the start of %s larger than %s: pipe it through jq -c, with a filter that gives one record a line",
			event.FormatCount(s.LargeObjects, "JSON object", "JSON objects"), event.FormatBytes(event.LongestLine)))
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
	if s.ByProcess > 0 && s.Events == 0 {
		notices = append(notices, "left out "+event.FormatCount(s.ByProcess, "kill", "kills")+
			" whose prefix shows that a process wrote it, and not the kernel; if that process only relays the kernel's log, cut the prefix off")
	}
	if s.CutLines > 0 {
		notices = append(notices, event.FormatCount(s.CutLines, "line of a report is", "lines of reports are")+
			" cut short, so what stood at the end is unknown; save the log without a pager, as with journalctl -k --no-pager")
	}
	if s.Gapped > 0 {
		notices = append(notices, "the table of processes lacks rows or has damaged ones in "+event.FormatCount(s.Gapped, "report", "reports")+", and is not used there")
	}
	if s.Assumed > 0 {
		notices = append(notices, "nothing shows the size of a page in "+event.FormatCount(s.Assumed, "report", "reports")+", so the processes' sizes assume 4 KiB")
	}
	if s.Unturned {
		notices = append(notices, "the log runs backwards and is too long to turn round, so its kills are out of order: save it oldest first")
	}
	return notices
}

func (s *Summary) note(d *oomlog.Decision) {
	if d.Gapped {
		s.Gapped++
	}
	if d.AssumedPageSize {
		s.Assumed++
	}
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
	if s.ByProcess+s.CutLines+s.Fruitless > 0 {
		return s.Name() + " has lines about the OOM killer, but none that can be taken for a kill"
	}
	return fmt.Sprintf(`found no OOM kill in %s of %s: looked for the kernel's "invoked oom-killer" and "Killed process", for the kills of earlyoom and systemd-oomd, and for oomwhy's JSON events`,
		event.FormatCount(s.Lines, "line", "lines"), s.Name())
}
