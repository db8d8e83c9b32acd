package explain

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/oomwhy/oomwhy/cmd/oomwhy/internal/render"
	"github.com/oomwhy/oomwhy/collector/event"
)

// Longer lists are in the JSON.
const shownVictims, shownConsumers = 3, 3

func (p page) facts(e *event.Event) []string {
	memory := memoryOf(e)
	return slices.Concat(
		p.field("Evidence", evidence(e.Pressure)...),
		p.field("Memory", sized("%s used", memory.UsageBytes), request(memory.Request),
			sized("high %s", memory.HighBytes), sized("limit %s", memory.LimitBytes), sized("peak %s", memory.PeakBytes)),
		p.field("Split", split(memory.Split)),
		p.list("Domain", p.domain(e), ""),
		p.consumers(e),
		p.field("Culprit", describeCulprit(e)),
		p.list("Killed", victims(e), ""),
		p.field("Trigger", p.trigger(e)),
		p.field("Sender", p.placed(e.Sender)),
		p.identity(e.Workload),
	)
}

func memoryOf(e *event.Event) *event.Memory { return cmp.Or(e.Memory, &event.Memory{}) }

func domainMemoryOf(e *event.Event) *event.Memory {
	if e.Domain == nil || e.Domain.Memory == nil {
		return &event.Memory{}
	}
	return e.Domain.Memory
}

func request(r event.Request) string {
	text := sized("request %s", r.RequestBytes)
	if text == "" && r.RequestMinBytes != nil && r.RequestMaxBytes != nil {
		text = sized("request %s", r.RequestMinBytes) + sized(" to %s", r.RequestMaxBytes)
	}
	if text != "" && r.RequestSource != "" {
		text += " (" + render.Text(string(r.RequestSource)) + ")"
	}
	return text
}

// split leaves out the lesser kinds when they are zero.
func split(s event.Split) string {
	some := func(format string, n *uint64) string {
		if n == nil || *n == 0 {
			return ""
		}
		return sized(format, n)
	}
	file := join(some("shmem %s", s.ShmemBytes), some("dirty %s", s.DirtyBytes))
	if file != "" && s.FileBytes != nil {
		file = sized("file %s", s.FileBytes) + " (" + file + ")"
	}
	text := join(sized("anon %s", s.AnonBytes), cmp.Or(file, sized("file %s", s.FileBytes)),
		some("kernel %s", s.KernelBytes), some("socket %s", s.SocketBytes), some("swap %s", s.SwapBytes))
	switch {
	case text != "" && s.SplitRead == event.BeforeKill:
		return text + "; read before the kill"
	case text != "" && s.SplitRead == event.AfterKill:
		return text + "; read after the kill"
	}
	return text
}

// domain is left out where it would repeat the workload's figures.
func (p page) domain(e *event.Event) []string {
	if e.Domain == nil || e.Workload != nil && e.Domain.Cgroup == e.Workload.Cgroup && e.Memory != nil {
		return nil
	}
	m := domainMemoryOf(e)
	name, limit := render.Text(e.Domain.Cgroup), sized("limit %s", m.LimitBytes)
	if e.Domain.Cgroup == "/" {
		name, limit = "the node", sized("RAM %s", m.LimitBytes)
	}
	figures := join(sized("%s used", m.UsageBytes), sized("high %s", m.HighBytes), limit)
	return []string{join(p.beside(name, figures+", "), figures), split(m.Split)}
}

// beside shortens name so that it shares a line with other.
func (p page) beside(name, other string) string {
	return render.Elide(name, max(p.width-labelWidth-render.Width(other), 16))
}

func (p page) consumers(e *event.Event) []string {
	shown := e.Consumers[:min(len(e.Consumers), shownConsumers)]
	if len(shown) == 0 || len(shown) == 1 && isOwn(e, shown[0]) {
		return nil
	}
	table := render.Table{Gap: 2, Columns: []render.Column{{}, {Right: true}, {}}}
	for _, c := range shown {
		table.Rows = append(table.Rows, []render.Cell{
			{Text: render.Name(&c.Workload)}, {Text: event.FormatBytes(c.UsageBytes)},
			{Text: sized("request %s", c.RequestBytes)},
		})
	}
	lines := table.Lines(render.Style{Width: p.width - labelWidth})[1:]
	for i, label := 0, "Largest"; i < len(lines); i, label = i+1, "" {
		lines[i] = p.style.Paint(render.Bold, render.Pad(label, labelWidth)) + lines[i]
	}
	return lines
}

func victims(e *event.Event) []string {
	var lines []string
	for _, v := range e.Victims[:min(len(e.Victims), shownVictims)] {
		var role, adj string
		if v.Main != nil && *v.Main {
			role = "main process"
		} else if v.Main != nil {
			role = "not main"
		}
		if v.OOMScoreAdj != nil {
			adj = fmt.Sprint("oom_score_adj ", *v.OOMScoreAdj)
		}
		lines = append(lines, join(render.Process(v.Process), role, sized("RSS %s", v.RSSBytes), adj))
	}
	if more := len(e.Victims) - len(lines) + e.VictimsOmitted; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return lines
}

// trigger is left out when it is the chosen victim, as it most often is.
func (p page) trigger(e *event.Event) string {
	if e.Trigger != nil && len(e.Victims) > 0 && e.Trigger.PID != 0 && e.Trigger.PID == e.Victims[0].PID {
		return ""
	}
	return p.placed(e.Trigger)
}

func (p page) placed(task *event.Process) string {
	if task == nil {
		return ""
	}
	text := render.Process(*task)
	if task.Cgroup != "" {
		text += " in "
		text += p.beside(render.Path(task.Cgroup, task.CgroupCut), text)
	}
	return text
}

func (p page) identity(w *event.Workload) []string {
	if w == nil {
		return nil
	}
	return slices.Concat(
		p.field("Image", render.Text(w.Image)),
		p.field("Cgroup", p.beside(render.Path(w.Cgroup, w.CgroupCut), "")),
	)
}

func evidence(p *event.Pressure) []string {
	if p == nil {
		return nil
	}
	var parts []string
	if p.StallRatio != nil {
		parts = append(parts, fmt.Sprintf("tasks stalled %.0f%% of the time", *p.StallRatio*100))
	}
	if p.RefaultRatio != nil {
		parts = append(parts, fmt.Sprintf("%.0f%% of reclaimed pages came back", *p.RefaultRatio*100))
	}
	if p.HighEvents != nil {
		parts = append(parts, "memory.high was passed "+render.Count(*p.HighEvents, "time", "times"))
	}
	if p.OOMEvents != nil {
		parts = append(parts, "reclaim failed at the limit "+render.Count(*p.OOMEvents, "time", "times"))
	}
	if p.KillerDisabled {
		parts = append(parts, "the OOM killer is disabled")
	}
	if len(parts) > 0 && p.Seconds > 0 {
		parts[0] = fmt.Sprintf("over %.0f s: %s", p.Seconds, parts[0])
	}
	return parts
}
