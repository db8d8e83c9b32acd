package job

import (
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/oomwhy/oomwhy/cgroupfs"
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

func (p places) distinct() []dir { return slices.Compact(slices.Sorted(maps.Values(p))) }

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
	h := &host{hierarchy, mounts, everywhere(dir(hierarchy.Dir))}
	if !h.Unified() {
		h.tops = v1Tops(hierarchy.Dir, mounts)
	}
	return h, nil
}

// v1Tops leaves out pids and the rest: there the job stays where its caller is.
func v1Tops(memoryDir string, mounts []cgroupfs.Mount) places {
	tops := places{memory: dir(memoryDir)}
	for _, mount := range mounts {
		for _, controller := range []string{cpu, cpuacct, cpuset} {
			if mount.Version == 1 && slices.Contains(mount.Options, controller) && (tops[controller] == "" || mount.Dir == memoryDir) {
				tops[controller] = dir(mount.Dir)
			}
		}
	}
	return tops
}

// path names a directory of the memory hierarchy as events do.
func (h *host) path(d dir) string {
	return path.Clean("/" + strings.TrimPrefix(string(d), h.Dir))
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
		if d, ok := h.locate(top, memberOf(string(membership), listed)); ok {
			found[controller] = d
		}
	}
	if found[memory] == "" {
		return nil, fmt.Errorf("this process's cgroup is not under %s, so its limits cannot be kept; mount the whole hierarchy there", h.Dir)
	}
	return found, nil
}

// locate checks its answer, and searches where names do not lead to it: a mount
// made outside a cgroup namespace has a root such as "/../..".
func (h *host) locate(top dir, member string) (dir, bool) {
	holdsSelf := func(d dir) bool { return slices.Contains(d.pids(), os.Getpid()) }
	for _, mount := range h.mounts {
		if d := top.child(strings.TrimPrefix(member, mount.Root)); dir(mount.Dir) == top && d.within(top) && holdsSelf(d) {
			return d, true
		}
	}
	all := top.subtree()
	if i := slices.IndexFunc(all, holdsSelf); i >= 0 {
		return all[i], true
	}
	return "", false
}

// memberOf reads /proc/self/cgroup, where v2's controller list is empty.
func memberOf(membership, controller string) string {
	for line := range strings.Lines(membership) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
		if len(fields) == 3 && slices.Contains(strings.Split(fields[1], ","), controller) {
			return fields[2]
		}
	}
	return ""
}

// named finds the --parent cgroup, given by its path or its directory.
func (h *host) named(parent string) (dir, error) {
	d := h.tops[memory].child(path.Clean("/" + parent))
	if full := dir(path.Clean(parent)); full.within(h.tops[memory]) {
		d = full
	}
	if !d.has("cgroup.procs") {
		return "", fmt.Errorf("there is no cgroup %s; make it with mkdir, or name another with --parent", d)
	}
	return d, nil
}

// effective reads the "cpus" or "mems" that a cgroup of the cpuset hierarchy may use.
func (h *host) effective(d dir, what string) string {
	file := "cpuset.effective_" + what
	if h.Unified() {
		file = "cpuset." + what + ".effective"
	}
	for _, above := range d.upTo(h.tops[cpuset]) {
		if above.has(file) {
			return above.text(file)
		}
	}
	return ""
}

// quota reads a cgroup's CPU quota, scaled to our period.
func (h *host) quota(d dir) *uint64 {
	granted, per := d.text("cpu.cfs_quota_us"), d.text("cpu.cfs_period_us")
	if h.Unified() {
		granted, per, _ = strings.Cut(d.text("cpu.max"), " ")
	}
	quota, its := parseAmount(granted), parseAmount(per)
	if quota == nil || its == nil || *its == 0 {
		return nil
	}
	return new(max(*quota*period / *its, minCPUs*period))
}
