package job

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// autoCpuset is the cpuset that asks for CPUs to be chosen.
	autoCpuset = "auto"
	// autoAttribute marks a job whose CPUs were chosen for it, so that resize
	// chooses again. It holds the CPUs that exec's caller could run on.
	autoAttribute = "user.oomwhy.auto-cpuset"
	// placementWait bounds the wait for other jobs to be placed, since any user can take the lock.
	placementWait = 20 * time.Second
)

var errAutoNeedsCPUs = errors.New("--cpuset auto chooses as many CPUs as the job has time for; give --cpus too")

// cpuLoad is the CPU time that jobs may take from each CPU, in microseconds of each period.
type cpuLoad map[int]uint64

// add spreads a job's quota evenly over its CPUs. A job with no quota may fill them.
func (load cpuLoad) add(cpus []int, quota *uint64) {
	for _, n := range cpus {
		share := uint64(period)
		if quota != nil {
			share = min(share, *quota/uint64(len(cpus)))
		}
		load[n] += share
	}
}

// choose picks up to count of the allowed CPUs, the least loaded first. It keeps
// those that the job has for as long as it can, since their caches are warm.
func (load cpuLoad) choose(count int, allowed, current []int) string {
	isNew := func(n int) int {
		if slices.Contains(current, n) {
			return 0
		}
		return 1
	}
	ranked := slices.SortedFunc(slices.Values(allowed), func(a, b int) int {
		return cmp.Or(cmp.Compare(isNew(a), isNew(b)), cmp.Compare(load[a], load[b]), cmp.Compare(a, b))
	})
	return listOf(ranked[:min(count, len(ranked))])
}

// cpusFor is how many CPUs it takes to use up a quota.
func cpusFor(quota uint64) int { return int((quota + period - 1) / period) }

// place applies l with the CPUs that other jobs use least. One lock covers the
// choice and the write, so that jobs which start together see each other's CPUs.
func (g *group) place(l limits) error {
	d := g.dirs[cpuset]
	quota := cmp.Or(l.Quota, g.dirs[cpu].quota())
	if quota == nil {
		return errAutoNeedsCPUs
	}
	allowed := g.allowedCPUs()
	if len(allowed) == 0 {
		return fmt.Errorf("%s has no CPUs that the job may use; enable the cpuset controller there, or choose another --parent", d.parent())
	}
	if count := cpusFor(*quota); count > len(allowed) {
		g.say(fmt.Sprintf("warning: the job asks for %s, and may run only on cpuset %s", formatCPUs(*quota), listOf(allowed)))
	}
	lock, err := g.lockPlacement()
	if err != nil {
		return err
	}
	defer lock.Close()
	l.Cpuset = g.loadOfOthers().choose(cpusFor(*quota), allowed, members(d.text("cpuset.cpus")))
	if err := g.apply(l); err != nil {
		return err
	}
	return d.setAttribute(autoAttribute, []byte(g.affinity))
}

// allowedCPUs is what the job's parent has, less what exec's caller could not use.
func (g *group) allowedCPUs() []int {
	allowed, _ := g.dirs[cpuset].parent().cpuset()
	if g.ceiling.Cpuset != "" {
		allowed = intersect(allowed, g.ceiling.Cpuset)
	}
	// A parent that holds only isolated CPUs shares none with the caller's affinity.
	return members(cmp.Or(intersect(allowed, g.affinity), allowed))
}

// lockPlacement locks a file, because the top directory may be that of an outer
// job, whose exec holds its lock for as long as it runs.
func (g *group) lockPlacement() (*os.File, error) {
	file, err := os.Open(g.host.tops[cpuset].child("cgroup.procs").String())
	if err != nil {
		return nil, err
	}
	if !patiently(placementWait, func() bool { return unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil }) {
		g.say("warning: another process keeps " + file.Name() + " locked, so jobs that start together may get the same CPUs")
	}
	return file, nil
}

// loadOfOthers leaves out the jobs around and inside this one, whose CPU time is also its own.
func (g *group) loadOfOthers() cpuLoad {
	own, load := g.dirs[cpuset], cpuLoad{}
	var inCPUHierarchy []dir
	if top := g.host.tops[cpu]; top.mounted() && top != g.host.tops[cpuset] {
		inCPUHierarchy = liveJobs(top)
	}
	for _, d := range liveJobs(g.host.tops[cpuset]) {
		if !d.within(own) && !own.within(d) {
			cpus, _ := d.cpuset()
			load.add(members(cpus), counterpart(d, inCPUHierarchy).quota())
		}
	}
	return load
}

// counterpart finds a job among those of another v1 hierarchy, where its path
// may differ. It is d itself if there is none.
func counterpart(d dir, others []dir) dir {
	found := d
	for _, other := range others {
		if other.path == d.path {
			return other
		}
		if other.name() == d.name() {
			found = other
		}
	}
	return found
}

func liveJobs(top dir) []dir {
	return slices.DeleteFunc(top.subtree(), func(d dir) bool { return !strings.HasPrefix(d.name(), namePrefix) || !d.live() })
}

// loadPlacement reads whether a running job's CPUs were chosen for it, and among which.
func (g *group) loadPlacement() error {
	if !g.dirs[cpuset].mounted() {
		return nil
	}
	affinity, found, err := g.dirs[cpuset].attribute(autoAttribute)
	g.affinity, g.placed = string(affinity), found
	return err
}

// forgetPlacement is for a job that has been given its CPUs by number.
func (g *group) forgetPlacement() error {
	g.placed = false
	return unix.Removexattr(g.dirs[cpuset].String(), autoAttribute)
}
