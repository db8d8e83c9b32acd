package cgroupfs

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Cgroup names one cgroup. It holds no descriptor.
type Cgroup struct {
	hierarchy *Hierarchy
	// Path is relative to the hierarchy's root, and starts with a slash.
	Path string
	// ID is the directory's inode number. Paths are reused; ids are not.
	ID uint64
}

// At names a cgroup whose path and id are already known.
func (h *Hierarchy) At(cgroupPath string, id uint64) Cgroup {
	if !strings.HasPrefix(cgroupPath, "/") {
		cgroupPath = "/" + cgroupPath
	}
	return Cgroup{h, path.Clean(cgroupPath), id}
}

// Lookup finds the cgroup that is now at a path. It never leaves the hierarchy.
func (h *Hierarchy) Lookup(cgroupPath string) (Cgroup, error) {
	c := h.At(cgroupPath, 0)
	inode, err := c.inode()
	if err != nil {
		return Cgroup{}, err
	}
	c.ID = inode.Ino
	return c, nil
}

// inode is that of the cgroup's directory.
func (c Cgroup) inode() (inode unix.Stat_t, err error) {
	err = c.reach("stat", "", func(dir int, name string) error { return unix.Fstatat(dir, name, &inode, 0) })
	return inode, err
}

// Removed says whether the cgroup is known to be gone, even if another has its path.
func (c Cgroup) Removed() bool {
	now, err := c.hierarchy.Lookup(c.Path)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	return now.ID != c.ID
}

// Children lists the names of the cgroups directly below.
func (c Cgroup) Children() ([]string, error) {
	// A directory has two links and one for each below it. Most have none, and some 50 files.
	if inode, err := c.inode(); err == nil && inode.Nlink == 2 {
		return nil, nil
	}
	fd, err := c.open("", unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), c.Path)
	defer file.Close()
	entries, err := file.ReadDir(-1)
	var names []string
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// HasMemoryController is false for a v2 cgroup whose parent does not hand the
// controller down. Its processes are charged to an ancestor.
func (c Cgroup) HasMemoryController() (bool, error) {
	if !c.hierarchy.Unified() {
		return true, nil
	}
	text, err := c.read("cgroup.controllers")
	return slices.Contains(strings.Fields(text), "memory"), err
}

// open opens a file of the cgroup, or with no name its directory.
func (c Cgroup) open(file string, flags int) (int, error) {
	fd := -1
	err := c.reach("open", file, func(dir int, name string) (err error) {
		fd, err = unix.Openat(dir, name, flags|unix.O_CLOEXEC, 0)
		return err
	})
	return fd, err
}

// reach makes a system call on a file of the cgroup, which it gives as a directory and a name below that.
func (c Cgroup) reach(op, file string, call func(dir int, name string) error) error {
	dir, rest := c.hierarchy.fd, "."+c.Path+"/"+file
	// A cgroup's own path can be as long as one system call takes, so its files' are longer.
	for len(rest) >= unix.PathMax {
		cut := strings.LastIndexByte(rest[:unix.PathMax], '/')
		next, err := unix.Openat(dir, rest[:max(cut, 0)], unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			return c.pathError(op, file, err)
		}
		defer unix.Close(next)
		dir, rest = next, rest[cut+1:]
	}
	if rest == "" {
		rest = "."
	}
	if err := call(dir, rest); err != nil {
		return c.pathError(op, file, err)
	}
	return nil
}

func (c Cgroup) read(file string) (string, error) {
	fd, err := c.open(file, unix.O_RDONLY)
	if err != nil {
		return "", err
	}
	defer unix.Close(fd)
	return c.readOpen(fd, file)
}

// readOpen reads from the start. The kernel gives all that fits in one call.
func (c Cgroup) readOpen(fd int, file string) (string, error) {
	var small [4096]byte
	for buffer := small[:]; ; buffer = make([]byte, 4*len(buffer)) {
		n, err := unix.Pread(fd, buffer, 0)
		if err != nil {
			return "", c.pathError("read", file, err)
		}
		if n < len(buffer) {
			return string(buffer[:n]), nil
		}
	}
}

func (c Cgroup) pathError(op, file string, err error) error {
	if errors.Is(err, unix.ENODEV) {
		// What an open file answers once its cgroup is removed.
		err = unix.ENOENT
	}
	return &fs.PathError{Op: op, Path: path.Join(c.hierarchy.Dir, c.Path, file), Err: err}
}

// parseFile reads a file and gives a parser's error the path.
func parseFile[T any](c Cgroup, file string, parse func(string) (T, error)) (value T, err error) {
	text, err := c.read(file)
	if err != nil {
		return value, err
	}
	value, err = parse(text)
	if err != nil {
		err = c.pathError("parse", file, err)
	}
	return value, err
}

// file picks a file's name by the cgroup version.
func (c Cgroup) file(v1, v2 string) string {
	if c.hierarchy.Unified() {
		return v2
	}
	return v1
}
