package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/history"
	"github.com/oomwhy/oomwhy/exporter/render"
	"github.com/oomwhy/oomwhy/internal/mem"
)

const (
	// screenLines leaves a line for the prompt on a terminal of 24.
	screenLines = 23
	proseWidth  = 100
	minute      = "2006-01-02 15:04"
)

// page lays out a report.
type page struct {
	*Report
	style render.Style
	lines []string
}

// Text is the report for people, safe for a terminal. Unless all is set, the tables are cut to fit a screen.
func (r *Report) Text(style render.Style, all bool) string {
	p := &page{Report: r, style: style}
	events, growth, sizes := p.eventTable(), p.growthTable(), p.sizeTable(all)
	shown := []int{len(events.Rows), len(growth.Rows), len(sizes.Rows), len(p.fixRows(all))}
	if !all {
		for i := range shown {
			shown[i] = min(shown[i], screenLines)
		}
	}
	for {
		p.layOut(events, growth, sizes, shown, all)
		longest := slices.Max(shown)
		if all || len(p.lines) <= screenLines || longest <= 1 {
			return strings.Join(p.lines, "\n") + "\n"
		}
		// Of equally long tables, the later gives way.
		for i := range slices.Backward(shown) {
			if shown[i] == longest {
				shown[i]--
				break
			}
		}
	}
}

// layOut makes the lines, with so many rows of each table.
func (p *page) layOut(events, growth, sizes render.Table, shown []int, all bool) {
	p.lines = nil
	p.prose(render.Bold, p.heading())
	if p.Gaps > 0 {
		tail := "oomwhy tail"
		if p.cluster {
			tail = "kubectl oomwhy tail -A"
		}
		p.prose(render.Yellow, fmt.Sprintf("The record has %s, so there may have been more: %s --kind gap lists them.", event.FormatCount(p.Gaps, "gap", "gaps"), tail))
	}
	if missing := len(p.UnansweredNodes); missing > 0 {
		p.prose(render.Yellow, fmt.Sprintf("This leaves out %s that did not answer.", event.FormatCount(missing, "node", "nodes")))
	}
	p.table(events, shown[0])
	p.fixes(p.fixRows(all), shown[3])
	p.table(growth, shown[1])
	if p.has(history.Leaking) {
		p.prose(render.Dim, "A leak has no right size: more memory only delays the kill.")
	}
	if p.has(history.Growing) {
		p.prose(render.Dim, "What may leak may only need more: if so, it levels off under a higher limit.")
	}
	p.table(sizes, shown[2])
	p.footnotes(p.sizedRows(all)[:shown[2]])
}

func (p *page) prose(color render.Color, text string) {
	for _, line := range render.Wrap(text, min(cmp.Or(p.style.Width, proseWidth), proseWidth)) {
		p.lines = append(p.lines, p.style.Paint(color, line))
	}
}

func (p *page) has(verdict history.Verdict) bool {
	return slices.ContainsFunc(p.Workloads, func(row *Row) bool { return row.Verdict == verdict })
}

// table adds the first rows of a table, if it has any.
func (p *page) table(t render.Table, rows int) {
	if len(t.Rows) == 0 {
		return
	}
	hidden := len(t.Rows) - rows
	t.Rows, t.Gap = t.Rows[:rows], 2
	p.lines = append(append(p.lines, ""), t.Lines(p.style)...)
	p.more(hidden)
}

func (p *page) more(hidden int) {
	if hidden > 0 {
		p.prose(render.Dim, fmt.Sprintf("and %d more, which --all shows", hidden))
	}
}

