package cgroupfs

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"

	"golang.org/x/sys/unix"
)

// Level is a degree of memory pressure on cgroup v1.
type Level string

// The levels. A counter also counts the levels above its own.
const (
	Low      Level = "low"
	Medium   Level = "medium"
	Critical Level = "critical"
)

// Counter counts a cgroup v1 notification through an eventfd. It is not safe
// for concurrent use.
type Counter struct {
	cgroup Cgroup
	fd     int
	total  uint64
	err    error
}

// PressureCounter counts windows of reclaim at or above a level that the
// cgroup's own limit caused. Like any listener, it keeps those windows from the
// listeners that other programs registered on ancestors in the default mode.
func (c Cgroup) PressureCounter(level Level) (*Counter, error) {
	return c.listen("memory.pressure_level", " "+string(level)+",local")
}

// OOMCounter counts the times that the cgroup, or an ancestor, ran out of
// memory. It rises before any kill, and never for the host.
func (c Cgroup) OOMCounter() (*Counter, error) { return c.listen("memory.oom_control", "") }

func (c Cgroup) listen(file, arguments string) (*Counter, error) {
	control, err := c.open("cgroup.event_control", unix.O_WRONLY)
	if err != nil {
		return nil, err
	}
	defer unix.Close(control)
	// The kernel keeps what it needs of this file, so only the eventfd stays open.
	watched, err := c.open(file, unix.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer unix.Close(watched)
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		return nil, c.pathError("eventfd", file, err)
	}
	if _, err := unix.Write(control, fmt.Appendf(nil, "%d %d%s", fd, watched, arguments)); err != nil {
		if errors.Is(err, unix.EOPNOTSUPP) {
			err = fmt.Errorf("%w: a real-time kernel (PREEMPT_RT) has no eventfds on cgroup v1; use eBPF or cgroup v2", err)
		}
		return nil, errors.Join(c.pathError("listen", file, err), unix.Close(fd))
	}
	return &Counter{cgroup: c, fd: fd}, nil
}

// FD is a descriptor that polls as readable when Value has risen.
func (c *Counter) FD() int { return c.fd }

// Value returns the count so far, without blocking. Once it has failed it
// returns that error for ever: make a new counter. The removal of the cgroup is
// such a failure, and matches fs.ErrNotExist.
func (c *Counter) Value() (uint64, error) {
	if c.err != nil {
		return 0, c.err
	}
	var value [8]byte
	switch _, err := unix.Read(c.fd, value[:]); {
	case errors.Is(err, unix.EAGAIN):
	case err != nil:
		c.err = c.cgroup.pathError("read eventfd of", "", err)
	case c.cgroup.Removed():
		// The kernel signals once more after the directory is gone, so look after reading.
		c.err = c.cgroup.pathError("listen to", "", unix.ENOENT)
	default:
		c.total += binary.NativeEndian.Uint64(value[:])
	}
	if c.err != nil {
		return 0, c.err
	}
	return c.total, nil
}

// Close ends the registration and releases the eventfd. Closing again does nothing.
func (c *Counter) Close() error {
	if c.fd < 0 {
		return nil
	}
	fd := c.fd
	c.fd, c.err = -1, fs.ErrClosed
	return unix.Close(fd)
}
