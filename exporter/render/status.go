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

// Status is WholeStatus without the idle rows, which it counts.
func Status(s *event.Status, now time.Time, style Style) string {
	shown := slices.DeleteFunc(slices.Clone(s.Workloads), func(w event.WorkloadStatus) bool { return Idle(&w) })
	lines := statusLines(s, shown, now, style)
	if hidden := len(s.Workloads) - len(shown); hidden > 0 {
		text := event.FormatCount(hidden, "idle mount, socket or pause container is", "idle mounts, sockets and pause containers are") + " hidden; --all lists them."
		lines = slices.Concat(lines, []string{""}, note(text, Dim, style))
	}
	return strings.Join(lines, "\n") + "\n"
}

// WholeStatus writes the node's memory, the sources, the warnings and a table of workloads by name.
func WholeStatus(s *event.Status, now time.Time, style Style) string {
	return strings.Join(statusLines(s, s.Workloads, now, style), "\n") + "\n"
}

func statusLines(s *event.Status, shown []event.WorkloadStatus, now time.Time, style Style) (lines []string) {
	if s.Node != "" {
		lines = note("Node "+s.Node, "", style)
	}
	if text, color := NodeMemory(s.Memory); text != "" {
		lines = append(lines, note(text, color, style)...)
	}
	if len(lines) > 0 {
		lines = append(lines, "")
	}
	lines = append(lines, sources(s.Sources, style)...)
	lines = append(lines, profiles(s, style)...)
	for _, warning := range s.Warnings {
		lines = append(lines, note("Warning: "+warning, Yellow, style)...)
	}
	for _, unseen := range s.Unseen {
		lines = append(lines, note("Not seen here: "+unseen+".", "", style)...)
	}
	lines = append(lines, "")
	return append(lines, workloads(s, shown, now, style)...)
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

// profiles is nothing for a daemon that is too old to take any.
func profiles(s *event.Status, style Style) []string {
	p := s.Profiles
	if p == nil {
		return nil
	}
	if !p.On {
		return note("No profiles: "+p.Cause+".", "", style)
	}
	text, color := "Profiles are on.", Color("")
	if p.Cause != "" {
		text, color = "Profiles are on, but "+p.Cause+".", Yellow
	}
	var armed []string
	for _, w := range s.Workloads {
		if !w.Gone && slices.Contains(p.Armed, w.Workload.Cgroup) {
			armed = append(armed, Name(&w.Workload))
		}
	}
	if len(armed) > 0 {
		text += " Sampling now: " + strings.Join(armed, ", ") + "."
	}
	if p.Unwinder != nil && p.Unwinder.Cause != "" {
		return append(note(text, color, style), note("No unwinder, so stacks need frame pointers and lack scripts' functions: "+p.Unwinder.Cause+".", "", style)...)
	}
	return note(text, color, style)
}

// note is a line of prose, wrapped on a terminal.
func note(text string, color Color, style Style) []string {
	const indent = "  "
	if style.Width <= len(indent) {
		return []string{Text(text)}
	}
	lines := Wrap(Text(text), style.Width-len(indent))
	for i, line := range lines {
		lines[i] = style.Paint(color, line)
		if i > 0 {
			lines[i] = indent + lines[i]
		}
	}
	return lines
}

func workloads(s *event.Status, all []event.WorkloadStatus, now time.Time, style Style) []string {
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
		table.Rows = append(table.Rows, workloadRow(&w, FateOf(&w, s.Workloads, now)))
		notes = append(notes, workloadNotes(&w, now, style)...)
	}
	if HasSwap(s) {
		const afterWorkingSet = 3
		table.Columns = slices.Insert(table.Columns, afterWorkingSet, Column{Title: "SWAP", Right: true})
		for i, w := range all {
			table.Rows[i] = slices.Insert(table.Rows[i], afterWorkingSet, Cell{Text: Bytes(cmp.Or(w.Memory, &event.Memory{}).SwapBytes)})
		}
	}
	if style.Width > 0 {
		style.Width = max(style.Width, 80) // Better to wrap than to drop columns.
	}
	if len(notes) == 0 {
		return table.Lines(style)
	}
	return slices.Concat(table.Lines(style), []string{""}, notes)
}

func workloadRow(w *event.WorkloadStatus, fate Fate) []Cell {
	memory := cmp.Or(w.Memory, &event.Memory{})
	usage, pressure := Cell{Text: Bytes(memory.UsageBytes)}, Cell{Text: None}
	if fate != "" {
		usage = fate.Cell()
	}
	switch p := w.Pressure; {
	case p != nil && p.Error != "":
		pressure = Cell{"failed", Red}
	case p != nil && p.Levels != nil:
		pressure.Text = fmt.Sprintf("%d/%d/%d", p.Low, p.Medium, p.Critical)
	}
	return []Cell{
		{Text: Name(&w.Workload)}, usage, {Text: Bytes(memory.WorkingSetBytes)},
		{Text: Request(memory.Request)}, {Text: Bytes(memory.LimitBytes)}, pressure, OOMs(w),
	}
}

// OOMs is the count of a workload's OOM kills, with that of its oom_errors after it, as in "0+2e".
func OOMs(w *event.WorkloadStatus) Cell {
	cell := Cell{Text: strconv.FormatUint(w.OOMEvents, 10)}
	if w.OOMErrors > 0 {
		cell.Text += fmt.Sprintf("+%de", w.OOMErrors)
	}
	if w.OOMEvents+w.OOMErrors > 0 {
		cell.Color = Red
	}
	return cell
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
	if w.LastEvictionSeq != 0 {
		text := fmt.Sprintf("%s: evicted for memory %s ago (event %d).", name, event.FormatSpan(now.Sub(w.LastEvictionTime)), w.LastEvictionSeq)
		lines = append(lines, note(text, "", style)...)
	}
	if last := w.LastOOMError; last != nil {
		text := fmt.Sprintf("%s: ran out of %s %s ago, with no kill (event %d).", name, last.Limit, event.FormatSpan(now.Sub(last.Time)), last.Seq)
		lines = append(lines, note(text, "", style)...)
	}
	if w.Limitation != nil {
		text := name + ": " + string(w.Limitation.Reason)
		if !w.LastKillTime.IsZero() {
			text += " " + event.FormatSpan(now.Sub(w.LastKillTime)) + " ago"
		}
		if w.LastKillSeq != 0 {
			text += fmt.Sprintf(" (event %d)", w.LastKillSeq)
		}
		lines = append(lines, note(text+". "+w.Limitation.Message, "", style)...)
	}
	return lines
}
