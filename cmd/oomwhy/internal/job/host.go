package job

import (
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/internal/cgrouppath"
)

// The controllers that a job can be limited or measured by.
const (
	memory  = "memory"
	cpu     = "cpu"
	cpuacct = "cpuacct"
	cpuset  = "cpuset"
	pids    = "pids"
)

// places has a directory for each controller. On v2 they are all the same one.
type places map[string]dir

func (p places) distinct() []dir {
	byDirectory := func(a, b dir) int { return strings.Compare(a.String(), b.String()) }
	return slices.Compact(slices.SortedFunc(maps.Values(p), byDirectory))
}

func everywhere(d dir) places { return places{memory: d, cpu: d, cpuset: d, pids: d} }

// host is the cgroup mounts of this process.
type host struct {
	*cgroupfs.Hierarchy
	mounts []cgroupfs.Mount
	tops   places
}

func openHost() (*host, error) {
	mounts, err := cgroupfs.ReadMounts("/proc")
	if err != nil {
		return nil, fmt.Errorf("find the cgroup mounts: %w", err)
	}
	hierarchy, err := cgroupfs.Find("/proc")
	if err != nil {
		return nil, err
	}
	top := dir{hierarchy, "/"}
	h := &host{hierarchy, mounts, everywhere(top)}
	if !h.Unified() {
		h.tops = v1Tops(top, mounts)
	}
	return h, nil
}

func (h *host) close() {
	for _, top := range h.tops.distinct() {
		top.hierarchy.Close()
	}
}

// v1Tops leaves out pids and the rest: there the job stays where its caller is.
func v1Tops(memoryTop dir, mounts []cgroupfs.Mount) places {
	chosen := map[string]cgroupfs.Mount{}
	for _, mount := range mounts {
		for _, controller := range []string{cpu, cpuacct, cpuset} {
			_, found := chosen[controller]
			if mount.Version == 1 && slices.Contains(mount.Options, controller) && (!found || mount.Dir == memoryTop.String()) {
				chosen[controller] = mount
			}
		}
	}
	// Controllers that are mounted together share one top.
	tops, opened := places{memory: memoryTop}, map[string]dir{memoryTop.String(): memoryTop}
	for controller, mount := range chosen {
		if !opened[mount.Dir].mounted() {
			hierarchy, err := mount.Open()
			if err != nil {
				continue
			}
			opened[mount.Dir] = dir{hierarchy, "/"}
		}
		tops[controller] = opened[mount.Dir]
	}
	return tops
}

// caller finds this process's cgroups.
func (h *host) caller() (places, error) {
	membership, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	found := places{}
	for controller, top := range h.tops {
		listed := controller
		if h.Unified() {
			listed = ""
		}
		if d, ok := h.locate(top, cgrouppath.Of(string(membership), listed)); ok {
			found[controller] = d
		}
	}
	if !found[memory].mounted() {
		return nil, fmt.Errorf("this process's cgroup is not under %s, so its limits cannot be kept; mount the whole hierarchy there", h.Dir)
	}
	return found, nil
}

// locate checks its answer, and searches where names do not lead to it: a mount
// made outside a cgroup namespace has a root such as "/../..".
func (h *host) locate(top dir, member string) (dir, bool) {
	holdsSelf := func(d dir) bool { return slices.Contains(d.pids(), os.Getpid()) }
	for _, mount := range h.mounts {
		d := top.child(strings.TrimPrefix(member, mount.Root))
		if mount.Dir == top.String() && holdsSelf(d) {
			return d, true
		}
	}
	all := top.subtree()
	if i := slices.IndexFunc(all, holdsSelf); i >= 0 {
		return all[i], true
	}
	return dir{}, false
}

// named finds the --parent cgroup, given by its path or its directory.
func (h *host) named(parent string) (dir, error) {
	if full := path.Clean(parent); cgrouppath.Within(full, h.Dir) {
		parent = strings.TrimPrefix(full, h.Dir)
	}
	d := h.tops[memory].child(parent)
	if !d.has("cgroup.procs") {
		return dir{}, fmt.Errorf("there is no cgroup %s; make it with mkdir, or name another with --parent", d)
	}
	return d, nil
}
