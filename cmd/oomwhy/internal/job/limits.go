package job

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/collector/event"
)

// limits are a cgroup's settings. Nil or empty leaves one as it is. Weight is
// in hundredths of a CPU, and Quota in microseconds of each period.
type limits struct {
	Request *uint64 `json:"-"`
	Weight  *uint64 `json:"-"`
	// Auto asks for Cpuset to be chosen.
	Auto   bool    `json:"-"`
	Memory *uint64 `json:"memory,omitempty"`
	High   *uint64 `json:"high,omitempty"`
	Swap   *uint64 `json:"swap,omitempty"`
	Tasks  *uint64 `json:"tasks,omitempty"`
	Quota  *uint64 `json:"quota,omitempty"`
	Cpuset string  `json:"cpuset,omitempty"`
	Mems   string  `json:"mems,omitempty"`
}

// The kernel's ranges of cpu.weight and of v1's cpu.shares.
const maxWeight, maxShares = 10_000, 1 << 18

func (l limits) controllers() []string {
	needed := []string{memory}
	if l.Quota != nil {
		needed = append(needed, cpu)
	}
	if l.Auto || l.Cpuset != "" || l.Mems != "" {
		needed = append(needed, cpuset)
	}
	if l.Tasks != nil {
		needed = append(needed, pids)
	}
	return needed
}

// setting is a value for a file.
type setting struct {
	dir   dir
	file  string
	value any
}

type settings []setting

func (s *settings) number(d dir, file string, n *uint64) {
	if n != nil {
		*s = append(*s, setting{d, file, *n})
	}
}

func (s *settings) text(d dir, file, text string) {
	if text != "" {
		*s = append(*s, setting{d, file, text})
	}
}

// write sets all of the files, or puts back those that it had set.
func (s settings) write() error {
	var undo settings
	for _, next := range s {
		before := next.dir.text(next.file)
		if err := next.dir.write(next.file, next.value); err != nil {
			for _, old := range slices.Backward(undo) {
				err = errors.Join(err, old.dir.write(old.file, old.value))
			}
			return err
		}
		undo = append(undo, setting{next.dir, next.file, before + "\n"})
	}
	return nil
}

// limit applies l to the job.
func (g *group) limit(l limits) error {
	for _, controller := range l.controllers() {
		if !g.dirs[controller].mounted() {
			return fmt.Errorf("the job has no cgroup in a %s hierarchy; mount one writable before exec starts, or leave that flag out", controller)
		}
	}
	if l.Auto {
		return g.place(l)
	}
	return g.apply(l)
}

func (g *group) apply(l limits) error {
	l, err := g.fitCpuset(l)
	switch {
	case err != nil:
		return err
	case g.manager != nil:
		return g.manager.limit(g, l)
	case g.host.Unified():
		return g.limitV2(l)
	}
	return g.limitV1(l)
}

// fitCpuset keeps to what the parent has. Given CPUs that it lacks, v2 would
// say nothing and use all of the parent's.
func (g *group) fitCpuset(l limits) (limits, error) {
	parent := g.dirs[cpuset].parent()
	allowed, nodes := parent.cpuset()
	if l.Cpuset != "" {
		if l.Cpuset == g.ceiling.Cpuset && intersect(l.Cpuset, allowed) != "" {
			l.Cpuset = intersect(l.Cpuset, allowed)
		}
		if allowed != "" && !covers(allowed, l.Cpuset) {
			return l, fmt.Errorf("the job cannot have CPUs %s, since %s has only %s; choose another --cpuset or --parent", l.Cpuset, parent, allowed)
		}
	}
	if l.Mems != "" && nodes != "" {
		l.Mems = intersect(l.Mems, nodes)
		if l.Mems == "" {
			return l, fmt.Errorf("%s has none of the caller's NUMA nodes; choose another --parent", parent)
		}
	}
	return l, nil
}

