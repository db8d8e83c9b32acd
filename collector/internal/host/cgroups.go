package host

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/internal/proc"
)

// The kernel gives its first cgroup namespace this fixed name.
const hostCgroupNamespace = "cgroup:[4026531835]"

// InHostCgroupNamespace says whether this process sees cgroup paths as the host does.
func InHostCgroupNamespace(procfs string) bool {
	namespace, err := os.Readlink(filepath.Join(procfs, "self/ns/cgroup"))
	return err != nil || namespace == hostCgroupNamespace
}

// NamespacesUp says how far the pid namespace of a mount of proc is above this process's.
func NamespacesUp(procfs string) int { return max(countOwnPIDs(procfs)-1, 0) }

// HasOwnPIDs says that a mount of proc is of this process's pid namespace, as the pids in cgroup.procs are.
func HasOwnPIDs(procfs string) bool { return countOwnPIDs(procfs) == 1 }

// countOwnPIDs counts the namespaces from the mount's down to this process's. It is 0 if the mount does not show this process.
func countOwnPIDs(procfs string) int {
	count, _ := proc.OwnStatus(procfs).Namespaces()
	return count
}

// CgroupOf returns a process's memory cgroup as /proc gives it, or "" if that is unknown.
// On cgroup v1 an exiting task claims to be in the root, so isExiting is asked about that claim.
func CgroupOf(procfs string, pid int, unified bool, isExiting func(procfs string, pid int) bool) string {
	claimed := cgroupfs.MemoryCgroup(procDir(procfs).read(pid, "cgroup"), unified)
	// The flag is never cleared, so it is read last.
	if claimed == "/" && !unified && isExiting(procfs, pid) {
		return ""
	}
	return claimed
}

// cgroups places processes in the hierarchy.
type cgroups struct {
	dir       procDir
	hierarchy *cgroupfs.Hierarchy
	// namespaceRoot is the cgroup that the paths in /proc are relative to, or "" if that is unknown.
	namespaceRoot func() string
	locked        lockedReads
}

func newCgroups(dir procDir, hierarchy *cgroupfs.Hierarchy) *cgroups {
	c := &cgroups{dir: dir, hierarchy: hierarchy}
	c.namespaceRoot = sync.OnceValue(c.findNamespaceRoot)
	return c
}

func (c *cgroups) known() bool { return c.namespaceRoot() != "" }

// of returns a process's cgroup, or "".
func (c *cgroups) of(pid int) string {
	claimed := CgroupOf(string(c.dir), pid, c.hierarchy.Unified(), c.isExiting)
	// Docker on cgroup v1 gives a container no cgroup namespace, and mounts a part of the tree instead.
	if top := c.hierarchy.MountRoot; len(top) > 1 && !cgroupfs.Within(top, "/..") {
		if !cgroupfs.Within(claimed, top) {
			return ""
		}
		return path.Join("/", strings.TrimPrefix(claimed, top))
	}
	return resolve(c.namespaceRoot(), claimed)
}

// isExiting keeps a scan from waiting for a process's lock. One that holds it is in exec, and so is not exiting.
func (c *cgroups) isExiting(procfs string, pid int) bool {
	var exiting bool
	done := c.locked.start(pid, func() { exiting = IsExiting(procfs, pid) })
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
	if InHostCgroupNamespace(string(c.dir)) {
		return "/"
	}
	text, _ := os.ReadFile(filepath.Join(string(c.dir), "self/cgroup"))
	relative := cgroupfs.MemoryCgroup(string(text), c.hierarchy.Unified())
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
	if cgroupPath == "/" || !HasOwnPIDs(string(c.dir)) {
		return c.dir.pids()
	}
	c.walk(cgroupPath, func(_ string, pids []int) { all = append(all, pids...) })
	// On cgroup v1 a process is listed wherever it has a thread.
	slices.Sort(all)
	return slices.Compact(all), nil
}

// walk passes over a cgroup that cannot be read, which has usually been removed.
func (c *cgroups) walk(cgroupPath string, each func(cgroupPath string, pids []int)) {
	cgroup := c.hierarchy.At(cgroupPath, 0)
	pids, _ := cgroup.AllProcesses()
	each(cgroupPath, pids)
	children, _ := cgroup.Children()
	for _, name := range children {
		c.walk(path.Join(cgroupPath, name), each)
	}
}
