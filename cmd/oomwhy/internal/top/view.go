package top

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/oomwhy/oomwhy/cmd/oomwhy/internal/explain"
	"github.com/oomwhy/oomwhy/cmd/oomwhy/internal/render"
)

// frameLines are the lines of a screen that are not rows: two of summary, the
// titles and the help.
const frameLines = 4

// screen returns exactly height lines, none wider than style.Width.
func (m *model) screen(style render.Style, height int) []string {
	var lines []string
	if m.opened != nil {
		report := explain.Lines(m.opened, style)
		m.openScroll = clamp(m.openScroll, len(report)-(height-1))
		lines = report[m.openScroll:]
	} else {
		lines = slices.Concat(m.summary(style), m.window(style, max(height-frameLines, 1)))
	}
	more := len(lines) > height-1
	lines = append(lines, make([]string, height)...)[:height-1]
	return append(lines, style.Paint(render.Dim, render.Clip(m.help(more), style.Width)))
}

// snapshot is the whole table, for output that is not a screen.
func (m *model) snapshot(style render.Style) string {
	lines := slices.Concat(m.summary(style), table(m.visible, style).Lines(style))
	return strings.Join(lines, "\n") + "\n"
}

func (m *model) summary(style render.Style) []string {
	text := fmt.Sprintf("%s  %s  %s, by %s", m.status.Node, m.polled.Local().Format(time.TimeOnly),
		render.Count(len(m.rows), "workload", "workloads"), m.order)
	if m.reverse {
		text += " reversed"
	}
	if m.filter != "" {
		text += fmt.Sprintf("; %d with %q", len(m.visible), m.filter)
	}
	lines := []string{render.Text(strings.TrimSpace(text)), render.Text(m.warning())}
	if style.Width > 0 {
		lines = []string{render.Clip(lines[0], style.Width), render.Clip(lines[1], style.Width)}
	}
	return []string{lines[0], style.Paint(render.Yellow, lines[1])}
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
	t := table(rows, style)
	t.Columns[0].Min = style.Width
	if len(rows) > 0 {
		t.Rows[m.cursor-m.scroll][0].Color = render.Inverse
	}
	lines := t.Lines(style)
	for i, line := range lines {
		if lines[i] = " " + line; i-1 == m.cursor-m.scroll {
			lines[i] = ">" + line
		}
	}
	return lines
}

func (m *model) help(more bool) string {
	switch {
	case m.notice != "":
		return render.Text(m.notice)
	case m.opened != nil && more:
		return "↑↓ scroll (more below)  esc back"
	case m.opened != nil:
		return "↑↓ scroll  esc back"
	case m.typing:
		return "Filter: " + render.Text(m.filter) + "_  (enter keeps, esc clears)"
	}
	return "↑↓ move  enter explain  s sort  r reverse  / filter  q quit"
}

func table(rows []*row, style render.Style) *render.Table {
	gap, trend := 1, 8
	if style.Width == 0 {
		gap, trend = 2, 5
	} else if style.Width >= 100 {
		gap, trend = 2, min(style.Width-90, keptSamples)
	}
	t := &render.Table{Gap: gap, Columns: []render.Column{
		{Title: "WORKLOAD"}, {Title: "WSET", Right: true, Min: 6}, {Title: "REQ", Right: true, Min: 6},
		{Title: "LIMIT", Right: true, Min: 6}, {Title: "USE", Right: true, Min: 4}, {Title: "FULL", Right: true},
		{Title: "OOMS", Right: true}, {Title: "PRESSURE", Min: 9}, {Title: "TREND", Min: trend},
	}}
	for _, r := range rows {
		t.Rows = append(t.Rows, r.cells(trend))
	}
	return t
}

func (r *row) cells(trend int) []render.Cell {
	name, size := render.Cell{Text: r.name}, compact(render.Bytes(r.Memory.WorkingSetBytes))
	if r.Gone {
		name.Color, size = render.Dim, render.Cell{Text: "gone", Color: render.Dim}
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
		full = render.Cell{Text: render.Span(left), Color: alarm(left <= horizon, left <= 10*horizon)}
	}
	kills := render.Cell{Text: strconv.FormatUint(r.OOMEvents, 10), Color: alarm(r.OOMEvents > 0, false)}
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
