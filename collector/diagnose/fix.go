package diagnose

import (
	"fmt"
	"math"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/program"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// headroom is what a suggested limit or request adds to a measured need.
const headroom = 1.25

// fix is one sentence, or empty where the evidence supports no advice.
func (f *finding) fix() string {
	switch f.cause {
	case event.CauseLimitLowered:
		return fmt.Sprintf("Put the limit back to %s or more, or shrink the workload before lowering it.", formatBytes(roundUp(f.neededBefore())))
	case event.CauseHeapSetting:
		p, option := f.oversized()
		if option.Percent > 0 || f.isNodeLimit() {
			return fmt.Sprintf("Set %s, which leaves room for the rest.", f.fitting(p, option))
		}
		return fmt.Sprintf("Set %s, or raise the limit to %s.", f.fitting(p, option), formatBytes(roundUp(max(option.Bytes/suggestedShare, option.Bytes+runtimeOverhead))))
	case event.CauseHeap:
		return f.fixHeap()
	case event.CauseManyProcesses:
		return f.fixMany()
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
	case event.CauseFragmentation:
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
	who := f.culprit.name()
	if large := f.large(); len(large) == 1 && large[0].Comm != "" {
		who = large[0].Comm
	}
	switch {
	case f.state() == event.Stuck:
		return f.fixPressure()
	case f.movement.trend == event.TrendSteadyGrowth && f.isNeighbour():
		return fmt.Sprintf("Look for a leak in %s, and %s.", who, f.limitNeighbour())
	case f.movement.trend == event.TrendSteadyGrowth:
		return fmt.Sprintf("Look for a leak in %s: if it never levels off, more memory only delays the kill.", who)
	case f.isNeighbour():
		return f.fixNeighbour()
	case f.movement.trend == event.TrendSpike:
		return fmt.Sprintf("Find what %s had just begun to do: it needed over %s more than its usual %s.",
			who, formatBytes(f.movement.to-f.movement.from), formatBytes(f.movement.from))
	}
	return f.fixSize(who)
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
	case f.alone && f.movement.trend == event.TrendFlat:
		return fmt.Sprintf("Raise the limit to about %s, or make %s use less.", formatBytes(roundUp(f.total()*headroom)), who)
	case f.alone:
		return fmt.Sprintf("Make %s use less, or raise the limit above %s if it needs that much.", who, formatBytes(f.size))
	case f.movement.trend == event.TrendFlat && h.request != nil:
		return fmt.Sprintf("Raise its request to %s, which it steadily uses: memory above a request is only lent.", formatBytes(roundUp(h.held)))
	}
	_, held := f.describeHeap()
	return fmt.Sprintf("Make %s use less, or run it where more than %s is free for it.", who, formatBytes(max(held, h.held)))
}

func (f *finding) fixMany() string {
	group, held, found := f.crowd()
	if !found {
		return "Run fewer processes at once, or give them more memory."
	}
	// They had not all reached their full size, so the suggestion leaves room.
	fewer := max(group.Count*2/3, 1)
	return fmt.Sprintf("Run at most %d at once, or give them more memory: each held about %s.", fewer, formatBytes(held/float64(group.Count)))
}

func (f *finding) fixSharedMemory() string {
	switch segment, found := f.mainSegment(); {
	case found:
		return fmt.Sprintf("Remove it with ipcrm -m %d if nothing needs it.", segment.ID)
	case f.leftBehind:
		return "Delete what was left in tmpfs or shared memory: no kill or restart frees it."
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
	if p, found := f.uncheckedRuntime(); found && f.alone && f.state() == "" {
		return fmt.Sprintf("Check that the largest heap of %s is set to no more than %s, and if it is, look at what fills it.",
			p.Comm, formatBytes(f.fitting(p, program.HeapOption{}).Bytes))
	}
	switch {
	case f.isNeighbour():
		return f.fixNeighbour()
	case f.e.Kind == event.KindEviction:
		return f.fixEviction()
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
		large[0].heap.most >= f.heap().least*0.9 && f.allowsTooMuch(large[0]) == no && f.limitLowered() == no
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

// roundUp gives a size that people would type: a multiple of an eighth of its power of two, and of 1 MiB.
func roundUp(n float64) float64 {
	unit := max(math.Exp2(math.Floor(math.Log2(max(n, 1))))/8, mebibyte)
	return math.Ceil(n/unit) * unit
}
