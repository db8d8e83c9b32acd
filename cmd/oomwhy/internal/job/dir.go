package job

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/cgroupfs"
)

// dir is a cgroup's directory, in any hierarchy.
type dir string

func (d dir) child(name string) dir { return dir(path.Join(string(d), name)) }
func (d dir) parent() dir           { return dir(path.Dir(string(d))) }
func (d dir) name() string          { return path.Base(string(d)) }
func (d dir) within(top dir) bool   { return cgroupfs.Within(string(d), string(top)) }

func (d dir) has(file string) bool { return unix.Access(string(d.child(file)), unix.F_OK) == nil }

// text is a file's content, and empty if its controller is not enabled here.
func (d dir) text(file string) string {
	content, _ := os.ReadFile(string(d.child(file)))
	return strings.TrimSpace(string(content))
}

// number is nil for a file that is missing or says "unlimited" in any of its ways.
func (d dir) number(file string) *uint64 { return parseAmount(d.text(file)) }

func parseAmount(text string) *uint64 {
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil || n >= 1<<62 {
		return nil
	}
	return &n
}

// write avoids os.File, which would make the descriptor non-blocking: newer
// kernels then set memory.max without reclaiming or killing down to it.
func (d dir) write(file string, value any) error {
	name := string(d.child(file))
	fd, err := unix.Open(name, unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return &fs.PathError{Op: "open", Path: name, Err: err}
	}
	defer unix.Close(fd)
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		_, err = unix.Write(fd, fmt.Append(nil, value))
	}
	if err != nil {
		return &fs.PathError{Op: "write", Path: name, Err: err}
	}
	return nil
}

func (d dir) children() (children []dir) {
	var stat unix.Stat_t
	// A directory with two links has none below it, which saves listing its files.
	if unix.Stat(string(d), &stat) != nil || stat.Nlink == 2 {
		return nil
	}
	entries, _ := os.ReadDir(string(d))
	for _, entry := range entries {
		if entry.IsDir() {
			children = append(children, d.child(entry.Name()))
		}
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

// upTo lists d and its ancestors, ending with top.
func (d dir) upTo(top dir) []dir {
	chain := []dir{d}
	for d != top && d != d.parent() {
		d = d.parent()
		chain = append(chain, d)
	}
	return chain
}

// pids lists the cgroup's own processes. Those of another pid namespace are 0.
func (d dir) pids() (pids []int) {
	for word := range strings.FieldsSeq(d.text("cgroup.procs")) {
		if pid, err := strconv.Atoi(word); err == nil {
			pids = append(pids, pid)
		}
	}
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
		if err := unix.Rmdir(string(below)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return &fs.PathError{Op: "remove", Path: string(below), Err: err}
		}
	}
	return nil
}
