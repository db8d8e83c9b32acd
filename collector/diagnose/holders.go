package diagnose

import (
	"cmp"
	"slices"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/workload"
	"github.com/oomwhy/oomwhy/internal/cgrouppath"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// holder is a workload that held memory. Where the processes have no workload, as in
// the root cgroup or in a kernel log, those of one name are a holder.
type holder struct {
	workload event.Workload
	// comm is set for processes that have no workload.
	comm string
	// own marks the event's workload, and everything one that had the domain to itself.
	own, everything bool
	split           event.Split
	// held is what it could not give back, with its swap, and heap is the anonymous part of that.
	held, swap       float64
	heap             bounds
	request, limit   *uint64
	history, earlier []event.Sample
}

func (h *holder) has(p process) bool {
	switch {
	case h.comm != "":
		// A kernel log places the victim alone, and the others of its name may well be beside it.
		return p.Comm == h.comm && (p.Cgroup == h.workload.Cgroup || h.workload.Cgroup == "")
	case p.Cgroup == "":
		return h.everything
	}
	return cgrouppath.Within(p.Cgroup, h.workload.Cgroup)
}

func (h *holder) name() string {
	if h.comm != "" {
		return h.comm
	}
	return cmp.Or(h.workload.DisplayName(), "the workload")
}

// listHolders returns the holders, largest heap first.
func (v *evidence) listHolders() []*holder {
	var holders []*holder
	if v.alone || isWorkload(v.workload.Cgroup) {
		holders = append(holders, v.ownHolder())
	}
	for _, c := range v.e.Consumers {
		if isWorkload(c.Workload.Cgroup) && c.Workload.Cgroup != v.workload.Cgroup {
			h := &holder{workload: c.Workload, request: c.RequestBytes, limit: c.LimitBytes, history: mem.OrZero(c.History), earlier: mem.OrZero(c.Earlier)}
			v.weigh(h, float64(c.UsageBytes), c.Split, true)
			holders = append(holders, h)
		}
	}
	// A workload holds at least what its processes do, which is all that a kernel log tells.
	sums, swaps := map[*holder]bounds{}, map[*holder]float64{}
	for _, p := range v.processes.listed {
		h := innermost(holders, p)
		if h == nil {
			h = holderOf(p)
			holders = append(holders, h)
		}
		sums[h], swaps[h] = sums[h].plus(p.heap), swaps[h]+known(p.SwapBytes)
		h.heap.least = max(h.heap.least, p.heap.least)
	}
	for _, h := range holders {
		if h.held == 0 {
			h.heap = sums[h].cappedAt(v.heap().most)
			for _, g := range v.e.ProcessGroups {
				if h.has(memberOf(g)) {
					group, elsewhere := v.groupHeap(g), v.placedElsewhere(g, h, holders)
					h.heap = bounds{max(h.heap.least, group.least-elsewhere.most), max(h.heap.most, group.most-elsewhere.least)}
				}
			}
		}
		h.heap.most = max(h.heap.most, h.heap.least)
		h.held, h.swap = max(h.held, h.heap.least), max(h.swap, min(swaps[h], v.swap))
	}
	slices.SortStableFunc(holders, func(a, b *holder) int { return cmp.Compare(b.heap.least, a.heap.least) })
	return holders
}

// placedElsewhere is the heap of a group's processes that are already counted for another holder.
func (v *evidence) placedElsewhere(g event.ProcessGroup, h *holder, holders []*holder) (heap bounds) {
	for _, p := range v.processes.listed {
		if p.Comm == g.Comm && (g.Cgroup == "" || g.Cgroup == p.Cgroup) && innermost(holders, p) != h {
			heap = heap.plus(p.heap)
		}
	}
	return heap
}

func (v *evidence) ownHolder() *holder {
	h := &holder{workload: v.workload, own: true, everything: v.alone, request: v.own.RequestBytes, limit: v.own.LimitBytes, history: v.e.History, earlier: v.e.Earlier}
	usage := known(v.own.UsageBytes)
	if pod := mem.OrZero(v.e.PodMemory); pod.RequestBytes != nil && pod.UsageBytes != nil {
		// It was promised whatever its pod's other containers left of the pod's request.
		h.request = new(toBytes(less(known(pod.RequestBytes), less(known(pod.UsageBytes), usage))))
	}
	for _, c := range v.e.Consumers {
		if c.Workload.Cgroup == v.workload.Cgroup {
			usage = max(usage, float64(c.UsageBytes))
		}
	}
	// A service keeps its cgroup when it is restarted, and the rise and fall of an earlier run say nothing of this one.
	if len(v.e.Victims) > 0 && known(v.e.Victims[0].AnonBytes) > usage*fullShare {
		before := func(s event.Sample) bool { return s.Time.Before(v.e.Victims[0].StartTime) }
		h.history, h.earlier = slices.DeleteFunc(slices.Clone(h.history), before), slices.DeleteFunc(slices.Clone(h.earlier), before)
	}
	if usage > 0 {
		v.weigh(h, usage, v.own.Split, v.isCurrent(v.own.SplitRead))
	}
	return h
}

func (v *evidence) weigh(h *holder, usage float64, s event.Split, current bool) {
	h.split, h.swap = s, known(s.SwapBytes)
	parts := partsOf(s)
	cache := less(known(s.FileBytes), parts[event.CauseSharedMemory]+parts[event.CauseDirtyCache]+parts[event.CauseLockedMemory])
	h.held = less(usage, cache) + h.swap
	h.heap = exactly(known(s.AnonBytes) + h.swap)
	switch {
	case s.AnonBytes == nil:
		h.heap.most = usage + v.swap
	case !current:
		h.heap.most = max(h.heap.most, less(usage, known(s.ShmemBytes))+h.swap)
	}
}

func holderOf(p process) *holder {
	if isWorkload(p.Cgroup) {
		return &holder{workload: workload.Identify(p.Cgroup).Workload}
	}
	return &holder{workload: event.Workload{Cgroup: p.Cgroup}, comm: cmp.Or(p.Comm, "a process")}
}

// innermost finds a process's holder. Workloads can lie inside one another.
func innermost(holders []*holder, p process) (found *holder) {
	for _, h := range holders {
		if h.has(p) && (found == nil || len(h.workload.Cgroup) > len(found.workload.Cgroup)) {
			found = h
		}
	}
	return found
}

func isWorkload(cgroup string) bool { return cgroup != "" && cgroup != "/" }

// knowsWorkloads says whether the event lists the workloads beside its own, and each process's cgroup.
func (v *evidence) knowsWorkloads() bool {
	return len(v.e.Consumers) > 0 && len(v.holders) > 0 && len(v.e.Processes) > 0 &&
		!slices.ContainsFunc(v.processes.listed, func(p process) bool { return p.Cgroup == "" })
}
