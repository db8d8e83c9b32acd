package explain

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/render"
)

const (
	fewestRows, mostRows = 3, 8
	// legendWidth holds "request 1023 MiB" and a space before it.
	legendWidth = 17
	swapShade   = '░'
	theCulprit  = "the culprit"
	// A level of more than farAbove times the usage would flatten the ramp.
	farAbove = 3
)

// mark is a level drawn across the chart.
type mark struct {
	name  string
	bytes uint64
}

// plot is what the chart shows.
type plot struct {
	ramp   ramp
	memory *event.Memory
	// whose is empty for the event's own workload, and end names the right edge.
	whose, end string
}

// plotOf chooses the culprit's history where that is another workload, and otherwise the event's own.
func plotOf(e *event.Event, d *event.Diagnosis) plot {
	end := "event"
	switch {
	case e.Kind == event.KindEviction:
		end = "eviction"
	case e.OOMError != nil:
		end = "error"
	case e.IsKill():
		end = "kill"
	}
	for _, c := range e.Consumers {
		if render.BlamesAnother(e, d) && c.Workload.Cgroup == d.Culprit.Cgroup && c.History != nil {
			if r := rampOf(*c.History, e.Time); r != nil {
				memory := &event.Memory{LimitBytes: c.LimitBytes, Request: event.Request{RequestBytes: c.RequestBytes}}
				return plot{r, memory, theCulprit, end}
			}
		}
	}
	own := plot{ramp: rampOf(e.History, e.Time), memory: memoryOf(e), end: end}
	if render.BlamesAnother(e, d) {
		own.whose = "not the culprit"
	}
	if usage := own.memory.UsageBytes; usage != nil && own.ramp != nil {
		// An inferred usage may have been read once the victim's memory was gone.
		inferred := e.Limitation != nil && e.Limitation.Certainty != event.Observed
		if last := &own.ramp[len(own.ramp)-1]; !inferred || *usage > last.UsageBytes {
			last.UsageBytes = *usage
		}
	}
	return own
}

// chart draws usage up to the event in about the given number of rows, with an
// axis below. Without history there is no chart.
func (p page) chart(plot plot, rows int) []string {
	r := plot.ramp
	if r == nil {
		return nil
	}
	rows = min(max(rows, fewestRows), mostRows)
	highest := r.highest(r[0].Time, r.last().Time)
	marks, top := marksOf(plot.memory, max(highest.withSwap, 1))
	legends := place(marks, top, rows)
	columns := r.columns(p.width - labelWidth - 1 - legendWidth)

	var lines []string
	for row, scale := rows-1, event.FormatBytes(top); row >= 0; row, scale = row-1, "" {
		line := render.PadLeft(scale, labelWidth-1) + " │" + bars(columns, top, row, rows, legends[row] != "") + " " + legends[row]
		lines = append(lines, strings.TrimRight(line, " "))
	}
	last := render.PadLeft("0", labelWidth-1) + " └" + plot.axis(len(columns))
	if slices.ContainsFunc(r, func(s event.Sample) bool { return s.SwapBytes >= leastShown }) {
		last += " " + string(swapShade) + " swap"
	}
	return append(lines, last)
}

// gives says whether a legend starts the text, such as "limit 56 MiB", however tall the chart is drawn.
func (p plot) gives(text string) bool {
	if p.ramp == nil || p.whose != "" {
		return false
	}
	marks, top := marksOf(p.memory, max(p.ramp.highest(p.ramp[0].Time, p.ramp.last().Time).withSwap, 1))
	for rows := fewestRows; rows <= mostRows; rows++ {
		if !slices.ContainsFunc(place(marks, top, rows), func(legend string) bool { return legend != "" && strings.HasPrefix(text, legend) }) {
			return false
		}
	}
	return true
}

// marksOf returns the levels to draw and the top of the scale. A level far
// above the usage is left out, since it would flatten the ramp.
func marksOf(m *event.Memory, highest uint64) (marks []mark, top uint64) {
	top = highest
	add := func(name string, bytes *uint64) {
		if bytes != nil && *bytes > 0 && *bytes/farAbove <= highest {
			marks, top = append(marks, mark{name, *bytes}), max(top, *bytes)
		}
	}
	add("limit", m.LimitBytes)
	add("high", m.HighBytes)
	add("request", m.RequestBytes)
	return marks, top
}

// place gives each row its legend. Marks that share a row lose their figures.
func place(marks []mark, top uint64, rows int) []string {
	names, legends := make([]string, rows), make([]string, rows)
	for _, m := range marks {
		row := min(int(float64(m.bytes)/float64(top)*float64(rows)), rows-1)
		if names[row] == "" {
			names[row], legends[row] = m.name, m.name+" "+event.FormatBytes(m.bytes)
		} else {
			names[row] += ", " + m.name
			legends[row] = render.Elide(names[row], legendWidth-1)
		}
	}
	return legends
}

// columns divides the ramp into n slices of time, each at its highest usage.
func (r ramp) columns(n int) []level {
	edge := func(i int) time.Time { return r[0].Time.Add(r.span() * time.Duration(i) / time.Duration(n)) }
	columns := make([]level, n)
	for i := range columns {
		columns[i] = r.highest(edge(i), edge(i+1))
	}
	return columns
}

// bars draws one row. A cell that is more swap than RAM is shaded.
func bars(columns []level, top uint64, row, rows int, marked bool) string {
	blocks := []rune(" ▁▂▃▄▅▆▇█")
	if marked {
		blocks[0] = '╌'
	}
	eighths := func(n uint64) int {
		return min(max(int(math.Ceil(float64(n)/float64(top)*float64(rows*8)))-row*8, 0), 8)
	}
	var line strings.Builder
	for _, column := range columns {
		ram, all := eighths(column.usage), eighths(column.withSwap)
		if all-ram > max(ram, 1) {
			line.WriteRune(swapShade)
		} else {
			line.WriteRune(blocks[ram])
		}
	}
	return line.String()
}

func (p plot) axis(width int) string {
	left, right := " -"+seconds(p.ramp.span())+" ", " "+p.end
	if named := left + "── " + p.whose + " "; p.whose != "" && render.Width(named+right) <= width {
		left = named
	}
	return left + strings.Repeat("─", max(width-render.Width(left+right), 0)) + right
}
