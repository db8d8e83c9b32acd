package diagnose

import (
	"cmp"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/cgrouppath"
)

const (
	// leastKindShare is how much of the domain a kind of memory must hold to be the cause.
	leastKindShare = 1.0 / 3
	// kernelWeight favours the kernel's memory, which is normally a small part. A sparse
	// mapping costs as much in page tables as in heap, and the page tables are the news.
	kernelWeight = 1.5
	// splitTolerance allows for the kernel's per-CPU counts, which lag.
	splitTolerance = 1.0 / 8
)

// memoryKinds are the causes that are a kind of memory. CauseHeap stands for all
// anonymous memory, until its processes have been looked at.
var memoryKinds = []event.Cause{
	event.CauseHeap, event.CauseSharedMemory, event.CauseHugePages, event.CausePageTables,
	event.CauseSocketBuffers, event.CauseKernelMemory, event.CauseDirtyCache, event.CauseLockedMemory, event.CauseDriverMemory,
}

// filledBy names the kind that outweighs each other kind, however the unknown part is shared out.
func (v *evidence) filledBy() event.Cause {
	for _, kind := range memoryKinds {
		switch {
		case !v.outweighsTheRest(kind):
		case kind == event.CauseHeap:
			return v.heapCause()
		case v.swapUnknown():
			// A heap in swap may have been larger.
		default:
			return kind
		}
	}
	return event.CauseUnknown
}

func (v *evidence) outweighsTheRest(kind event.Cause) bool {
	held := v.kinds[kind].least
	if v.used == 0 || held < v.total()*leastKindShare || held <= v.unexplained {
		return false
	}
	for _, other := range memoryKinds {
		if other != kind && held*weight(kind) <= v.kinds[other].most*weight(other) {
			return false
		}
	}
	return true
}

func weight(kind event.Cause) float64 {
	if kind == event.CausePageTables || kind == event.CauseSocketBuffers || kind == event.CauseKernelMemory {
		return kernelWeight
	}
	return 1
}

// partsOf gives the least that each kind held in RAM by a split. Kernel memory is
// without page tables and zswap, whose pool is swapped heap.
func partsOf(s event.Split) map[event.Cause]float64 {
	anon, shmem := known(s.AnonBytes), known(s.ShmemBytes)
	files, dirty := less(known(s.FileBytes), shmem), known(s.DirtyBytes)+known(s.WritebackBytes)
	// The count of locked pages may be of heap and shared memory. It is of files as far as
	// those cannot explain it, or as there are clean file pages that reclaim has left.
	locked := min(known(s.LockedBytes), files, max(less(known(s.LockedBytes), anon+shmem), less(files, dirty)))
	if s.FileBytes != nil {
		dirty = min(dirty, files-locked)
	}
	return map[event.Cause]float64{
		event.CauseHeap:          anon,
		event.CauseSharedMemory:  shmem,
		event.CauseHugePages:     known(s.HugePageBytes),
		event.CausePageTables:    known(s.PageTableBytes),
		event.CauseSocketBuffers: known(s.SocketBytes),
		event.CauseKernelMemory:  less(known(s.KernelBytes), known(s.PageTableBytes)+known(s.ZswapBytes)),
		event.CauseDirtyCache:    dirty,
		event.CauseLockedMemory:  locked,
	}
}

// bestSplit is the domain's split, or failing that the workload's, which is a part of it.
func (v *evidence) bestSplit() (s event.Split, current bool) {
	s, current = v.memory.Split, v.current
	if s.AnonBytes == nil && cgrouppath.Within(v.workload.Cgroup, v.domain) {
		s, current = v.own.Split, false
	}
	s.HugePageBytes = cmp.Or(s.HugePageBytes, v.account.HugePageBytes)
	withoutSockets := known(s.AnonBytes) + known(s.FileBytes) + known(s.KernelBytes)
	if s.SocketBytes != nil && withoutSockets >= v.used*(1-splitTolerance) {
		// The usage is explained without them: cgroup v1 counts socket buffers apart.
		s.SocketBytes = new(toBytes(min(known(s.SocketBytes), less(v.used, withoutSockets))))
	}
	if s.LockedBytes != nil && (!current || v.e.Kind != event.KindOOMKill) {
		// Reclaim may not have taken the other clean pages yet, so they show nothing.
		s.LockedBytes = new(toBytes(less(known(s.LockedBytes), less(v.used, known(s.FileBytes))+known(s.ShmemBytes))))
	}
	if !current {
		// Dirty pages may have been written and dropped by the time of the event.
		s.DirtyBytes, s.WritebackBytes = nil, nil
	}
	return s, current
}

