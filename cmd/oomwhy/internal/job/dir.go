package job

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/internal/cgrouppath"
)

// dir is a place for a cgroup in any hierarchy, whether or not one is there yet.
// The zero dir stands for a hierarchy that is not mounted. Its readers take a
// file that is missing as unset, since that controller is not enabled here.
type dir struct {
	hierarchy *cgroupfs.Hierarchy
	// path starts with a slash. In the memory hierarchy it is what events call the cgroup.
	path string
}

func (d dir) String() string          { return path.Join(d.hierarchy.Dir, d.path) }
func (d dir) cgroup() cgroupfs.Cgroup { return d.hierarchy.At(d.path, 0) }
func (d dir) mounted() bool           { return d.hierarchy != nil }
func (d dir) child(name string) dir   { return dir{d.hierarchy, path.Join(d.path, name)} }
func (d dir) parent() dir             { return dir{d.hierarchy, path.Dir(d.path)} }
func (d dir) name() string            { return path.Base(d.path) }
func (d dir) within(top dir) bool     { return cgrouppath.Within(d.path, top.path) }

func (d dir) has(file string) bool { return unix.Access(d.child(file).String(), unix.F_OK) == nil }

func (d dir) text(file string) string {
	text, _ := d.cgroup().ReadFile(file)
	return text
}

func (d dir) limit(file string) *uint64 { return orUnset(cgroupfs.ParseLimit(d.text(file))) }

func orUnset(n *uint64, _ error) *uint64 { return n }

func (d dir) write(file string, value any) error {
	return d.cgroup().WriteFile(file, fmt.Sprint(value))
}

// quota is the cgroup's CPU quota, scaled to our period.
func (d dir) quota() *uint64 {
	if !d.mounted() {
		return nil
	}
	quota, its, _ := d.cgroup().CPUQuota()
	if quota == nil || its == 0 {
		return nil
	}
	return new(max(*quota*period/its, minCPUs*period))
}

// cpuset is the CPUs and NUMA nodes that a cgroup here may use, or empty if unknown.
func (d dir) cpuset() (cpus, nodes string) {
	for _, above := range d.andAncestors() {
		if cpus, nodes, err := above.cgroup().Cpuset(); err == nil {
			return cpus, nodes
		}
	}
	return "", ""
}

func (d dir) children() (children []dir) {
	names, _ := d.cgroup().Children()
	for _, name := range names {
		children = append(children, d.child(name))
	}
	return children
}

// subtree lists d and all below it, parents first.
func (d dir) subtree() []dir {
	all := []dir{d}
	for _, child := range d.children() {
		all = append(all, child.subtree()...)
	}
	return all
}

// andAncestors lists d and all above it, ending with the top of the mount.
func (d dir) andAncestors() []dir {
	if !d.mounted() {
		return nil
	}
	chain := []dir{d}
	for d != d.parent() {
		d = d.parent()
		chain = append(chain, d)
	}
	return chain
}

// pids lists the cgroup's own processes. Those of another pid namespace are 0.
func (d dir) pids() []int {
	pids, _ := d.cgroup().Processes()
	return pids
}

// allPIDs lists the visible processes in d and below it, d's own first.
func (d dir) allPIDs() (pids []int) {
	for _, below := range d.subtree() {
		pids = append(pids, below.pids()...)
	}
	return slices.DeleteFunc(pids, func(pid int) bool { return pid <= 0 })
}

// removeAll removes d and the cgroups below it, which must hold no process.
func (d dir) removeAll() error {
	for _, below := range slices.Backward(d.subtree()) {
		if err := unix.Rmdir(below.String()); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return &fs.PathError{Op: "remove", Path: below.String(), Err: err}
		}
	}
	return nil
}