func (g *group) limitV2(l limits) error {
	d := g.dirs[memory]
	if err := g.host.enable(d.parent(), l.controllers()); err != nil {
		return err
	}
	var s settings
	s.text(d, "cpuset.cpus", l.Cpuset)
	s.text(d, "cpuset.mems", l.Mems)
	if l.Weight != nil {
		s.number(d, "cpu.weight", new(min(*l.Weight, maxWeight)))
	}
	if l.Quota != nil {
		s.text(d, "cpu.max", fmt.Sprint(*l.Quota, period))
	}
	s.number(d, "pids.max", l.Tasks)
	s.number(d, "memory.low", l.Request)
	s.number(d, "memory.high", l.High)
	if d.has("memory.swap.max") {
		s.number(d, "memory.swap.max", l.Swap)
	} else if l.Swap != nil && hasSwap() {
		g.say("warning: this kernel does not account swap, so the job can swap past its limit; boot with swapaccount=1")
	}
	// Last, since it can kill, and that cannot be put back.
	s.number(d, "memory.max", l.Memory)
	return s.write()
}

func hasSwap() bool {
	var info unix.Sysinfo_t
	return unix.Sysinfo(&info) == nil && info.Totalswap > 0
}

func (g *group) limitV1(l limits) error {
	var s settings
	s.text(g.dirs[cpuset], "cpuset.cpus", l.Cpuset)
	s.text(g.dirs[cpuset], "cpuset.mems", l.Mems)
	if l.Weight != nil {
		s.number(g.dirs[cpu], "cpu.shares", new(min(*l.Weight*1024/100, maxShares)))
	}
	if l.Quota != nil {
		// v1 refuses a quota above an ancestor's, where v2 lets the lower one bind.
		for _, d := range g.dirs[cpu].parent().andAncestors() {
			l.Quota = lowest(l.Quota, d.quota())
		}
		s.number(g.dirs[cpu], "cpu.cfs_quota_us", l.Quota)
	}
	s.number(g.dirs[memory], "memory.soft_limit_in_bytes", l.Request)
	if l.Memory == nil {
		return s.write()
	}
	err := append(s, v1MemoryLimit(g.dirs[memory], *l.Memory)...).write()
	if errors.Is(err, unix.EBUSY) {
		return fmt.Errorf("the kernel cannot reclaim the job down to %s, and on cgroup v1 it does not kill to get there; nothing was changed: %w",
			event.FormatBytes(*l.Memory), err)
	}
	return err
}

// v1MemoryLimit keeps memory+swap from ever being below memory, which the kernel refuses.
func v1MemoryLimit(d dir, limit uint64) settings {
	alone, withSwap := setting{d, "memory.limit_in_bytes", limit}, setting{d, "memory.memsw.limit_in_bytes", limit}
	switch {
	case !d.has(withSwap.file):
		return settings{{d, "memory.swappiness", 0}, alone}
	case above(&limit, d.limit(withSwap.file)):
		return settings{withSwap, alone}
	}
	return settings{alone, withSwap}
}

// enable hands controllers down from the top of v2 to the children of parent.
func (h *host) enable(parent dir, controllers []string) error {
	for _, controller := range controllers {
		if !slices.Contains(strings.Fields(h.tops[memory].text("cgroup.controllers")), controller) {
			return fmt.Errorf("%s has no %s controller; enable it above that cgroup, or do without its limit", h.Dir, controller)
		}
		for _, d := range slices.Backward(parent.andAncestors()) {
			if slices.Contains(strings.Fields(d.text("cgroup.subtree_control")), controller) {
				continue
			}
			err := d.write("cgroup.subtree_control", "+"+controller)
			if errors.Is(err, unix.EBUSY) {
				return fmt.Errorf("cgroup %s holds processes, so cgroup v2 allows no limits below it; name one that holds none with --parent", d.path)
			}
			if err != nil {
				return fmt.Errorf("enable the %s controller: %w", controller, err)
			}
		}
	}
	return nil
}
