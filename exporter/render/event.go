package render

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
)

// Event writes one entry of the tail, with its newline. It is one line in a
// pipe, for grep, and a heading with wrapped text below on a terminal.
func Event(e *event.Event, style Style) string { return entry(e, style, false) }

// NodeEvent is Event with the name of the node, for a tail of several.
func NodeEvent(e *event.Event, style Style) string { return entry(e, style, true) }

func entry(e *event.Event, style Style, withNode bool) string {
	const indent, whatWidth, nameWidth = 7, 16, 28
	what, color := headline(e)
	lead := fmt.Sprintf("%5d  %s  ", e.Seq, Pad(cmp.Or(When(e, time.DateTime), None), len(time.DateTime)))
	name := None
	if e.Workload != nil {
		name = Name(e.Workload)
	}
	if withNode && e.Node != "" {
		name = Text(e.Node) + ": " + name
	}
	text := Summary(e) + killed(e) + diagnosed(e)
	what = Pad(Text(what), whatWidth)
	if style.Width == 0 {
		return fmt.Sprintf("%s%s  %s  %s\n", lead, what, Pad(name, nameWidth), text)
	}
	name = Elide(name, max(style.Width-Width(lead+what)-2, narrowestName))
	lines := []string{lead + style.Paint(color, what) + "  " + style.Paint(Bold, name)}
	lines = append(lines, Wrap(text, max(style.Width-indent, nameWidth))...)
	return strings.Join(lines, "\n"+spaces(indent)) + "\n"
}

func headline(e *event.Event) (string, Color) {
	switch {
	case e.Kind == event.KindOOMKill && e.Limitation != nil:
		return string(e.Limitation.Reason), Red
	case e.Kind.Has(event.Fatal):
		return string(e.Kind), Red
	case e.Pressure != nil && e.Pressure.Phase == event.PhaseEnd:
		return string(e.Pressure.State) + " end", Green
	case e.Pressure != nil:
		return string(e.Pressure.State) + " " + string(e.Pressure.Phase), Yellow
	}
	return string(e.Kind), Yellow
}

// Summary is one safe sentence on what an event reports.
func Summary(e *event.Event) string {
	switch {
	case e.Gap != nil:
		return gapSummary(e.Gap)
	case e.Pressure != nil:
		return Text(e.Pressure.Message)
	case e.Eviction != nil:
		return Text(e.Eviction.Message)
	case e.Warning != nil:
		return Text(e.Warning.Message)
	case e.Profile != nil:
		return Text(e.Profile.Message)
	case e.OOMError != nil:
		return Text(e.OOMError.Message)
	case e.Sigkill != nil:
		return Text(e.Sigkill.Message)
	case e.Sender != nil && e.Signal != "":
		return fmt.Sprintf("%s sent %s; the kernel's OOM killer did not act.", Process(*e.Sender), Text(e.Signal))
	case e.Sender != nil:
		return Process(*e.Sender) + " killed it; the kernel's OOM killer did not act."
	case e.Limitation != nil:
		return Text(e.Limitation.Message)
	}
	return "No cause was recorded."
}

func gapSummary(gap *event.Gap) string {
	lost := "An unknown number of events are"
	if gap.Lost > 0 {
		lost = event.FormatCount(gap.Lost, "event is", "events are")
	}
	var why string
	switch gap.Cause {
	case event.GapRingFull:
		why = ": the ring buffer in the kernel was full"
	case event.GapDaemonDown:
		why = ": the daemon was not running"
	case event.GapUnattributed:
		why = ": the kernel counted kills that no event explains"
	case event.GapSlowReader:
		why = ": this reader fell behind"
	case event.GapJournal:
		why = ": the journal does not hold that part"
	}
	return fmt.Sprintf("%s missing%s (%s).", lost, why, Text(string(gap.Cause)))
}

func killed(e *event.Event) string {
	if len(e.Victims) == 0 {
		return ""
	}
	text := " Killed " + Process(e.Victims[0].Process)
	if more := len(e.Victims) - 1 + e.VictimsOmitted; more > 0 {
		return fmt.Sprintf("%s and %d more.", text, more)
	}
	if main := e.Victims[0].Main; main != nil && !*main {
		return text + ", not the main process."
	}
	return text + "."
}
