// Package explain shows one event: as a post-mortem that fits one screen, as
// Mesos's message, or, for a profile, as stacks and in the format of pprof.
// It also shows a live workload in the same layout.
package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/oomwhy/oomwhy/collector/diagnose"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/render"
)

const (
	// A report is no wider than this anywhere, so that it can be pasted.
	widest    = 80
	narrowest = 40
	// screenLines leaves a line for the prompt on a terminal of 24.
	screenLines = 23
	labelWidth  = 9
	// longestText is how many columns of one sentence are shown, since names in it can be of any length.
	longestText = 230
	// longestFix is well above any fix that has ordinary names in it, so that advice is not cut.
	longestFix = 400
	// leastShown keeps out figures that are only the kernel's bookkeeping, such as an empty cgroup's 4 KiB.
	leastShown = 256 << 10
)

// Lines is the report on e, safe for a terminal. To keep it on one screen, the
// chart shrinks and then the least useful rows go. Whatever e does not hold is left out.
func Lines(e *event.Event, style render.Style) []string { return LinesAfter(Past{}, e, style) }

// LinesAfter is Lines with what came before and after the event.
func LinesAfter(past Past, e *event.Event, style render.Style) []string {
	p := page{style: style, width: widest}
	if style.Width >= narrowest {
		p.width = min(style.Width, widest)
	} else if style.Width > 0 {
		return clipped(page{width: narrowest, clipped: true}.report(past, e), style.Width)
	}
	return p.report(past, e)
}

func (p page) report(past Past, e *event.Event) []string {
	if e.Profile != nil {
		return p.profile(e)
	}
	d := diagnose.Of(e)
	lead := slices.Concat(ranked(essential, p.heading(e)), p.lead(e, d), ranked(essential, p.sentence("Since", past.since(e))),
		ranked(major, p.sentence("Before", strings.Join(present(past.sentence(e), past.refilled(e, d)), " "))), p.code(e, past.Profile))
	plot := past.extend(plotOf(e, d), e)
	rows := slices.Concat(lead, p.facts(e, d, plot))
	height := screenLines - past.linesAbove - 1 // A blank line follows the lead.
	if essentialLines(rows)+len(p.chart(plot, fewestRows)) > height {
		plot.ramp = nil
		rows = slices.Concat(lead, p.facts(e, d, plot))
	}
	fit(rows, height-len(p.chart(plot, fewestRows)))
	head, body := linesOf(rows[:len(lead)]), linesOf(rows[len(lead):])
	chart := p.chart(plot, height-len(head)-len(body)-1) // One line is the axis.
	if len(chart)+len(body) == 0 {
		return head
	}
	return slices.Concat(head, []string{""}, chart, body)
}

func clipped(lines []string, width int) []string {
	for i, line := range lines {
		lines[i] = render.Clip(line, width)
	}
	return lines
}

// page lays out safe text.
type page struct {
	style render.Style
	width int
	// clipped says that the ends of its lines will be cut off.
	clipped bool
}

func (p page) heading(e *event.Event) []string {
	when := render.When(e, "2006-01-02 15:04:05 MST")
	// A profile that was asked for is in no stream.
	if e.Seq != 0 || e.Profile == nil {
		when = join(fmt.Sprint("Event ", e.Seq), when)
	}
	if e.Node != "" {
		when += ", node " + render.Text(e.Node)
	}
	if e.Source != "" {
		when += ", source " + render.Text(string(e.Source))
	}
	return slices.Concat(p.prose(render.Bold, title(e)), p.prose(render.Dim, when))
}

func title(e *event.Event) string {
	name := render.Elide(render.Name(e.Workload), widest)
	// An old kernel's log names the process and not its cgroup.
	place := "in " + name
	if e.Workload == nil && len(e.Victims) > 0 && e.Victims[0].Comm != "" {
		place = "of " + render.Elide(render.Text(e.Victims[0].Comm), widest)
	}
	switch {
	case e.Kind == event.KindOOMPanic:
		return e.Kind.Title()
	case e.Kind == event.KindEviction:
		return "Eviction of " + name
	case e.OOMError != nil:
		return render.Text(fmt.Sprintf("%s %s: %s", e.Kind.Title(), place, e.OOMError.Limit))
	case e.IsKill() && e.Limitation != nil:
		return render.Text(fmt.Sprintf("%s %s: %s (%s)", e.Kind.Title(), place, e.Limitation.Reason, e.Limitation.Certainty))
	case e.IsKill():
		return e.Kind.Title() + " " + place
	case e.Warning != nil:
		return "Memory warning for " + name
	case e.Pressure != nil && e.Domain != nil && e.Domain.Cgroup == "/":
		return render.Text(fmt.Sprintf("Memory pressure on the node: %s (%s)", e.Pressure.State, e.Pressure.Phase))
	case e.Pressure != nil:
		return render.Text(fmt.Sprintf("Memory pressure in %s: %s (%s)", name, e.Pressure.State, e.Pressure.Phase))
	case e.Profile != nil && e.Profile.KillSeq != 0:
		return fmt.Sprintf("Profile of %s, up to the kill in event %d", name, e.Profile.KillSeq)
	case e.Profile != nil:
		return "Profile of " + name
	case e.Kind == event.KindGap:
		return "Gap in the record"
	case e.Workload != nil:
		return render.Text(e.Kind.Title()) + " in " + name
	}
	return render.Text(e.Kind.Title())
}

func (p page) prose(color render.Color, text string) []string {
	lines := render.Wrap(render.Elide(text, longestText), p.width)
	for i, line := range lines {
		lines[i] = p.style.Paint(color, line)
	}
	return lines
}

// field is one labelled fact, or nothing when there are no parts.
func (p page) field(label string, parts ...string) []string {
	return p.list(label, join(parts...))
}

func (p page) sentence(label, text string) []string {
	return p.list(label, render.Elide(text, longestText))
}

// list puts each item on lines of its own, beside one label.
func (p page) list(label string, items ...string) []string {
	var lines []string
	for _, item := range items {
		for _, line := range render.Wrap(item, p.width-labelWidth) {
			padding := strings.Repeat(" ", labelWidth-len(label))
			lines = append(lines, p.style.Paint(render.Bold, label)+padding+line)
			label = ""
		}
	}
	return lines
}

// join lists the parts that are not empty.
func join(parts ...string) string { return strings.Join(present(parts...), ", ") }

func present(parts ...string) []string {
	return slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" })
}

// formatSize puts n into format, or gives nothing when n is unknown.
func formatSize(format string, n *uint64) string {
	if n == nil {
		return ""
	}
	return fmt.Sprintf(format, event.FormatBytes(*n))
}

// notable is formatSize for a figure that is left out when it is small.
func notable(format string, n *uint64) string {
	if n == nil || *n < leastShown {
		return ""
	}
	return formatSize(format, n)
}
