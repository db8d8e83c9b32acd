package explain

import (
	"cmp"
	"fmt"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/render"
)

const (
	// Longer lists are in the JSON.
	shownVictims, shownConsumers, shownProcesses = 3, 3, 6
	// keptProcesses are the last of them to be dropped.
	keptProcesses = 4
)

// victims describes the chosen victim in full, and the others in a line each.
func (p page) victims(e *event.Event) []row {
	if len(e.Victims) == 0 {
		return nil
	}
	v := e.Victims[0]
	var parent, age string
	if v.PPID != 0 {
		parent = "parent " + render.Process(event.Process{PID: v.PPID, Comm: v.ParentComm})
	}
	if !v.StartTime.IsZero() {
		age = "age " + event.FormatSpan(e.Time.Sub(v.StartTime))
	}
	first := join(p.beside(render.Process(v.Process), ""), role(v), age, parent, formatSize("RSS %s", v.RSSBytes),
		notable("swap %s", v.SwapBytes), notable("page tables %s", v.PageTableBytes), score(v))
	if more := len(e.Victims) - 1 + e.VictimsOmitted; more > 0 {
		first += "; " + event.FormatCount(more, "other was", "others were") + " killed too"
	}
	rows := ranked(essential, p.sentence("Killed", first))
	for _, v := range e.Victims[1:min(len(e.Victims), shownVictims)] {
		rows = append(rows, ranked(minor, p.sentence("", join(render.Process(v.Process), role(v), formatSize("RSS %s", v.RSSBytes))))...)
	}
	return append(rows, ranked(essential, p.field("Command", render.Elide(render.Text(v.Cmdline), p.width-labelWidth)))...)
}

func role(v event.Victim) string {
	switch {
	case v.Main == nil:
		return ""
	case *v.Main:
		return "main process"
	}
	return "not main"
}

func score(v event.Victim) string {
	if v.OOMScoreAdj == nil || *v.OOMScoreAdj == 0 {
		return ""
	}
	return fmt.Sprint("oom_score_adj ", *v.OOMScoreAdj)
}

// processes lists the largest processes, or their totals by name where many were the cause.
func (p page) processes(e *event.Event, d *event.Diagnosis) []row {
	var cells [][]render.Cell
	if len(e.ProcessGroups) > 0 && (len(e.Processes) == 0 || d != nil && d.Cause == event.CauseManyProcesses) {
		for _, g := range e.ProcessGroups {
			if g.Bytes >= leastShown {
				cells = append(cells, []render.Cell{{Text: g.Comm}, {Text: event.FormatCount(g.Count, "process", "processes")}, {Text: event.FormatBytes(g.Bytes)}})
			}
		}
		return table(p.tabulate("By name", cells, shownProcesses, false, true, true), keptProcesses, major, minor)
	}
	for _, u := range e.Processes {
		size, swap := formatSize("RSS %s", &u.RSSBytes), notable("swap %s", u.SwapBytes)
		if u.RSSBytes >= leastShown || swap != "" {
			cells = append(cells, []render.Cell{{Text: cmp.Or(u.Cmdline, u.Comm)}, {Text: fmt.Sprint("pid ", u.PID)}, {Text: size}, {Text: swap}})
		}
	}
	if len(e.Processes) == 1 && len(e.Victims) > 0 && e.Processes[0].PID == e.Victims[0].PID {
		return nil
	}
	return table(p.tabulate("Top", cells, shownProcesses, false, false, false, false), keptProcesses, major, minor)
}

func (p page) consumers(e *event.Event) []row {
	var cells [][]render.Cell
	var others bool
	for _, c := range e.Consumers {
		own := e.Workload != nil && c.Workload.Cgroup == e.Workload.Cgroup
		if own {
			c.Split = memoryOf(e).Split
		}
		swap := notable("swap %s", c.SwapBytes)
		if c.UsageBytes >= leastShown || swap != "" {
			others = others || !own
			cells = append(cells, []render.Cell{
				{Text: render.Name(&c.Workload)}, {Text: event.FormatBytes(c.UsageBytes)}, {Text: join(swap, formatSize("request %s", c.RequestBytes))},
			})
		}
	}
	if !others {
		return nil
	}
	return table(p.tabulate("Largest", cells, shownConsumers, false, true, false), 2, useful, minor)
}

// tabulate aligns the first rows beside a label. right says for each column whether it is aligned to the right.
func (p page) tabulate(label string, cells [][]render.Cell, most int, right ...bool) []string {
	t := render.Table{Gap: 2, Rows: cells[:min(len(cells), most)]}
	for _, r := range right {
		t.Columns = append(t.Columns, render.Column{Right: r})
	}
	lines := t.Lines(render.Style{Width: p.width - labelWidth})[1:]
	for i := range lines {
		lines[i] = p.style.Paint(render.Bold, render.Pad(label, labelWidth)) + lines[i]
		label = ""
	}
	return lines
}