func (p *page) heading() string {
	counts := "no kills, evictions or episodes"
	if p.Counts != (Counts{}) {
		counts = event.FormatCount(p.Kills, "kill", "kills") + ", " + event.FormatCount(p.Evictions, "eviction", "evictions") + ", " +
			event.FormatCount(p.Episodes, "episode", "episodes")
	}
	if p.OOMErrors > 0 {
		counts += ", " + event.FormatCount(p.OOMErrors, "OOM error", "OOM errors")
	}
	if len(p.Nodes) > 1 {
		counts += fmt.Sprintf(" on %d nodes", len(p.Nodes))
	}
	if p.Since.IsZero() || p.Until.IsZero() {
		return "In all: " + counts
	}
	return fmt.Sprintf("%s to %s: %s", p.Since.Local().Format(minute), p.Until.Local().Format(minute+" MST"), counts)
}

func cells(texts ...string) (row []render.Cell) {
	for _, text := range texts {
		row = append(row, render.Cell{Text: text})
	}
	return row
}

func (p *page) eventTable() render.Table {
	t := render.Table{Columns: []render.Column{{Title: "WORKLOAD"}, {Title: "TIMES", Right: true}, {Title: "WHAT"}, {Title: "LAST"}, {Title: "SEQ", Right: true}}}
	for _, row := range p.Workloads {
		for _, cause := range row.Causes {
			last, seq := render.None, strconv.FormatUint(cause.LastSeq, 10)
			if !cause.LastTime.IsZero() {
				last = cause.LastTime.Local().Format(minute)
			}
			if (p.cluster || len(p.Nodes) > 1) && cause.LastNode != "" {
				seq = cause.LastNode + "/" + seq
			}
			line := cells(row.Name, strconv.Itoa(cause.Count), cause.text(), last, seq)
			line[2].Color = render.Red
			if !cause.Kind.Has(event.Fatal) {
				line[2].Color = render.Yellow
			}
			t.Rows = append(t.Rows, line)
		}
	}
	return t
}

func (c *Cause) text() string {
	const widestCulprit = 24
	text := cmp.Or(string(c.Reason), string(c.Limit), string(c.State), string(c.Kind))
	if c.Kind == event.KindOOMPanic {
		text = string(c.Kind)
	}
	switch {
	case c.Culprit != "":
		return text + " by " + render.Elide(render.Text(c.Culprit), widestCulprit)
	case c.Cause != "" && c.Cause != event.CauseUnknown:
		return text + ": " + string(c.Cause)
	}
	return text
}

func (p *page) growthTable() render.Table {
	t := render.Table{Columns: []render.Column{{Title: "WORKLOAD"}, {Title: "GROWTH"}, {Title: "FULL"}, {Title: "WATCHED", Right: true}}}
	rows := p.rows(func(row *Row) bool { return grows(row.Verdict) })
	never := p.Until.AddDate(100, 0, 0)
	slices.SortStableFunc(rows, func(a, b *Row) int { return cmp.Or(a.FullAt, never).Compare(cmp.Or(b.FullAt, never)) })
	for _, row := range rows {
		text := "leaks"
		if row.Verdict == history.Growing {
			text = "may leak"
		}
		if rate := row.advice.Growth.BytesPerHour; rate > 0 {
			text += " " + event.FormatBytes(rate) + "/h"
		}
		t.Rows = append(t.Rows, cells(row.Name, text, p.full(row), row.watched()))
	}
	return t
}

func (p *page) full(row *Row) string {
	if row.advice.Growth.At.IsZero() {
		// Only its events show the growth.
		return "reached " + render.Bytes(row.LimitBytes)
	}
	if row.FullAt.IsZero() {
		return "not running"
	}
	left, size := row.FullAt.Sub(p.Until), event.FormatBytes(row.FullBytes)
	switch {
	case left < time.Minute:
		return size + " about now"
	case mem.OrZero(row.LimitBytes) != row.FullBytes:
		// Others draw on the same memory, so it may be sooner.
		return fmt.Sprintf("shared %s within %s", size, event.FormatSpan(left))
	}
	return fmt.Sprintf("%s in %s", size, event.FormatSpan(left))
}

func (r *Row) watched() string {
	if r.WatchedSeconds == 0 {
		return render.None
	}
	text := event.FormatSpan(r.advice.Watched)
	if r.Provisional {
		text += "*"
	}
	return text
}
