package notify

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// epoll holds every descriptor of the fallback. Go's poller watches only the
// epoll itself, so a cgroup costs no goroutine.
type epoll struct {
	fd     int
	file   *os.File
	events []unix.EpollEvent
}

func newEpoll() (*epoll, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err == nil {
		err = unix.SetNonblock(fd, true)
	}
	if err != nil {
		return nil, fmt.Errorf("make an epoll: %w", err)
	}
	return &epoll{fd, os.NewFile(uintptr(fd), "epoll"), make([]unix.EpollEvent, 256)}, nil
}

// add watches a descriptor until it is closed, for edges only: the file of a
// removed cgroup stays ready for ever.
func (e *epoll) add(fd int, events uint32, tag uint64) error {
	return e.control(unix.EPOLL_CTL_ADD, fd, events, tag)
}

// rearm is for a descriptor that was added with EPOLLONESHOT.
func (e *epoll) rearm(fd int, events uint32, tag uint64) error {
	return e.control(unix.EPOLL_CTL_MOD, fd, events, tag)
}

func (e *epoll) control(operation, fd int, events uint32, tag uint64) error {
	err := unix.EpollCtl(e.fd, operation, fd, &unix.EpollEvent{Events: events | unix.EPOLLET, Fd: int32(tag), Pad: int32(tag >> 32)})
	if err != nil {
		return fmt.Errorf("add to epoll: %w", err)
	}
	return nil
}

// ready yields the tags of a batch of descriptors, and returns true if there may be more.
func (e *epoll) ready(yield func(tag uint64)) bool {
	n, err := unix.EpollWait(e.fd, e.events, 0)
	for _, event := range e.events[:max(n, 0)] {
		yield(uint64(uint32(event.Fd)) | uint64(uint32(event.Pad))<<32)
	}
	return err != nil || n == len(e.events)
}
