// Package cgroupfs finds the memory controller's hierarchy on cgroup v1, hybrid
// and v2 hosts, reads its files as typed values, and follows its changes.
//
// Sizes are bytes. A value that is not set, or that this kernel does not keep,
// is nil. Errors carry the path, and match fs.ErrNotExist when the cgroup is gone.
package cgroupfs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// Layout is how a host mounts its cgroups.
type Layout string

// The layouts. On a hybrid host the memory controller is on v1.
const (
	V1     Layout = "v1"
	Hybrid Layout = "hybrid"
	V2     Layout = "v2"
)

// RootID is the id of a hierarchy's true root.
const RootID = 1

// Hierarchy is the open mount of the memory controller.
type Hierarchy struct {
	Dir      string
	Layout   Layout
	ReadOnly bool
	// Partial means that only a subtree is mounted, as in a private cgroup
	// namespace. Paths are then relative to that subtree.
	Partial bool
	// Container means that the subtree is the whole tree of a node that is a container, as in kind or LXC.
	Container bool
	// MountRoot is the top of a partial mount, as Mount.Root has it.
	MountRoot string

	fd     int
	rootID uint64
	// sumsKills says that the top's memory.events counts the kills in all cgroups below it.
	sumsKills bool
}

// Find opens the memory hierarchy that procfs's mountinfo names. Of several
// mounts it prefers one of the whole tree, then one of a node's tree, then a writable one.
func Find(procfs string) (*Hierarchy, error) {
	mounts, err := ReadMounts(procfs)
	if err != nil {
		return nil, err
	}
	var best *Hierarchy
	for _, mount := range mounts {
		if mount.Version == 1 && !slices.Contains(mount.Options, "memory") {
			continue
		}
		h, err := openMount(mount.Dir, mounts, procfs)
		if err != nil {
			continue
		}
		if best == nil || h.rank() > best.rank() {
			best, h = h, best
		}
		if h != nil {
			h.Close()
		}
	}
	if best == nil {
		return nil, errors.New("no cgroup mount has the memory controller; mount one (mount -t cgroup2 none /sys/fs/cgroup), boot without cgroup_disable=memory, or name the host's mount")
	}
	return best, nil
}

// Open opens the memory hierarchy at dir, or at dir/memory as on v1 hosts. With
// no dir it is Find.
func Open(dir, procfs string) (*Hierarchy, error) {
	if dir == "" {
		return Find(procfs)
	}
	// Without mountinfo a hybrid host reads as v1, which changes nothing that is read.
	mounts, _ := ReadMounts(procfs)
	h, err := openMount(dir, mounts, procfs)
	if err == nil {
		return h, nil
	}
	if h, below := openMount(filepath.Join(dir, "memory"), mounts, procfs); below == nil {
		return h, nil
	}
	return nil, fmt.Errorf("%w; name the host's cgroup mount, usually /sys/fs/cgroup", err)
}

func openMount(dir string, mounts []Mount, procfs string) (*Hierarchy, error) {
	fd, err := unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: dir, Err: err}
	}
	h := &Hierarchy{Dir: dir, Layout: V1, fd: fd}
	var fsStat unix.Statfs_t
	var stat unix.Stat_t
	err = errors.Join(unix.Fstatfs(fd, &fsStat), unix.Fstat(fd, &stat))
	h.ReadOnly, h.rootID, h.Partial = fsStat.Flags&unix.ST_RDONLY != 0, stat.Ino, stat.Ino != RootID
	switch {
	case err != nil:
	case fsStat.Type == unix.CGROUP2_SUPER_MAGIC:
		h.Layout = V2
	case fsStat.Type != unix.CGROUP_SUPER_MAGIC:
		err = fmt.Errorf("%s is not a cgroup mount", dir)
	case slices.ContainsFunc(mounts, func(m Mount) bool { return m.Version == 2 }):
		h.Layout = Hybrid
	}
	if err == nil && !h.hasMemoryController() {
		err = fmt.Errorf("%s has no memory controller", dir)
	}
	if err != nil {
		h.Close()
		return nil, err
	}
	h.findContainer(mounts, procfs)
	return h, nil
}

func (h *Hierarchy) hasMemoryController() bool {
	if !h.Unified() {
		_, err := h.Root().Usage()
		return err == nil
	}
	has, _ := h.Root().HasMemoryController()
	return has
}

func (h *Hierarchy) rank() (rank int) {
	if !h.Partial {
		rank += 4
	}
	if h.Container {
		rank += 2
	}
	if !h.ReadOnly {
		rank++
	}
	return rank
}

// Unified says whether the memory controller is on cgroup v2.
func (h *Hierarchy) Unified() bool { return h.Layout == V2 }

// Root returns the top of the mount.
func (h *Hierarchy) Root() Cgroup { return Cgroup{h, "/", h.rootID} }

// Close releases the mount. Its cgroups cannot be read afterwards.
func (h *Hierarchy) Close() { _ = unix.Close(h.fd) }
