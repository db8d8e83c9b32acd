package job

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/internal/proc"
)

// group is a job's cgroup, in every hierarchy that it has one.
type group struct {
	host    *host
	name    string
	say     func(string)
	dirs    places
	ceiling limits
	// home is the memory cgroup that exec was started in. resize does not know it.
	home dir
	// affinity is the CPUs that exec's caller could run on, or empty if unknown.
	affinity string
	// placed says that the job's CPUs were chosen for it, before this resize.
	placed bool
	// manager is set where the cgroup is a systemd scope.
	manager *manager
	undo    []func() error
}

func (g *group) onClose(undo func() error) { g.undo = append(g.undo, undo) }

// close kills what is left of the job and removes all that create made.
func (g *group) close() (err error) {
	for _, undo := range slices.Backward(g.undo) {
		err = errors.Join(err, undo())
	}
	g.undo = nil
	return err
}

// create makes the job's cgroups and limits them. Call close even if it fails.
func (g *group) create(parent string, resources Resources) (err error) {
	defer func() { err = withFix(err) }()
	caller, err := g.host.caller()
	if err != nil {
		return err
	}
	g.home, g.affinity = caller[memory], proc.ReadStatus("/proc", proc.Self).Field("Cpus_allowed_list")
	parents, err := g.choose(parent, caller)
	if err != nil {
		return err
	}
	g.ceiling, err = g.host.ceiling(caller, parents)
	if err != nil {
		return err
	}
	l, lowered, err := resources.limits().under(g.ceiling)
	if err != nil {
		return err
	}
	if g.manager != nil {
		err = g.manager.startScope(g, parents[memory])
	} else {
		err = g.makeDirs(parents, l.controllers())
	}
	if err != nil {
		return err
	}
	if len(lowered) > 0 {
		g.say("the job is held to " + strings.Join(lowered, " and ") + ", as its caller is")
	}
	return errors.Join(g.dirs[memory].saveCeiling(g.ceiling), g.limit(l))
}

// choose finds the cgroups that the job goes below.
func (g *group) choose(parent string, caller places) (places, error) {
	h, home := g.host, caller[memory]
	if parent != "" {
		return h.below(parent, caller)
	}
	if !h.Unified() {
		return caller, nil
	}
	alone := home.holdsOnlySelf()
	if m, slice := h.findManager(home); m != nil && (!alone || !home.delegated()) {
		g.manager = m
		return everywhere(slice), nil
	}
	switch {
	case home == h.tops[memory] && !h.Partial:
		return caller, nil
	case alone:
		return caller, g.stepAside(home)
	}
	return nil, fmt.Errorf("cgroup %s holds other processes or cgroups, so cgroup v2 allows no limits below it, and there is no systemd to give this user a scope; "+
		"name a cgroup that holds no process with --parent, or make exec the only process in its cgroup", home.path)
}

// below resolves --parent. In a v1 hierarchy that has no such cgroup, the job
// stays below its caller.
func (h *host) below(parent string, caller places) (places, error) {
	named, err := h.named(parent)
	if err != nil {
		return nil, err
	}
	parents := places{}
	for controller, home := range caller {
		parents[controller] = home
		if d := h.tops[controller].child(named.path); d.has("cgroup.procs") {
			parents[controller] = d
		}
	}
	return parents, nil
}

// makeDirs joins v1 hierarchies that are not needed yet, where it can, so that
// resize finds them.
func (g *group) makeDirs(parents places, needed []string) error {
	if g.host.Unified() {
		if err := g.host.enable(parents[memory], needed); err != nil {
			return err
		}
	}
	g.dirs = places{}
	for _, parent := range parents.distinct() {
		d := parent.child(namePrefix + g.name)
		err := g.makeDir(d)
		for controller, its := range parents {
			switch {
			case its != parent:
			case err == nil:
				g.dirs[controller] = d
			case slices.Contains(needed, controller) || errors.Is(err, errTaken):
				return err
			}
		}
	}
	return nil
}

func (g *group) makeDir(d dir) error {
	lock, err := d.claim()
	if err != nil {
		return err
	}
	g.onClose(func() error { return errors.Join(d.destroy(teardown), lock.Close()) })
	if g.host.Unified() {
		return d.write("memory.oom.group", 1)
	}
	if d.has("memory.oom_control") {
		// Both are inherited: a disabled killer, and a limit that binds no descendant.
		err = d.write("memory.oom_control", 0)
		if d.text("memory.use_hierarchy") == "0" {
			err = errors.Join(err, d.write("memory.use_hierarchy", 1))
		}
	}
	if d.has("cpuset.cpus") {
		// A new v1 cpuset is empty, and takes no process.
		cpus, nodes := d.parent().cpuset()
		err = errors.Join(err, d.write("cpuset.cpus", cpus), d.write("cpuset.mems", nodes))
	}
	return err
}

// admit moves a process in.
func (g *group) admit(pid int) error {
	for _, d := range g.dirs.distinct() {
		if err := d.write("cgroup.procs", pid); err != nil {
			return withFix(fmt.Errorf("move the command into its cgroup: %w", err))
		}
	}
	return nil
}

// endJob kills the job's processes at once. A scope's wait for close, since its
// keeper would die with them before the counters are read.
func (g *group) endJob() {
	if g.manager == nil {
		g.dirs[memory].kill()
	}
}

func withFix(err error) error {
	switch {
	case errors.Is(err, unix.EROFS):
		return fmt.Errorf("%w; mount the cgroup file system writable", err)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w; run as root, or inside a cgroup that is delegated to this user", err)
	}
	return err
}
