package explain

import (
	"math"
	"strings"
	"time"

	"github.com/oomwhy/oomwhy/cmd/oomwhy/internal/render"
	"github.com/oomwhy/oomwhy/collector/event"
)

const (
	fewestRows, mostRows = 3, 8
	// legendWidth holds "request 1023 MiB" and a space before it.
	legendWidth = 17
)

// mark is a level drawn across the chart.
type mark struct {
	name  string
	bytes uint64
}

// chart draws usage up to the event in about the given number of rows, with an
// axis below. Without history there is no chart.
func (p page) chart(e *event.Event, rows int) []string {
	r := rampOf(e)
	if r == nil {
		return nil
	}
	rows = min(max(rows, fewestRows), mostRows)
	_, highest := r.extremes()
	marks, top := marksOf(memoryOf(e), max(highest, 1))
	legends := place(marks, top, rows)
	columns := r.columns(p.width - labelWidth - 1 - legendWidth)

	var lines []string
	for row, scale := rows-1, event.FormatBytes(top); row >= 0; row, scale = row-1, "" {
		line := render.PadLeft(scale, labelWidth-1) + " │" + bars(columns, top, row, rows, legends[row] != "") + " " + legends[row]
		lines = append(lines, strings.TrimRight(line, " "))
	}
	return append(lines, render.PadLeft("0", labelWidth-1)+" └"+axis(e, r, len(columns)))
}

// marksOf returns the levels to draw and the top of the scale. A level far
// above the usage is left out, since it would flatten the ramp.
func marksOf(m *event.Memory, highest uint64) (marks []mark, top uint64) {
	top = highest
	add := func(name string, bytes *uint64) {
		if bytes != nil && *bytes > 0 && *bytes/3 <= highest {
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
func (r ramp) columns(n int) []uint64 {
	edge := func(i int) time.Time { return r[0].Time.Add(r.span() * time.Duration(i) / time.Duration(n)) }
	columns := make([]uint64, n)
	for i := range columns {
		_, columns[i] = r.between(edge(i), edge(i+1))
	}
	return columns
}

func bars(columns []uint64, top uint64, row, rows int, marked bool) string {
	blocks := []rune(" ▁▂▃▄▅▆▇█")
	if marked {
		blocks[0] = '╌'
	}
	var line strings.Builder
	for _, usage := range columns {
		eighths := int(math.Ceil(float64(usage) / float64(top) * float64(rows*8)))
		line.WriteRune(blocks[min(max(eighths-row*8, 0), 8)])
	}
	return line.String()
}

func axis(e *event.Event, r ramp, width int) string {
	left, right := " -"+seconds(r.span())+" ", " kill"
	if e.Pressure != nil {
		right = " event"
	}
	return left + strings.Repeat("─", max(width-len(left)-len(right), 0)) + right
}
