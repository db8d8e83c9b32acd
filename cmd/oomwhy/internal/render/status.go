package render

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
)

// Status writes the sources, the warnings and a table of workloads by name.
func Status(s *event.Status, now time.Time, style Style) string {
	var lines []string
	if s.Node != "" {
		lines = append(note("Node "+s.Node, "", style), "")
	}
	lines = append(lines, sources(s.Sources, style)...)
	for _, warning := range s.Warnings {
		lines = append(lines, note("Warning: "+warning, Yellow, style)...)
	}
	lines = append(lines, "")
	lines = append(lines, workloads(s.Workloads, now, style)...)
	return strings.Join(lines, "\n") + "\n"
}

func sources(all []event.SourceStatus, style Style) []string {
	table := Table{Gap: 2, Columns: []Column{{Title: "SIGNAL"}, {Title: "SOURCE"}, {Title: "STATE"}, {Title: "DETAIL"}}}
	var causes []string
	for _, source := range all {
		state := Cell{"up", Green}
		if !source.Up {
			state = Cell{"down", Red}
		}
		table.Rows = append(table.Rows, []Cell{
			{Text: string(source.Signal)}, {Text: cmp.Or(string(source.Source), None)}, state, {Text: source.Detail},
		})
		if source.Cause != "" {
			causes = append(causes, note(string(source.Signal)+": "+source.Cause, Yellow, style)...)
		}
	}
	return append(table.Lines(Style{Colors: style.Colors}), causes...)
}

// note is a line of prose, wrapped on a terminal.
func note(text string, color Color, style Style) []string {
	const indent = "  "
	if style.Width <= len(indent) {
		return []string{Text(text)}
	}
	lines := Wrap(Text(text), style.Width-len(indent))
	for i, line := range lines {
		if lines[i] = style.Paint(color, line); i > 0 {
			lines[i] = indent + lines[i]
		}
	}
	return lines
}

func workloads(all []event.WorkloadStatus, now time.Time, style Style) []string {
	if len(all) == 0 {
		return []string{"No workloads."}
	}
	all = slices.Clone(all)
	slices.SortStableFunc(all, func(a, b event.WorkloadStatus) int {
		return cmp.Compare(a.Workload.DisplayName(), b.Workload.DisplayName())
	})
	table := Table{Gap: 2, Columns: []Column{
		{Title: "WORKLOAD"}, {Title: "USAGE", Right: true}, {Title: "WSET", Right: true},
		{Title: "REQUEST", Right: true}, {Title: "LIMIT", Right: true},
		{Title: "LOW/MED/CRIT", Right: true}, {Title: "OOMS", Right: true},
	}}
	var notes []string
	for _, w := range all {
		table.Rows = append(table.Rows, workloadRow(&w))
		notes = append(notes, workloadNotes(&w, now, style)...)
	}
	if style.Width > 0 {
		style.Width = max(style.Width, 80) // Better to wrap than to drop columns.
	}
	if len(notes) == 0 {
		return table.Lines(style)
	}
	return slices.Concat(table.Lines(style), []string{""}, notes)
}

func workloadRow(w *event.WorkloadStatus) []Cell {
	memory := cmp.Or(w.Memory, &event.Memory{})
	usage, pressure := Cell{Text: Bytes(memory.UsageBytes)}, Cell{Text: None}
	if w.Gone {
		usage = Cell{"gone", Dim}
	}
	switch p := w.Pressure; {
	case p != nil && p.Error != "":
		pressure = Cell{"failed", Red}
	case p != nil && p.Levels != nil:
		pressure.Text = fmt.Sprintf("%d/%d/%d", p.Low, p.Medium, p.Critical)
	}
	kills := Cell{Text: strconv.FormatUint(w.OOMEvents, 10)}
	if w.OOMEvents > 0 {
		kills.Color = Red
	}
	return []Cell{
		{Text: Name(&w.Workload)}, usage, {Text: Bytes(memory.WorkingSetBytes)},
		{Text: Request(memory.Request)}, {Text: Bytes(memory.LimitBytes)}, pressure, kills,
	}
}

// workloadNotes holds what is too long for the table.
func workloadNotes(w *event.WorkloadStatus, now time.Time, style Style) []string {
	var lines []string
	name := Name(&w.Workload)
	if p := w.Pressure; p != nil && p.Error != "" {
		lines = append(lines, note(name+": the pressure listener failed: "+p.Error, Red, style)...)
	}
	if p := w.Pressure; p != nil && p.State != "" {
		lines = append(lines, note(name+": "+string(p.State)+" now.", Yellow, style)...)
	}
	if w.Limitation != nil {
		text := name + ": " + string(w.Limitation.Reason)
		if !w.LastKillTime.IsZero() {
			text += " " + Span(now.Sub(w.LastKillTime)) + " ago"
		}
		if w.LastKillSeq != 0 {
			text += fmt.Sprintf(" (event %d)", w.LastKillSeq)
		}
		lines = append(lines, note(text+". "+w.Limitation.Message, "", style)...)
	}
	return lines
}
