package host

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/internal/mem"
	"github.com/oomwhy/oomwhy/internal/proc"
)

const (
	// maxCmdline leaves room for what masking takes out of the 512 bytes that are stored.
	maxCmdline = 1024
	maxTasks   = 10
	maxGroups  = 8
	// A victim need not be among the very largest, so a scan learns of more processes than it lists.
	maxLearned = 24
	// maxTotals bounds the groups that one scan adds up.
	maxTotals = 8192
)

// status is what a scan keeps of a process.
type status struct {
	mem.ProcessUsage
	ppid int
	// hasMemory is false for kernel threads and for processes that have ended.
	hasMemory bool
	threads   int
	asleep    bool
}

func (s *Scanner) status(pid int) (status, bool) {
	text := proc.ReadStatus(s.dir, pid)
	return status{text.Usage(pid), text.PID("PPid"), text.RSS() != nil, text.Threads(), text.Asleep()}, text != ""
}

// scan is held up by none of a process's locks. The reading is nil if it would mislead.
func (s *Scanner) scan(cgroupPath string) (*ProcessList, []status) {
	if cgroupPath != "/" && !s.cgroups.known() {
		return nil, nil
	}
	reading := &ProcessList{At: time.Now()}
	var largest []status
	totals := totals{}
	err := s.cgroups.eachProcess(cgroupPath, func(pid int, cgroup string) bool {
		if p, ok := s.status(pid); ok && p.hasMemory {
			p.Cgroup = cgroup
			reading.Count++
			totals.add(p)
			if len(largest) < maxLearned || p.Badness() > largest[maxLearned-1].Badness() {
				largest = top(append(largest, p), maxLearned, status.Badness)
			}
		}
		return s.ctx.Err() == nil
	})
	if err != nil || s.ctx.Err() != nil {
		return nil, nil
	}
	for _, p := range largest[:min(len(largest), maxTasks)] {
		p.OOMScoreAdj = proc.OOMScoreAdj(s.dir, p.PID)
		reading.Tasks = append(reading.Tasks, mem.Task{ProcessUsage: p.ProcessUsage})
	}
	reading.Groups = totals.largest()
	return reading, largest
}

// totals holds groups by cgroup and name.
type totals map[[2]string]mem.Group

func (t totals) add(p status) {
	key := [2]string{p.Cgroup, p.Comm}
	group, ok := t[key]
	if !ok && len(t) == maxTotals {
		return
	}
	group.Comm, group.Cgroup = p.Comm, p.Cgroup
	group.Count++
	group.Bytes += mem.OrZero(p.AnonBytes) + mem.OrZero(p.SwapBytes)
	t[key] = group
}

func (t totals) largest() []mem.Group {
	return slices.Clone(top(slices.Collect(maps.Values(t)), maxGroups, func(g mem.Group) uint64 { return g.Bytes }))
}

// top sorts a list in place, and returns its n largest.
func top[T any](list []T, n int, size func(T) uint64) []T {
	slices.SortStableFunc(list, func(a, b T) int { return cmp.Compare(size(b), size(a)) })
	return list[:min(len(list), n)]
}
