package cgroupfs

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/oomwhy/oomwhy/internal/cgrouppath"
)

// findContainer decides whether a partial mount is the whole tree of a node. Such a tree holds the
// node's init and has cgroups below its top. A daemon's own container has none below, and a part of
// the host's tree does not hold the host's init.
func (h *Hierarchy) findContainer(mounts []Mount, procfs string) {
	mount, found := mountAt(mounts, h.Dir)
	if !h.Partial || !found {
		return
	}
	text, _ := os.ReadFile(filepath.Join(procfs, "1/cgroup"))
	children, _ := h.Root().Children()
	h.MountRoot = mount.Root
	h.Container = len(children) > 0 && holds(mount.Root, cgrouppath.OfMemory(string(text), h.Unified()))
	h.sumsKills = h.Unified() && !slices.Contains(mount.Options, "memory_localevents")
}

// mountAt finds the mount whose top is dir. A later mount hides an earlier one.
func mountAt(mounts []Mount, dir string) (Mount, bool) {
	absolute, absErr := filepath.Abs(dir)
	resolved, err := filepath.EvalSymlinks(absolute)
	for _, mount := range slices.Backward(mounts) {
		if absErr == nil && err == nil && mount.Dir == resolved {
			return mount, true
		}
	}
	return Mount{}, false
}

// holds is Within for paths that are relative to a cgroup namespace, and so may begin with "/..".
func holds(ancestor, cgroupPath string) bool {
	ancestorUps, ancestorRest := cutUps(ancestor)
	ups, rest := cutUps(cgroupPath)
	switch {
	case cgroupPath == "":
		return false
	case ancestorRest == "/":
		return ups <= ancestorUps
	}
	return ups == ancestorUps && cgrouppath.Within(rest, ancestorRest)
}

// cutUps counts the ".." at the start of a path, and returns what follows them.
func cutUps(cgroupPath string) (ups int, rest string) {
	for cgrouppath.Within(cgroupPath, "/..") {
		ups, cgroupPath = ups+1, strings.TrimPrefix(cgroupPath, "/..")
	}
	return ups, "/" + strings.TrimPrefix(cgroupPath, "/")
}

// NodeEvents is ReadHostEvents, but where the node is a container, Kills counts only
// the node's. CheckKillCount says when that cannot be done, and Kills is then the host's.
func (h *Hierarchy) NodeEvents(procfs string) (HostEvents, error) {
	events, err := ReadHostEvents(procfs)
	if err != nil || !h.Container || !h.sumsKills {
		return events, err
	}
	// This file keeps the counts of the cgroups that have been removed.
	sums, err := parseFile(h.Root(), "memory.events", parseEvents)
	events.Kills = sums.Kills
	return events, err
}

// CheckKillCount reports that the kernel keeps no count of this node's kills alone.
func (h *Hierarchy) CheckKillCount() error {
	if h.Container && !h.sumsKills {
		return errors.New("the node is a container, and the kernel counts its kills together with the rest of the host's; use a host with cgroup v2, mounted without memory_localevents")
	}
	return nil
}
