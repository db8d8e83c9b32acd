package procs

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/oomwhy/oomwhy/cgroupfs"
)

// The kernel gives its first cgroup namespace this fixed name.
const hostCgroupNamespace = "cgroup:[4026531835]"

// InHostCgroupNamespace says whether this process sees cgroup paths as the host does.
func InHostCgroupNamespace(procfs string) bool {
	namespace, err := os.Readlink(filepath.Join(procfs, "self/ns/cgroup"))
	return err != nil || namespace == hostCgroupNamespace
}

// MemoryCgroup returns the memory controller's path in the text of /proc/PID/cgroup, or "".
func MemoryCgroup(text string, unified bool) string {
	for line := range strings.Lines(text) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
		switch {
		case len(fields) != 3:
		case unified && fields[0] == "0":
			return strings.TrimSuffix(fields[2], " (deleted)")
		case !unified && slices.Contains(strings.Split(fields[1], ","), "memory"):
			return fields[2]
		}
	}
	return ""
}

// cgroups places processes in the hierarchy.
type cgroups struct {
	dir       procDir
	hierarchy *cgroupfs.Hierarchy
	// namespaceRoot is the cgroup that the paths in /proc are relative to, or "" if that is unknown.
	namespaceRoot func() string
}

func newCgroups(dir procDir, hierarchy *cgroupfs.Hierarchy) *cgroups {
	c := &cgroups{dir: dir, hierarchy: hierarchy}
	c.namespaceRoot = sync.OnceValue(c.findNamespaceRoot)
	return c
}

func (c *cgroups) known() bool { return c.namespaceRoot() != "" }

// of returns a process's cgroup, or "".
func (c *cgroups) of(pid int) string {
	return resolve(c.namespaceRoot(), MemoryCgroup(c.dir.read(pid, "cgroup"), c.hierarchy.Unified()))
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
	relative := MemoryCgroup(string(text), c.hierarchy.Unified())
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
	self, _ := os.Readlink(filepath.Join(string(c.dir), "self"))
	if cgroupPath == "/" || self != strconv.Itoa(os.Getpid()) {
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