// splitIntoKinds bounds each kind of memory, with its swap.
func (v *evidence) splitIntoKinds() {
	s, current := v.bestSplit()
	parts := partsOf(s)
	// A process's own counts never lag. Forked processes share pages, so only the largest is certain.
	parts[event.CauseHeap] = max(parts[event.CauseHeap], min(v.processes.largestAnon(), v.used))
	tables := v.processes.pageTables().cappedAt(v.used)
	if s.PageTableBytes == nil || !current {
		parts[event.CausePageTables] = max(parts[event.CausePageTables], tables.least)
	}
	if s.PageTableBytes == nil {
		parts[event.CauseKernelMemory] = less(parts[event.CauseKernelMemory], tables.least)
	}

	// cache is the file pages that are of no kind above.
	var cache float64
	if current {
		cache = less(known(s.FileBytes), parts[event.CauseSharedMemory]+parts[event.CauseDirtyCache]+parts[event.CauseLockedMemory])
	}
	_, v.measured = v.measuredDriver()
	parts[event.CauseDriverMemory] = v.measured
	pool := v.compressedPool(s)
	v.unexplained = less(v.used, cache+pool)
	for _, kind := range memoryKinds {
		v.unexplained = less(v.unexplained, parts[kind])
	}
	if current && !v.onNode() && s.AnonBytes != nil && s.FileBytes != nil && s.SocketBytes != nil {
		// Before Linux 5.18 pipes are in a cgroup's usage and in none of its statistics.
		parts[event.CauseKernelMemory] += v.unexplained
		v.unexplained = 0
	}

	v.kinds = map[event.Cause]bounds{}
	bound := func(kind event.Cause, figure *uint64, mayHideIn float64) {
		b := exactly(parts[kind])
		if figure == nil || !current {
			b.most += mayHideIn
		}
		v.kinds[kind] = b
	}
	filePages := cache + v.unexplained
	bound(event.CauseHeap, s.AnonBytes, v.unexplained)
	bound(event.CauseSharedMemory, s.ShmemBytes, filePages)
	bound(event.CauseDirtyCache, s.DirtyBytes, filePages)
	bound(event.CauseLockedMemory, s.LockedBytes, filePages)
	bound(event.CauseHugePages, s.HugePageBytes, v.unexplained)
	bound(event.CauseSocketBuffers, s.SocketBytes, v.unexplained)
	bound(event.CauseKernelMemory, s.KernelBytes, v.unexplained)
	bound(event.CausePageTables, s.PageTableBytes, v.unexplained)
	if s.PageTableBytes == nil {
		v.allowForPageTables(tables, known(s.SlabBytes))
	}
	v.boundUnheld(pool)
	v.addSwap()
}

// allowForPageTables is for kernels that do not say how much of their memory is page
// tables. Those of the processes that are not listed may be any part of it but the slab.
func (v *evidence) allowForPageTables(ofProcesses bounds, slab float64) {
	kernel, tables := v.kinds[event.CauseKernelMemory], v.kinds[event.CausePageTables]
	hidden := min(ofProcesses.most-ofProcesses.least, less(kernel.least, slab))
	kernel.least -= hidden
	tables.most = min(tables.most+hidden, ofProcesses.most)
	v.kinds[event.CauseKernelMemory], v.kinds[event.CausePageTables] = kernel, tables
}

// addSwap shares out the swap: what is not the processes' own is shared memory.
func (v *evidence) addSwap() {
	heap := v.processes.swapped().cappedAt(v.swap)
	if all := v.account.ProcessSwapBytes; all != nil {
		heap = exactly(known(all)).cappedAt(v.swap)
	}
	v.kinds[event.CauseHeap] = v.kinds[event.CauseHeap].plus(heap)
	v.kinds[event.CauseSharedMemory] = v.kinds[event.CauseSharedMemory].plus(bounds{v.swap - heap.most, v.swap - heap.least})
}
