package host

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
)

const (
	maxTasks  = 10
	maxGroups = 8
	// A victim need not be among the very largest, so a scan learns of more processes than it lists.
	maxLearned = 24
	// maxTotals bounds the groups that one scan adds up.
	maxTotals = 8192
)

// scan is held up by none of a process's locks. The reading is nil if it would mislead.
func (s *Scanner) scan(cgroupPath string) (*ProcessList, []status) {
	if cgroupPath != "/" && !s.cgroups.known() {
		return nil, nil
	}
	reading := &ProcessList{At: time.Now()}
	pids, err := s.cgroups.candidates(cgroupPath)
	if err != nil {
		return nil, nil
	}
	var largest []status
	totals := totals{}
	for _, pid := range pids {
		if s.ctx.Err() != nil {
			return nil, nil
		}
		// Most of a node's pids can be kernel threads, and this is the cheapest file that tells.
		if strings.HasPrefix(s.dir.read(pid, "statm"), "0 ") {
			continue
		}
		cgroup := s.cgroups.of(pid)
		if cgroupPath != "/" && !cgroupfs.Within(cgroup, cgroupPath) {
			continue
		}
		p, ok := s.dir.status(pid)
		if !ok || !p.hasMemory {
			continue
		}
		p.cgroup = cgroup
		reading.Count++
		totals.add(p)
		largest = top(append(largest, p), maxLearned, status.size)
	}
	for _, p := range largest[:min(len(largest), maxTasks)] {
		reading.Tasks = append(reading.Tasks, s.task(p))
	}
	reading.Groups = totals.largest()
	return reading, largest
}

func (s *Scanner) task(p status) source.Task {
	return source.Task{ProcessUsage: event.ProcessUsage{
		Process:  event.Process{PID: p.pid, Comm: p.comm, Cgroup: p.cgroup},
		RSSBytes: p.rss, OOMScoreAdj: s.dir.oomScoreAdj(p.pid),
		Footprint: event.Footprint{AnonBytes: &p.anon, ShmemBytes: &p.shmem, SwapBytes: &p.swap, PageTableBytes: &p.pageTables},
	}}
}

// totals holds groups by cgroup and name.
type totals map[[2]string]source.Group

func (t totals) add(p status) {
	key := [2]string{p.cgroup, p.comm}
	group, ok := t[key]
	if !ok && len(t) == maxTotals {
		return
	}
	group.Comm, group.Cgroup = p.comm, p.cgroup
	group.Count++
	group.Bytes += p.anon + p.swap
	t[key] = group
}

func (t totals) largest() []source.Group {
	return slices.Clone(top(slices.Collect(maps.Values(t)), maxGroups, func(g source.Group) uint64 { return g.Bytes }))
}

// top sorts a list in place, and returns its n largest.
func top[T any](list []T, n int, size func(T) uint64) []T {
	slices.SortStableFunc(list, func(a, b T) int { return cmp.Compare(size(b), size(a)) })
	return list[:min(len(list), n)]
}
