package explain

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/render"
	"github.com/oomwhy/oomwhy/internal/mem"
)

const (
	// Longer lists are in the JSON.
	shownVictims, shownConsumers, shownProcesses = 3, 3, 6
	// keptProcesses are the last of them to be dropped.
	keptProcesses = 4
	// A victim's threads are counted from severalThreads, and another process's from manyThreads, which is above a runtime's usual pools.
	severalThreads, manyThreads = 8, 50
)

// holders describes the victims and the largest processes. The victim's command line is given once.
func (p page) holders(e *event.Event, d *event.Diagnosis) []row {
	byName, top := p.processes(e, d)
	var command string
	if v, found := subjectProcess(e); found && v.Cmdline != v.Comm {
		command = render.Text(v.Cmdline)
		if len(top) > 0 && command != "" && e.Processes[0].PID == v.PID && strings.Contains(top[0].lines[0], command) {
			command, top[0].rank = "", essential
		}
	}
	return slices.Concat(p.victims(e), ranked(essential, p.field("Command", p.beside(command, ""))), byName, top)
}

// subjectProcess is the chosen victim, or the process that ran out.
func subjectProcess(e *event.Event) (event.Victim, bool) {
	switch {
	case len(e.Victims) > 0:
		return e.Victims[0], true
	case e.OOMError != nil:
		return e.OOMError.Process, true
	}
	return event.Victim{}, false
}

// victims describes the chosen victim in full, and the others in a line each.
func (p page) victims(e *event.Event) []row {
	v, found := subjectProcess(e)
	if !found {
		return nil
	}
	var parent, age string
	if v.PPID != 0 {
		parent = "parent " + render.Process(event.Process{PID: v.PPID, Comm: v.ParentComm})
	}
	if !v.StartTime.IsZero() {
		age = "age " + event.FormatSpan(e.Time.Sub(v.StartTime))
	}
	first := join(p.beside(render.Process(v.Process), ""), role(v), age, parent, formatSize("RSS %s", v.RSSBytes),
		notable("swap %s", v.SwapBytes), notable("page tables %s", v.PageTableBytes), threads(v.Threads, severalThreads), score(v))
	if len(e.Victims) == 0 {
		return ranked(essential, p.sentence("Process", first))
	}
	if more := len(e.Victims) - 1 + e.VictimsOmitted; more > 0 {
		first += "; " + event.FormatCount(more, "other was", "others were") + " killed too"
	}
	rows := ranked(essential, p.sentence("Killed", first))
	for _, v := range e.Victims[1:min(len(e.Victims), shownVictims)] {
		rows = append(rows, ranked(minor, p.sentence("", join(render.Process(v.Process), role(v), formatSize("RSS %s", v.RSSBytes))))...)
	}
	return rows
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

func threads(n, least int) string {
	if n < least {
		return ""
	}
	return fmt.Sprint(n, " threads")
}

// processes lists the largest processes. Where many were the cause it gives their totals by name, and each one only if they can be told apart.
func (p page) processes(e *event.Event, d *event.Diagnosis) (byName, top []row) {
	if len(e.ProcessGroups) > 0 && (len(e.Processes) == 0 || d != nil && d.Cause == event.CauseManyProcesses) {
		if !titlesDiffer(e.Processes, e.ProcessGroups[0].Comm) {
			return p.byName(e, shownProcesses), nil
		}
		byName = p.byName(e, 1)
	}
	if len(e.Processes) == 1 && len(e.Victims) > 0 && e.Processes[0].PID == e.Victims[0].PID {
		return nil, nil
	}
	var cells [][]render.Cell
	for _, u := range e.Processes {
		size, swap := formatSize("RSS %s", &u.RSSBytes), notable("swap %s", u.SwapBytes)
		if u.RSSBytes >= leastShown || swap != "" {
			cells = append(cells, []render.Cell{
				{Text: cmp.Or(u.Cmdline, u.Comm)}, {Text: fmt.Sprint("pid ", u.PID)}, {Text: size}, {Text: join(swap, threads(u.Threads, manyThreads))},
			})
		}
	}
	return byName, table(p.tabulate("Top", cells, shownProcesses, false, false, false, false), keptProcesses, major, minor)
}

func titlesDiffer(processes []event.ProcessUsage, comm string) bool {
	titles := map[string]bool{}
	for _, u := range processes {
		if u.Comm == comm && u.Cmdline != "" {
			titles[u.Cmdline] = true
		}
	}
	return len(titles) > 1
}

// byName gives the size of each process instead of a total where the totals, which count a shared page once for each, are more than there was.
func (p page) byName(e *event.Event, most int) []row {
	var total uint64
	for _, g := range e.ProcessGroups {
		total += g.Bytes
	}
	shared := total > heldInDomain(e)
	var cells [][]render.Cell
	for _, g := range e.ProcessGroups {
		size, note := g.Bytes, ""
		if shared && g.Count > 1 {
			size, note = g.Bytes/uint64(g.Count), "each, with what they share"
		}
		if g.Bytes >= leastShown {
			cells = append(cells, []render.Cell{{Text: g.Comm}, {Text: event.FormatCount(g.Count, "process", "processes")}, {Text: event.FormatBytes(size)}, {Text: note}})
		}
	}
	return table(p.tabulate("By name", cells, most, false, true, true, false), keptProcesses, major, minor)
}

// heldInDomain is the most that the domain's processes can have held, with their swap.
func heldInDomain(e *event.Event) uint64 {
	m := domainMemoryOf(e)
	held := cmp.Or(m.UsageBytes, m.LimitBytes)
	if e.Limitation != nil && e.Limitation.Certainty != event.Observed {
		// The usage may have been read once the victim's memory was gone.
		held = cmp.Or(m.LimitBytes, held)
	}
	if held == nil {
		return math.MaxUint64
	}
	swap := cmp.Or(accountOf(e).Swap, &event.Swap{})
	return *held + max(mem.OrZero(m.SwapBytes), mem.OrZero(swap.UsedBytes))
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
