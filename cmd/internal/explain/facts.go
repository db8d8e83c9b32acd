package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/render"
)

func (p page) facts(e *event.Event, d *event.Diagnosis, chart plot) []row {
	// Where the domain is shared, its figures say more than the victim's.
	memoryRank, splitRank, domainRank := major, essential, minor
	if p.sharesDomain(e) {
		memoryRank, splitRank, domainRank = useful, minor, major
	}
	var parts string
	if !accountRepeatsSplit(e) {
		parts = account(accountOf(e))
	}
	return slices.Concat(
		ranked(major, p.field("Evidence", evidence(e.Pressure)...)),
		p.holders(e, d),
		ranked(major, p.field("Heap", heap(e))),
		ranked(memoryRank, p.field("Memory", figures(e, chart)...)),
		p.kubernetes(e),
		ranked(splitRank, p.field("Split", split(memoryOf(e).Split))),
		ranked(min(domainRank, useful), p.list("Domain", p.domain(e)...)),
		ranked(max(domainRank, useful), p.field("Account", parts)),
		p.swap(accountOf(e).Swap),
		p.consumers(e),
		ranked(minor, p.field("Trigger", p.trigger(e))),
		ranked(useful, p.field("Sender", p.placed(e.Sender), senderUID(e))),
		p.identity(e.Workload, !titleGivesCgroup(e)),
	)
}

func senderUID(e *event.Event) string {
	if e.Sigkill == nil || e.Sigkill.SenderUID == nil {
		return ""
	}
	return fmt.Sprint("uid ", *e.Sigkill.SenderUID)
}

func (p page) sharesDomain(e *event.Event) bool {
	return len(p.domain(e)) > 0 && (e.Limitation == nil || e.Limitation.Scope != event.ScopeOwn)
}

// heap is what a runtime said of itself. It names the process unless that is the victim.
func heap(e *event.Event) string {
	r := e.Program
	if r == nil {
		return ""
	}
	text := join(formatSize("%s used", r.HeapUsedBytes), formatSize("%s kept after collections", r.HeapKeptBytes),
		formatSize("%s committed", r.HeapCommittedBytes), formatSize("at most %s", r.HeapMaxBytes))
	text = strings.Join(present(text, notable("%s or more outside the heap", r.OutsideHeapBytes)), "; ")
	if text == "" || len(e.Victims) > 0 && e.Victims[0].PID == r.PID || e.OOMError != nil {
		return text
	}
	return render.Process(event.Process{PID: r.PID, Comm: render.Elide(render.Text(r.Name), 16)}) + ": " + text
}

func memoryOf(e *event.Event) *event.Memory { return cmp.Or(e.Memory, &event.Memory{}) }

func domainMemoryOf(e *event.Event) *event.Memory {
	if e.Domain == nil || e.Domain.Memory == nil {
		return &event.Memory{}
	}
	return e.Domain.Memory
}

func request(r event.Request) string {
	text := formatSize("request %s", r.RequestBytes)
	if text == "" && r.RequestMinBytes != nil && r.RequestMaxBytes != nil {
		text = formatSize("request %s", r.RequestMinBytes) + formatSize(" to %s", r.RequestMaxBytes)
	}
	if text != "" && r.RequestSource != "" {
		text += " (" + render.Text(string(r.RequestSource)) + ")"
	}
	return text
}

// split leaves out the kinds that are small.
func split(s event.Split) string {
	withParts := func(whole, parts string) string {
		if whole == "" || parts == "" {
			return whole + parts
		}
		return whole + " (" + parts + ")"
	}
	text := join(
		notable("anon %s", s.AnonBytes),
		withParts(notable("file %s", s.FileBytes), join(notable("shmem %s", s.ShmemBytes), notable("dirty %s", s.DirtyBytes))),
		withParts(notable("kernel %s", s.KernelBytes), join(notable("page tables %s", s.PageTableBytes), notable("slab %s", s.SlabBytes))),
		notable("socket %s", s.SocketBytes), notable("locked %s", s.LockedBytes), notable("swap %s", s.SwapBytes))
	return withMoment(text, s.SplitRead)
}

func withMoment(text string, read event.Moment) string {
	switch {
	case text != "" && read == event.BeforeKill:
		return text + "; read before the kill"
	case text != "" && read == event.AfterKill:
		return text + "; read after the kill"
	}
	return text
}

// domain is left out where it would repeat the workload's figures.
func (p page) domain(e *event.Event) []string {
	if e.Domain == nil || atOwnLimit(e) || e.Workload != nil && e.Domain.Cgroup == e.Workload.Cgroup && e.Domain.Cgroup != "/" && e.Memory != nil {
		return nil
	}
	m := domainMemoryOf(e)
	name, limit := render.Text(e.Domain.Cgroup), formatSize("limit %s", m.LimitBytes)
	if e.Domain.Cgroup == "/" {
		name, limit = "the node", formatSize("RAM %s", m.LimitBytes)
	}
	figures := join(formatSize("%s used", m.UsageBytes), formatSize("high %s", m.HighBytes), limit)
	return []string{join(p.beside(name, figures+", "), figures), split(m.Split)}
}

// beside shortens name so that it shares a line with other.
func (p page) beside(name, other string) string {
	return render.Elide(name, max(p.width-labelWidth-render.Width(other), 16))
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

func (p page) identity(w *event.Workload, withCgroup bool) []row {
	if w == nil {
		return nil
	}
	rows := ranked(minor, p.field("Image", p.beside(render.Text(w.Image), "")))
	if withCgroup {
		rows = append(rows, ranked(minor, p.field("Cgroup", p.beside(render.Path(w.Cgroup, w.CgroupCut), "")))...)
	}
	return rows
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
		parts = append(parts, "memory.high was passed "+event.FormatCount(*p.HighEvents, "time", "times"))
	}
	if p.OOMEvents != nil {
		parts = append(parts, "reclaim failed at the limit "+event.FormatCount(*p.OOMEvents, "time", "times"))
	}
	if p.KillerDisabled {
		parts = append(parts, "the OOM killer is disabled")
	}
	if len(parts) > 0 && p.Seconds > 0 {
		parts[0] = fmt.Sprintf("over %.0f s: %s", p.Seconds, parts[0])
	}
	return parts
}
