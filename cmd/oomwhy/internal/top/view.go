package top

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/oomwhy/oomwhy/cmd/internal/explain"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/render"
)

// frameLines are the most lines of a screen that are not rows: three of summary, the
// titles and the help.
const frameLines = 5

// screen returns exactly height lines, none wider than style.Width.
func (m *model) screen(style render.Style, height int) []string {
	var lines []string
	if m.covered() {
		report := m.report(style)
		m.openScroll = clamp(m.openScroll, len(report)-(height-1))
		lines = report[m.openScroll:]
	} else {
		const titlesAndHelp = 2
		lines = m.summary(style)
		lines = append(lines, m.window(style, max(height-len(lines)-titlesAndHelp, 1))...)
	}
	more := len(lines) > height-1
	lines = append(lines, make([]string, height)...)[:height-1]
	return append(lines, style.Paint(render.Dim, render.Clip(m.help(more), style.Width)))
}

// report is the open workload as it is now, and below it the open event.
func (m *model) report(style render.Style) (lines []string) {
	if m.live != nil {
		lines = append(explain.Live(m.live, style), "")
	}
	if m.opened != nil {
		lines = append(lines, explain.Lines(m.opened, style)...)
	}
	return lines
}

// snapshot is the whole table, for output that is not a screen.
func (m *model) snapshot(style render.Style) string {
	lines := slices.Concat(m.summary(style), m.table(m.visible, style).Lines(style))
	return strings.Join(lines, "\n") + "\n"
}

func (m *model) summary(style render.Style) []string {
	text := fmt.Sprintf("%s  %s  %s, by %s", m.status.Node, m.polled.Local().Format(time.TimeOnly),
		event.FormatCount(len(m.rows)-m.hidden, "workload", "workloads"), m.order)
	if m.reverse {
		text += " reversed"
	}
	if m.filter != "" {
		text += fmt.Sprintf("; %d with %q", len(m.visible), m.filter)
	}
	if m.hidden > 0 {
		text += fmt.Sprintf("; %d idle hidden", m.hidden)
	}
	line := func(text string, color render.Color) string {
		if style.Width > 0 {
			return style.Paint(color, render.Clip(render.Text(text), style.Width))
		}
		return style.Paint(color, render.Text(text))
	}
	lines := []string{line(strings.TrimSpace(text), "")}
	if m.status.Memory != nil {
		lines = append(lines, line(render.NodeMemory(m.status.Memory)))
	}
	return append(lines, line(m.warning(), render.Yellow))
}

func (m *model) warning() string {
	if m.trouble != nil {
		return "Stale, retrying: " + m.trouble.Error()
	}
	var warnings []string
	for _, source := range m.status.Sources {
		if !source.Up {
			warnings = append(warnings, string(source.Signal)+" is not watched")
		}
	}
	return strings.Join(append(warnings, m.status.Warnings...), "; ")
}

// window is the titles and the rows around the cursor.
func (m *model) window(style render.Style, height int) []string {
	m.scroll = clamp(min(max(m.scroll, m.cursor-height+1), m.cursor), len(m.visible)-height)
	rows := m.visible[m.scroll:min(m.scroll+height, len(m.visible))]
	style.Width = max(style.Width-1, 1) // The cursor's mark shows without colours too.
	t := m.table(rows, style)
	t.Columns[0].Min = style.Width
	if len(rows) > 0 {
		t.Rows[m.cursor-m.scroll][0].Color = render.Inverse
	}
	lines := t.Lines(style)
	for i, line := range lines {
		lines[i] = " " + line
		if i-1 == m.cursor-m.scroll {
			lines[i] = ">" + line
		}
	}
	return lines
}

func (m *model) help(more bool) string {
	switch {
	case m.notice != "":
		return render.Text(m.notice)
	case m.covered() && more:
		return "↑↓ scroll (more below)  esc back"
	case m.covered():
		return "↑↓ scroll  esc back"
	case m.typing:
		return "Filter: " + render.Text(m.filter) + "_  (enter keeps, esc clears)"
	}
	return "↑↓ move  enter open  e explain  s sort  r reverse  / filter  a all  q quit"
}

func (m *model) table(rows []*row, style render.Style) *render.Table {
	gap, trend, swap := 1, 8, render.HasSwap(m.status)
	if style.Width == 0 {
		gap, trend = 2, 5
	} else if style.Width >= 100 {
		gap, trend = 2, min(style.Width-90, keptSamples)
	}
	if swap {
		// The column for swap takes its room from the trend before it does from the names.
		trend = max(trend-7, 5)
	}
	t := &render.Table{Gap: gap, Columns: []render.Column{
		{Title: "WORKLOAD"}, {Title: "WSET", Right: true, Min: 6}, {Title: "REQ", Right: true, Min: 6},
		{Title: "LIMIT", Right: true, Min: 6}, {Title: "USE", Right: true, Min: 4}, {Title: "FULL", Right: true},
		{Title: "OOMS", Right: true}, {Title: "PRESSURE", Min: 9}, {Title: "TREND", Min: trend},
	}}
	for _, r := range rows {
		t.Rows = append(t.Rows, r.cells(trend))
	}
	if swap {
		const afterWorkingSet = 2
		t.Columns = slices.Insert(t.Columns, afterWorkingSet, render.Column{Title: "SWAP", Right: true, Min: 5})
		for i, r := range rows {
			t.Rows[i] = slices.Insert(t.Rows[i], afterWorkingSet, compact(render.Bytes(r.Memory.SwapBytes)))
		}
	}
	return t
}

func (r *row) cells(trend int) []render.Cell {
	name, size := render.Cell{Text: r.name}, compact(render.Bytes(r.Memory.WorkingSetBytes))
	if r.fate != "" {
		size = r.fate.Cell()
	}
	if r.fate == render.Gone {
		name.Color = render.Dim
	}
	request := compact(render.Request(r.Memory.Request))
	if r.overRequest() {
		request.Color = render.Yellow
	}
	use, full := render.Cell{Text: render.None}, render.Cell{Text: render.None}
	if share, known := r.fill(); known {
		use = render.Cell{Text: fmt.Sprintf("%.0f%%", share*100), Color: alarm(share >= 0.9, share >= 0.75)}
	}
	if left, known := r.untilFull(); known {
		full = render.Cell{Text: event.FormatSpan(left), Color: alarm(left <= horizon, left <= 10*horizon)}
	}
	kills := render.OOMs(&r.WorkloadStatus)
	pressure, _ := r.pressure()
	return []render.Cell{
		name, size, request, compact(render.Bytes(r.Memory.LimitBytes)), use, full, kills, pressure, {Text: r.sparkline(trend)},
	}
}

// compact turns "410 MiB" into "410Mi", to leave room for names.
func compact(size string) render.Cell {
	return render.Cell{Text: strings.Replace(strings.Replace(size, " ", "", 1), "iB", "i", 1)}
}

func alarm(red, yellow bool) render.Color {
	switch {
	case red:
		return render.Red
	case yellow:
		return render.Yellow
	}
	return ""
}
