package diagnose

import (
	"cmp"
	"fmt"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/program"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// headroom is what a suggested limit or request adds to a measured need.
const headroom = 1.25

// fix is never empty: where the evidence supports no advice, it says what to look at next.
func (f *finding) fix() (string, []event.Change) {
	h := f.culprit
	switch {
	case f.state() == event.Stuck && f.cause == event.CauseHeap:
		return f.fixPressure(), nil
	case f.advice.Fix != "" && (f.cause != event.CauseUnknown || !f.isNeighbour()):
		return f.advice.Fix, f.advice.Changes
	case f.cause == event.CauseLimitLowered:
		size := max(program.RoundUp(f.neededBefore()*headroom), known(mem.OrZero(mem.OrZero(f.e.Domain).LimitLowered).FromBytes))
		fix := fmt.Sprintf("Put the limit back to %s, or shrink the workload before lowering it.", formatBytes(size))
		if !f.alone {
			return fix, nil
		}
		return fix, sizeChange(event.SettingLimit, size)
	case f.cause != event.CauseHeap || h == nil || f.movement.trend != event.TrendFlat || f.state() != "" || f.isNeighbour():
	case f.alone:
		size := program.RoundUp(f.total() * headroom)
		return fmt.Sprintf("Raise the limit to about %s, or make %s use less.", formatBytes(size), f.who()), sizeChange(event.SettingLimit, size)
	case h.request != nil:
		size := program.RoundUp(h.held)
		return fmt.Sprintf("Raise its request to %s, which it steadily uses: memory above a request is only lent.", formatBytes(size)), sizeChange(event.SettingRequest, size)
	}
	if f.e.Kind == event.KindEviction && f.cause == event.CauseUnknown && h != nil && !f.isNeighbour() && !f.outside {
		return f.fixEviction()
	}
	return cmp.Or(f.fixInWords(), f.lookNext()), nil
}

func sizeChange(setting string, size float64) []event.Change {
	return []event.Change{event.SizeChange(setting, toBytes(size))}
}

// lookNext is for evidence that supports no advice.
func (f *finding) lookNext() string {
	switch {
	case f.e.Source == event.SourceLog:
		return "This log holds too little to tell. Run the oomwhy daemon on that node, and it will have the evidence of the next kill."
	case f.e.Source == event.SourceFallback && len(f.e.Processes) == 0:
		return "Watch it in oomwhy top as it grows again. oomwhy doctor says how to turn on eBPF, which has more evidence."
	case f.alone:
		return "Compare its largest processes and kinds of memory with a normal day's in oomwhy top. If none is out of line, raise the limit."
	}
	return "Compare the largest workloads with a normal day's in oomwhy top, and limit the one that is out of line."
}

// fixInWords is the advice that has no setting to change.
func (f *finding) fixInWords() string {
	switch f.cause {
	case event.CauseHeap:
		return f.fixHeap()
	case event.CauseManyProcesses:
		return "Run fewer processes at once, or give them more memory."
	case event.CauseSharedMemory:
		return f.fixSharedMemory()
	case event.CauseHugePages:
		return f.fixHugePages()
	case event.CausePageTables:
		return "Map less address space, share it among fewer processes, or back it with huge pages."
	case event.CauseSocketBuffers:
		return "Find the sockets that are not being read (ss -m), or cap the connections and their buffers."
	case event.CauseKernelMemory:
		if slab, found := f.mainSlab(); found {
			return fmt.Sprintf("Watch %s in slabtop to find what makes those objects.", slab.Name)
		}
		return "Look for unread pipes, or great numbers of open files, threads or mounts."
	case event.CauseDirtyCache:
		return "Sync more often or write more slowly, since these pages cannot be freed until they are written."
	case event.CauseLockedMemory:
		return fmt.Sprintf("Lock less (mlock, ramfs), or allow for the %s on top of what the processes need.", formatBytes(f.kinds[f.cause].least))
	case event.CauseDriverMemory:
		return f.fixDriver()
	case event.CauseCompressedSwap:
		return f.fixPool()
	case event.CauseFragmentation:
		if f.freeOutOfReach() {
			return fixOutOfReach
		}
		if f.e.Allocation.Zone != "" {
			return "Find the driver that needs that zone, or lower vm.lowmem_reserve_ratio to keep more of it free."
		}
		return "Raise vm.min_free_kbytes or vm.compaction_proactiveness to keep larger blocks free."
	case event.CauseOvercommitted:
		return f.fixCrowding()
	}
	return f.fixUnknown()
}

func (f *finding) fixHeap() string {
	if f.culprit == nil {
		return f.fixCrowding()
	}
	who, m := f.who(), f.movement
	switch {
	case f.state() == event.Stuck:
		return f.fixPressure()
	case m.trend == event.TrendSteadyGrowth && f.isNeighbour():
		return fmt.Sprintf("To protect the others, %s. It leaks, or only needs more than is free here.", f.limitNeighbour())
	case m.trend == event.TrendSteadyGrowth && m.level > 0:
		return fmt.Sprintf("Find what changed: %s had kept to %s for %s before it grew. If its load is as it was, look for a leak.",
			who, formatBytes(m.level), event.FormatSpan(m.levelTime))
	case m.trend == event.TrendSteadyGrowth:
		return fmt.Sprintf("Either %s leaks, or it may only need more. Run it once with twice the memory: a need levels off, and a leak fills that too.", who)
	case f.isNeighbour():
		return f.fixNeighbour()
	case f.movement.trend == event.TrendSpike:
		return fmt.Sprintf("Find what %s had just begun to do: it needed over %s more than its usual %s.",
			who, formatBytes(f.movement.to-f.movement.from), formatBytes(f.movement.from))
	}
	return f.fixSize(who)
}

// who is the culprit's one large process, or else the culprit.
func (f *finding) who() string {
	if large := f.large(); len(large) == 1 && large[0].Comm != "" {
		return large[0].Comm
	}
	return f.culprit.name()
}

// isNeighbour says that the culprit is not the workload that suffered.
func (f *finding) isNeighbour() bool {
	h := f.culprit
	if h == nil || h.own {
		return false
	}
	return len(f.e.Victims) == 0 || !h.has(process{ProcessUsage: event.ProcessUsage{Process: f.e.Victims[0].Process}})
}

func (f *finding) fixNeighbour() string {
	return fmt.Sprintf("To protect the others, %s.", f.limitNeighbour())
}

func (f *finding) limitNeighbour() string {
	h := f.culprit
	switch {
	case h.comm != "":
		return fmt.Sprintf("run %s in a cgroup with a limit below %s", h.comm, formatBytes(h.held))
	case h.swap > h.held/2:
		return fmt.Sprintf("limit the swap of %s to less than %s, as well as its RAM", h.name(), formatBytes(h.swap))
	}
	return fmt.Sprintf("limit %s to less than %s", h.name(), formatBytes(h.held))
}

// fixSize is for a workload that is too large for its room, with no sign of a leak or a spike.
func (f *finding) fixSize(who string) string {
	h := f.culprit
	switch {
	case f.state() != "":
		return f.fixPressure()
	case f.alone, f.domain == "" && f.size > 0:
		return fmt.Sprintf("Make %s use less, or raise the limit above %s if it needs that much.", who, formatBytes(f.size))
	}
	_, held := f.describeHeap()
	return fmt.Sprintf("Make %s use less, or run it where more than %s is free for it.", who, formatBytes(max(held, h.held)))
}

func (f *finding) fixSharedMemory() string {
	switch segment, found := f.mainSegment(); {
	case found:
		return fmt.Sprintf("Remove it with ipcrm -m %d if nothing needs it.", segment.ID)
	case f.leftBehind:
		return "Delete what was left in tmpfs or shared memory: no kill or restart frees it."
	}
	if list := f.mappers(); list != nil {
		return fixMapped(list)
	}
	if tmpfs := f.tmpfs(); tmpfs != nil {
		return fmt.Sprintf("Delete what is not needed in %s, and have its writer clean up or use a disk: files in a tmpfs count as memory, and can outlive a restart.",
			cmp.Or(tmpfs.Largest, tmpfs.Mount))
	}
	return "Delete the files or segments, or cap the mount's size: they can outlive the process that wrote them."
}

func (f *finding) fixHugePages() string {
	unused := known(f.account.UnusedHugePageBytes)
	if f.onNode() && unused >= f.kinds[f.cause].least/10 {
		return fmt.Sprintf("Lower vm.nr_hugepages to give back the %s that nothing uses.", formatBytes(unused))
	}
	return "Use fewer huge pages, or add memory: nothing else can use them."
}

func (f *finding) fixCrowding() string {
	switch {
	case mem.OrZero(f.e.Limitation).Scope == event.ScopeNUMA:
		return "Widen cpuset.mems or the memory policy: only the allowed NUMA nodes ran out."
	case f.isNodeLimit():
		return "Move work off the node, or set requests and limits that add up to what it has."
	}
	return "Raise the shared limit, or lower the limits of those who share it."
}

func (f *finding) fixUnknown() string {
	if f.outside {
		return fixOutside
	}
	if _, fix := f.puzzle(); fix != "" {
		return fix
	}
	switch {
	case f.isNeighbour():
		return f.fixNeighbour()
	case f.e.Kind == event.KindEviction:
		return ""
	case f.state() != "":
		return f.fixPressure()
	case f.likelyOneHeap():
		return f.fixHeap()
	case mem.OrZero(f.e.Limitation).Scope == event.ScopeNUMA:
		return f.fixCrowding()
	}
	return ""
}

// likelyOneHeap is for a process of which only the RSS is known, as in the events of
// older releases. That cannot prove a cause, but one that matches the heap is worth advice.
func (f *finding) likelyOneHeap() bool {
	large := f.large()
	return f.culprit != nil && len(large) == 1 && large[0].AnonBytes == nil && f.outweighsTheRest(event.CauseHeap) &&
		large[0].heap.most >= f.heap().least*0.9 && program.Of(large[0].ProcessUsage) == nil && f.limitLowered() == no
}

func (f *finding) fixPressure() string {
	switch {
	case f.isNodeLimit():
		return f.fixCrowding()
	case f.state() == event.Thrashing:
		return "Raise the limit, or shrink the heap to leave room for the files in use."
	case f.state() == event.Throttled:
		return "Raise memory.high, or make it use less: the kernel slows it down instead of killing it."
	case f.e.Pressure.KillerDisabled:
		return "Raise the limit, end a process, or write 0 to memory.oom_control."
	}
	return "Raise the limit, end a process, or lift an oom_score_adj of -1000 so that the kernel can."
}
