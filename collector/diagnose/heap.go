package diagnose

import (
	"cmp"
	"slices"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/program"
)

const (
	// These shares of the anonymous memory make it the heap of one, two or three processes, so that the fix lies in them and not in their number.
	shareOfOne, shareOfTwo, shareOfThree = 0.4, 0.7, 0.6
	// manyShare is the share that many processes of one name must hold.
	manyShare = 0.5
	// manyInOneWorkload is how many processes are many. Without their cgroups it takes
	// manyAnywhere, since a handful of one name may as well be a handful of containers, or manyInPool of a program that runs in pools.
	manyInOneWorkload, manyInPool, manyAnywhere = 6, 8, 24
)

// heapCause says how the domain's anonymous memory was spread over its processes and workloads.
func (v *evidence) heapCause() event.Cause {
	all, ps := v.heap(), v.processes
	inOneOrTwo := max(ps.largest(1).atLeast(all.times(shareOfOne)), ps.largest(2).atLeast(all.times(shareOfTwo)))
	inMany := min(v.groupHoldsMost(), ps.largest(3).atLeast(all.times(shareOfThree)).not())
	return choose(inOneOrTwo, event.CauseHeap, choose(inMany, event.CauseManyProcesses, v.causeByWorkload()))
}

// causeByWorkload looks inside the workload that stands out, if one does.
func (v *evidence) causeByWorkload() event.Cause {
	if v.alone {
		return v.fewOrMany(v.processes, v.heap())
	}
	if !v.knowsWorkloads() {
		return event.CauseUnknown
	}
	sizes := []bounds{{}, {}}
	for i, h := range v.holders[:min(len(v.holders), 2)] {
		sizes[i] = h.heap
	}
	for _, h := range v.holders[min(len(v.holders), 2):] {
		sizes[1].most = max(sizes[1].most, h.heap.most)
	}
	sizes[0].most = max(sizes[0].most, sizes[1].most)
	inside := event.CauseUnknown
	if sizes[0].atLeast(sizes[1]) == yes {
		inside = v.fewOrMany(v.processes.of(v.holders[0]), sizes[0])
	}
	crowded := event.CauseUnknown
	if len(v.holders) >= fewestOvercommitted {
		crowded = event.CauseOvercommitted
	}
	return choose(standsOut(sizes[0], sizes[1], v.heap()), inside, crowded)
}

func (v *evidence) fewOrMany(ps processes, all bounds) event.Cause {
	many := event.CauseUnknown
	if v.e.ProcessCount >= manyInOneWorkload {
		many = event.CauseManyProcesses
	}
	return choose(max(ps.largest(1).atLeast(all.times(shareOfOne)), ps.largest(3).atLeast(all.times(shareOfThree))), event.CauseHeap, many)
}

// groupHoldsMost says whether many processes of one name held most of the anonymous memory.
func (v *evidence) groupHoldsMost() answer {
	if len(v.e.ProcessGroups) == 0 {
		return maybe
	}
	group, found := v.largestGroup(nil)
	if !found {
		return no
	}
	holdsMost := v.groupHeap(group).atLeast(v.heap().times(manyShare))
	if group.Cgroup == "" && !v.alone && group.Count < manyAnywhere && (group.Count < manyInPool || !program.RunsInPools(group.Comm)) {
		return min(holdsMost, maybe)
	}
	return holdsMost
}

// largestGroup is the largest group of many processes, in one holder or in any.
func (v *evidence) largestGroup(in *holder) (event.ProcessGroup, bool) {
	groups := slices.DeleteFunc(slices.Clone(v.e.ProcessGroups), func(g event.ProcessGroup) bool {
		return g.Count < manyInOneWorkload || in != nil && !in.has(memberOf(g))
	})
	if len(groups) == 0 {
		return event.ProcessGroup{}, false
	}
	return slices.MaxFunc(groups, func(a, b event.ProcessGroup) int { return cmp.Compare(a.Bytes, b.Bytes) }), true
}

func memberOf(g event.ProcessGroup) process {
	return process{ProcessUsage: event.ProcessUsage{Process: event.Process{Comm: g.Comm, Cgroup: g.Cgroup}}}
}

// groupHeap bounds a group's anonymous memory. Where its figure is a sum of RSS, which
// counts the program's own file once for each process, only what the others leave is certain.
func (v *evidence) groupHeap(group event.ProcessGroup) bounds {
	size := exactly(float64(group.Bytes)).cappedAt(v.heap().most)
	if len(v.e.Processes) > 0 && !slices.ContainsFunc(v.e.Processes, func(p event.ProcessUsage) bool { return p.AnonBytes == nil }) {
		return size
	}
	others, smallest, ungrouped := -float64(group.Bytes), float64(group.Bytes), float64(cmp.Or(v.e.ProcessCount, 1<<30))
	for _, g := range v.e.ProcessGroups {
		others, smallest, ungrouped = others+float64(g.Bytes), min(smallest, float64(g.Bytes)), less(ungrouped, float64(g.Count))
	}
	others += ungrouped * smallest
	if all := v.account.ProcessBytes; all != nil {
		others = less(known(all), float64(group.Bytes))
	}
	size.least = min(size.most, less(v.heap().least, others))
	return size
}
