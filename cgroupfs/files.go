package cgroupfs

import (
	"errors"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Open opens a mount of any controller, such as cpu or cpuset on cgroup v1. Its
// cgroups have memory's files only if the memory controller is mounted there too.
func (m Mount) Open() (*Hierarchy, error) {
	fd, err := unix.Open(m.Dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: m.Dir, Err: err}
	}
	h := &Hierarchy{Dir: m.Dir, Layout: V1, fd: fd}
	if m.Version == 2 {
		h.Layout = V2
	}
	var fsStat unix.Statfs_t
	var stat unix.Stat_t
	if err := errors.Join(unix.Fstatfs(fd, &fsStat), unix.Fstat(fd, &stat)); err != nil {
		h.Close()
		return nil, &os.PathError{Op: "stat", Path: m.Dir, Err: err}
	}
	h.ReadOnly, h.rootID, h.Partial = fsStat.Flags&unix.ST_RDONLY != 0, stat.Ino, stat.Ino != RootID
	return h, nil
}

// ReadFile reads the whole of one of the cgroup's files, without the space around
// it. It is for the files that have no method of their own.
func (c Cgroup) ReadFile(file string) (string, error) {
	fd, err := c.open(file, unix.O_RDONLY)
	if err != nil {
		return "", err
	}
	defer unix.Close(fd)
	var text strings.Builder
	var buffer [4096]byte
	// A file that lists things gives a page of them at a time, so a short read is not its end.
	for {
		n, err := unix.Read(fd, buffer[:])
		if err != nil {
			return "", c.pathError("read", file, err)
		}
		if n == 0 {
			return strings.TrimSpace(text.String()), nil
		}
		text.Write(buffer[:n])
	}
}

// WriteFile sets one of the cgroup's files, in one blocking write. Given a
// non-blocking descriptor, as an os.File would be, newer kernels set memory.max
// without reclaiming or killing down to it.
func (c Cgroup) WriteFile(file, value string) error {
	fd, err := c.open(file, unix.O_WRONLY)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	for {
		_, err := unix.Write(fd, []byte(value))
		if err == nil {
			return nil
		}
		if !errors.Is(err, unix.EINTR) {
			return c.pathError("write", file, err)
		}
	}
}

// Processes lists the pids in the cgroup itself, as this process's namespace sees them. A process
// of another pid namespace may be listed as 0.
func (c Cgroup) Processes() (pids []int, err error) {
	text, err := c.ReadFile("cgroup.procs")
	for word := range strings.FieldsSeq(text) {
		pid, err := strconv.Atoi(word)
		if err != nil {
			return nil, c.pathError("parse", "cgroup.procs", err)
		}
		pids = append(pids, pid)
	}
	return pids, err
}

// ParseLimit reads a limit of any controller. It is nil for each of the kernel's
// ways to say that there is none.
func ParseLimit(text string) (*uint64, error) {
	if strings.TrimSpace(text) == "-1" {
		return nil, nil
	}
	return parseLimit(text)
}
