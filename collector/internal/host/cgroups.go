package host

import (
	"context"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/internal/cgrouppath"
	"github.com/oomwhy/oomwhy/internal/proc"
)

// cgroups places processes in the hierarchy.
type cgroups struct {
	dir       string
	hierarchy *cgroupfs.Hierarchy
	// namespaceRoot is the cgroup that the paths in /proc are relative to, or "" if that is unknown.
	namespaceRoot func() string
	locked        lockedReads
}

func newCgroups(dir string, hierarchy *cgroupfs.Hierarchy) *cgroups {
	c := &cgroups{dir: dir, hierarchy: hierarchy}
	c.namespaceRoot = sync.OnceValue(c.findNamespaceRoot)
	return c
}

func (c *cgroups) known() bool { return c.namespaceRoot() != "" }

// of returns a process's cgroup, or "".
func (c *cgroups) of(pid int) string {
	claimed := proc.CgroupOf(c.dir, pid, c.hierarchy.Unified(), c.isExiting)
	// Docker on cgroup v1 gives a container no cgroup namespace, and mounts a part of the tree instead.
	if top := c.hierarchy.MountRoot; len(top) > 1 && !cgrouppath.Within(top, "/..") {
		if !cgrouppath.Within(claimed, top) {
			return ""
		}
		return path.Join("/", strings.TrimPrefix(claimed, top))
	}
	return resolve(c.namespaceRoot(), claimed)
}

// isExiting keeps a scan from waiting for a process's lock. One that holds it is in exec, and so is not exiting.
func (c *cgroups) isExiting(procfs string, pid int) bool {
	var exiting bool
	done := c.locked.start(pid, func() { exiting = proc.IsExiting(procfs, pid) })
	return done != nil && wait(context.Background(), readPatience, done) && exiting
}

// resolve turns a path such as /../b, as seen from root, into the hierarchy's. It is "" for one outside the mount.
func resolve(root, relative string) string {
	joined := path.Join("."+root, relative)
	if root == "" || relative == "" || joined == ".." || strings.HasPrefix(joined, "../") {
		return ""
	}
	return path.Join("/", joined)
}

// findNamespaceRoot compares where this process is in the hierarchy with where /proc says it is.
func (c *cgroups) findNamespaceRoot() (root string) {
	if proc.InHostCgroupNamespace(c.dir) {
		return "/"
	}
	relative := cgrouppath.OfMemory(proc.Read(c.dir, proc.Self, "cgroup"), c.hierarchy.Unified())
	c.walk("/", func(cgroupPath string, pids []int) {
		above, ok := strings.CutSuffix(cgroupPath, strings.TrimSuffix(relative, "/"))
		if ok && relative != "" && slices.Contains(pids, os.Getpid()) {
			root = path.Join("/", above)
		}
	})
	return root
}

// candidates lists at least the processes at or below a cgroup.
func (c *cgroups) candidates(cgroupPath string) (all []int, err error) {
	// cgroup.procs saves reading every process of the node, but gives the pids of this process's namespace.
	if cgroupPath == "/" || !proc.HasOwnPIDs(c.dir) {
		return proc.PIDs(c.dir)
	}
	c.walk(cgroupPath, func(_ string, pids []int) { all = append(all, pids...) })
	// On cgroup v1 a process is listed wherever it has a thread.
	slices.Sort(all)
	return slices.Compact(all), nil
}

// walk passes over a cgroup that cannot be read, which has usually been removed.
func (c *cgroups) walk(cgroupPath string, each func(cgroupPath string, pids []int)) {
	cgroup := c.hierarchy.At(cgroupPath, 0)
	pids, _ := cgroup.Processes()
	each(cgroupPath, pids)
	children, _ := cgroup.Children()
	for _, name := range children {
		c.walk(path.Join(cgroupPath, name), each)
	}
}
