package diagnose

import (
	"cmp"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
)

// The tests describe what happened on a machine, and make the event that eBPF would give of it.

var killTime = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)

func mib(n float64) *uint64 { return new(uint64(n * mebibyte)) }

// task is count processes of one name, with the MiB of each.
type task struct {
	comm, cmdline             string
	count                     int
	anon, swap, tables, shmem float64
	unkillable                bool
}

// tenant is a workload with its processes, and the MiB that it holds beside them.
type tenant struct {
	name                                        string
	tasks                                       []task
	shmem, pipes, sockets, dirty, locked, cache float64
	request                                     float64
	history                                     []event.Sample
}

func (t tenant) workload() event.Workload {
	if t.name == "/" {
		return event.Workload{Cgroup: "/"}
	}
	return event.Workload{Cgroup: "/pods/" + t.name + "/c", ContainerID: "c", Namespace: t.name, Pod: t.name + "-0", Name: t.name}
}

// incident is a full domain. The victim is the first process of the first tenant.
type incident struct {
	// domain is empty for the first tenant's own cgroup.
	domain                                 string
	tenants                                []tenant
	leftShmem, hugePages, free, slab, lost float64
	swapFull                               bool
}

func alone(t tenant) incident {
	t.name = "app"
	return incident{tenants: []tenant{t}}
}

func onNode(tenants ...tenant) incident { return incident{domain: "/", tenants: tenants} }

func running(name string, tasks ...task) tenant { return tenant{name: name, tasks: tasks} }

// memoryOf adds tenants up.
func memoryOf(tenants ...tenant) *event.Memory {
	var all tenant
	var anon, swap, tables float64
	for _, t := range tenants {
		all.shmem, all.pipes, all.sockets = all.shmem+t.shmem, all.pipes+t.pipes, all.sockets+t.sockets
		all.dirty, all.locked, all.cache = all.dirty+t.dirty, all.locked+t.locked, all.cache+t.cache
		for _, p := range t.tasks {
			n := float64(max(p.count, 1))
			anon, swap, tables, all.shmem = anon+n*p.anon, swap+n*p.swap, tables+n*p.tables, all.shmem+p.shmem
		}
	}
	file := all.shmem + all.dirty + all.locked + all.cache
	return &event.Memory{UsageBytes: mib(anon + file + tables + all.pipes + all.sockets), Split: event.Split{
		AnonBytes: mib(anon), FileBytes: mib(file), ShmemBytes: mib(all.shmem), DirtyBytes: mib(all.dirty), WritebackBytes: mib(0),
		LockedBytes: mib(all.locked), KernelBytes: mib(tables + all.pipes), PageTableBytes: mib(tables), SlabBytes: mib(0),
		SocketBytes: mib(all.sockets), SwapBytes: mib(swap), SplitRead: event.AtKill,
	}}
}

func (in incident) event() *event.Event {
	first := in.tenants[0]
	e := &event.Event{
		Kind: event.KindOOMKill, Time: killTime, Workload: new(first.workload()), Memory: memoryOf(first), History: first.history,
		Limitation: &event.Limitation{Scope: event.ScopeParent}, Domain: in.domainOf(),
	}
	switch in.domain {
	case "":
		e.Limitation.Scope, e.Memory.LimitBytes = event.ScopeOwn, e.Domain.Memory.LimitBytes
	case "/":
		e.Limitation.Scope, e.Allocation = event.ScopeNode, &event.Allocation{}
	}
	for i, t := range in.tenants {
		addProcesses(e, t)
		m := memoryOf(t)
		c := event.Consumer{Workload: t.workload(), UsageBytes: *m.UsageBytes, Split: m.Split, History: &t.history}
		if t.request > 0 {
			c.RequestBytes = mib(t.request)
		}
		if i == 0 {
			e.Memory.RequestBytes, c.Split, c.History = c.RequestBytes, event.Split{}, nil
		}
		if t.name != "/" {
			e.Consumers = append(e.Consumers, c)
		}
	}
	victim := e.Processes[0]
	e.Victims = []event.Victim{{Process: victim.Process, Cmdline: victim.Cmdline, RSSBytes: &victim.RSSBytes, Footprint: victim.Footprint}}
	e.Trigger, e.ProcessCount = &victim.Process, len(e.Processes)
	score := func(p event.ProcessUsage) uint64 { return p.RSSBytes + *p.SwapBytes + *p.PageTableBytes }
	slices.SortStableFunc(e.Processes, func(a, b event.ProcessUsage) int { return cmp.Compare(score(b), score(a)) })
	slices.SortStableFunc(e.ProcessGroups, func(a, b event.ProcessGroup) int { return cmp.Compare(b.Bytes, a.Bytes) })
	e.Processes, e.ProcessGroups = e.Processes[:min(len(e.Processes), 10)], e.ProcessGroups[:min(len(e.ProcessGroups), 8)]
	return e
}

