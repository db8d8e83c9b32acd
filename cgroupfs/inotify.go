package cgroupfs

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// A write that sets a limit ends in a close. The kernel's own changes to
// memory.events, up to 100 a second, are IN_MODIFY and stay out of it.
const watchMask = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_CLOSE_WRITE | unix.IN_ONLYDIR

type inotify struct {
	fd     int
	file   *os.File
	buffer []byte
}

func newInotify() (*inotify, error) {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("no inotify instance (%w); raise fs.inotify.max_user_instances", err)
	}
	return &inotify{fd, os.NewFile(uintptr(fd), "inotify"), make([]byte, 16<<10)}, nil
}

func (i *inotify) watch(c Cgroup) (int32, error) {
	dir := c.hierarchy.Dir + c.Path
	if len(dir) >= unix.PathMax {
		fd, err := c.open("", unix.O_PATH)
		if err != nil {
			return 0, err
		}
		defer unix.Close(fd)
		dir = "/proc/self/fd/" + strconv.Itoa(fd)
	}
	watch, err := unix.InotifyAddWatch(i.fd, dir, watchMask)
	if errors.Is(err, unix.ENOSPC) {
		return 0, errors.New("out of inotify watches; raise fs.inotify.max_user_watches")
	}
	if err != nil {
		return 0, c.pathError("watch", "", err)
	}
	return int32(watch), nil
}

// unwatch is needed: on kernfs a watch outlives its directory.
func (i *inotify) unwatch(watch int32) { _, _ = unix.InotifyRmWatch(i.fd, uint32(watch)) }

// read yields one bufferful of events, and returns false if there were none.
func (i *inotify) read(yield func(watch int32, mask uint32, name string)) bool {
	n, err := unix.Read(i.fd, i.buffer)
	if err != nil {
		return false
	}
	for rest := i.buffer[:n]; len(rest) >= unix.SizeofInotifyEvent; {
		end := unix.SizeofInotifyEvent + int(binary.NativeEndian.Uint32(rest[12:]))
		yield(int32(binary.NativeEndian.Uint32(rest)), binary.NativeEndian.Uint32(rest[4:]), unix.ByteSliceToString(rest[unix.SizeofInotifyEvent:end]))
		rest = rest[end:]
	}
	return true
}
