package diagnose

import (
	"cmp"
	"slices"

	"github.com/oomwhy/oomwhy/collector/event"
)

const (
	// A workload stands out with largeShare of the memory, or with notableShare and clearLead times the next one's.
	// With less, the shortage is no more its doing than its neighbours'.
	largeShare, notableShare, clearLead = 0.35, 0.2, 2.0
	// fewestOvercommitted is how many workloads it takes for none to stand out.
	fewestOvercommitted = 3
	// A workload that holds swapShare of a full swap is the culprit unless another is larger by more than swapLead,
	// since the others would have fitted without it.
	swapShare, swapLead = 2.0 / 3, 1.5
)

func standsOut(first, second, all bounds) answer {
	return max(first.atLeast(all.times(largeShare)), min(first.atLeast(all.times(notableShare)), first.atLeast(second.times(clearLead))))
}

// culpritOf finds who held the memory that the cause names, or nil.
func (v *evidence) culpritOf(cause event.Cause) *holder {
	if v.alone {
		return v.firstHolder(func(h *holder) bool { return h.own })
	}
	switch cause {
	case event.CauseFragmentation, event.CauseOvercommitted, event.CauseDriverMemory:
		return nil
	case event.CauseCompressedSwap:
		return v.firstHolder(func(h *holder) bool { return h.swap > max(v.swap*swapShare, v.pool.least/2) })
	case event.CauseManyProcesses:
		if group, _ := v.largestGroup(nil); v.groupHoldsMost() == yes {
			return cmp.Or(innermost(v.holders, memberOf(group)), holderOf(memberOf(group)))
		}
		return v.holders[0]
	case event.CauseHeap, event.CauseLimitLowered, event.CauseUnknown:
		return v.largestHolder()
	}
	return v.firstHolder(func(h *holder) bool { return v.partHeld(h, cause) >= v.kinds[cause].least/2 })
}

func (v *evidence) firstHolder(matches func(*holder) bool) *holder {
	if i := slices.IndexFunc(v.holders, matches); i >= 0 {
		return v.holders[i]
	}
	return nil
}

// partHeld is the least of one kind of memory that a holder is known to have held.
func (v *evidence) partHeld(h *holder, kind event.Cause) float64 {
	var ofProcesses float64
	for _, p := range v.processes.listed {
		switch {
		case !h.has(p):
		case kind == event.CausePageTables:
			ofProcesses += known(p.PageTableBytes)
		case kind == event.CauseSharedMemory:
			ofProcesses = max(ofProcesses, known(p.ShmemBytes))
		}
	}
	// What it held beyond all the other kinds in the domain must be of this kind.
	byElimination := less(h.held, less(v.total(), v.kinds[kind].least))
	return max(partsOf(h.split)[kind], ofProcesses, byElimination)
}

// largestHolder is the one that stands out. One that kept within its request took only what it was promised.
func (v *evidence) largestHolder() *holder {
	var listed float64
	var candidates []*holder
	for _, h := range v.holders {
		listed += h.held
		if h.request == nil || h.held > known(h.request) {
			candidates = append(candidates, h)
		}
	}
	if len(candidates) == 0 || listed == 0 || v.used == 0 && len(v.e.Consumers) < 2 {
		return nil
	}
	slices.SortStableFunc(candidates, func(a, b *holder) int { return cmp.Compare(b.held, a.held) })
	first, total := candidates[0], v.total()
	if v.used == 0 {
		total = listed
	}
	var second float64
	for _, h := range candidates[1:] {
		// Had it left the swap alone, the larger one would have fitted.
		if v.swapFull() && h.swap > v.swap*swapShare && h.held*swapLead >= first.held && h.held >= total*notableShare {
			return h
		}
		second = max(second, h.held, h.heap.most)
	}
	unweighed := v.firstHolder(func(h *holder) bool { return h.own && h.held == 0 }) != nil
	if unweighed || len(v.e.Consumers) < 2 && len(v.e.Processes) == 0 {
		// Whoever is not in the event may have held all the rest.
		if first.held <= total/2 {
			return nil
		}
	}
	if standsOut(exactly(first.held), exactly(second), exactly(total)) != yes {
		return nil
	}
	return first
}

// wasLeftBehind says whether most of the cause's memory belongs to a workload or a process that is gone.
func (v *evidence) wasLeftBehind(cause event.Cause) bool {
	half := v.kinds[cause].least / 2
	switch cause {
	case event.CauseSharedMemory:
		_, orphaned := v.orphanedSegments()
		return max(orphaned, v.ownerlessShmem()) >= half
	case event.CauseKernelMemory, event.CauseLockedMemory:
		// Removed cgroups are also charged for page cache, which is harmless.
		return less(known(v.account.LeftBehindBytes), less(v.used, v.kinds[cause].least)) >= half
	}
	return false
}

// ownerlessShmem leaves out what the root cgroup holds, which is no workload but is not gone.
func (v *evidence) ownerlessShmem() float64 {
	ownerless := known(v.account.OwnerlessShmemBytes)
	switch {
	case v.account.LeftBehindBytes != nil:
		return min(ownerless, known(v.account.LeftBehindBytes))
	case !v.onNode():
		return ownerless
	case v.account.RootBytes != nil:
		return less(ownerless, known(v.account.RootBytes))
	}
	return 0
}

// orphanedSegments returns the node's System V segments that nobody uses and whose creators have ended, largest first.
func (v *evidence) orphanedSegments() (segments []event.Segment, total float64) {
	for _, s := range v.account.Segments {
		if v.onNode() && s.CreatorGone && s.Attached == 0 {
			segments, total = append(segments, s), total+float64(s.Bytes)
		}
	}
	slices.SortStableFunc(segments, func(a, b event.Segment) int { return cmp.Compare(b.Bytes, a.Bytes) })
	return segments, total
}