func (in incident) domainOf() *event.Domain {
	m := memoryOf(append(slices.Clone(in.tenants), tenant{shmem: in.leftShmem, pipes: in.slab})...)
	m.HugePageBytes, m.SlabBytes = mib(in.hugePages), mib(in.slab)
	*m.UsageBytes += *mib(in.hugePages + in.lost)
	m.LimitBytes = new(*m.UsageBytes + *mib(in.free))
	account := &event.Account{
		SizeBytes: *m.LimitBytes, Read: event.AtKill, FreeBytes: mib(in.free), LeftBehindBytes: mib(in.leftShmem),
		OwnerlessShmemBytes: mib(in.leftShmem), UnusedHugePageBytes: mib(in.hugePages), Swap: &event.Swap{State: event.SwapAvailable, UsedBytes: m.SwapBytes},
	}
	if in.swapFull {
		account.Swap.State = event.SwapFull
	}
	return &event.Domain{Cgroup: cmp.Or(in.domain, in.tenants[0].workload().Cgroup), Memory: m, Account: account}
}

// programFile is the MiB of each process's RSS that is its program, which is charged elsewhere.
const programFile = 6

func addProcesses(e *event.Event, t tenant) {
	cgroup := t.workload().Cgroup
	for _, p := range t.tasks {
		for range max(p.count, 1) {
			usage := event.ProcessUsage{
				Process: event.Process{PID: 100 + len(e.Processes), Comm: p.comm, Cgroup: cgroup}, Cmdline: cmp.Or(p.cmdline, p.comm),
				RSSBytes:  *mib(p.anon + p.shmem + programFile),
				Footprint: event.Footprint{AnonBytes: mib(p.anon), ShmemBytes: mib(p.shmem), SwapBytes: mib(p.swap), PageTableBytes: mib(p.tables)},
			}
			if p.unkillable {
				usage.OOMScoreAdj = new(-1000)
			}
			e.Processes = append(e.Processes, usage)
			i := slices.IndexFunc(e.ProcessGroups, func(g event.ProcessGroup) bool { return g.Comm == p.comm && g.Cgroup == cgroup })
			if i < 0 {
				i, e.ProcessGroups = len(e.ProcessGroups), append(e.ProcessGroups, event.ProcessGroup{Comm: p.comm, Cgroup: cgroup})
			}
			e.ProcessGroups[i].Count++
			e.ProcessGroups[i].Bytes += *mib(p.anon + p.swap)
		}
	}
}

// levels is a history with one sample a second, the last at the kill.
func levels(mebibytes ...[]float64) (history []event.Sample) {
	all := slices.Concat(mebibytes...)
	for i, n := range all {
		history = append(history, event.Sample{Time: killTime.Add(time.Duration(i+1-len(all)) * time.Second), UsageBytes: *mib(n)})
	}
	return history
}

// ramp goes evenly from one level to another.
func ramp(from, to float64, seconds int) (steps []float64) {
	for i := range seconds {
		steps = append(steps, from+(to-from)*float64(i+1)/float64(seconds))
	}
	return steps
}

// swappedBeyond moves whatever is above a limit into swap.
func swappedBeyond(limit float64, history []event.Sample) []event.Sample {
	for i, sample := range history {
		history[i].UsageBytes = min(sample.UsageBytes, *mib(limit))
		history[i].SwapBytes = sample.UsageBytes - history[i].UsageBytes
	}
	return history
}
