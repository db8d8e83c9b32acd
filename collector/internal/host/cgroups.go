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
	hasOwnPIDs    func() bool
	locked        lockedReads
}

func newCgroups(dir string, hierarchy *cgroupfs.Hierarchy) *cgroups {
	c := &cgroups{dir: dir, hierarchy: hierarchy}
	c.namespaceRoot = sync.OnceValue(c.findNamespaceRoot)
	c.hasOwnPIDs = sync.OnceValue(func() bool { return proc.HasOwnPIDs(dir) })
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

// eachProcess yields the processes at or below a cgroup, each with its own, until yield returns false. It may yield kernel threads too.
func (c *cgroups) eachProcess(cgroupPath string, yield func(pid int, cgroup string) bool) (err error) {
	var pids []int
	switch {
	case cgroupPath == "/" || !c.hasOwnPIDs():
		// cgroup.procs saves reading every process of the node, but gives the pids of this process's namespace.
		pids, err = proc.PIDs(c.dir)
	case c.hierarchy.Unified():
		// The list says where each process is, which saves two of its three files.
		more := true
		c.walk(cgroupPath, func(cgroup string, members []int) {
			for _, pid := range members {
				more = more && yield(pid, cgroup)
			}
		})
	default:
		// On cgroup v1 a process is listed wherever it has a thread.
		c.walk(cgroupPath, func(_ string, members []int) { pids = append(pids, members...) })
		slices.Sort(pids)
	}
	for _, pid := range slices.Compact(pids) {
		// Most of a node's pids can be kernel threads, and this is the cheapest file that tells.
		if strings.HasPrefix(proc.Read(c.dir, pid, "statm"), "0 ") {
			continue
		}
		if cgroup := c.of(pid); (cgroupPath == "/" || cgrouppath.Within(cgroup, cgroupPath)) && !yield(pid, cgroup) {
			break
		}
	}
	return err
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
