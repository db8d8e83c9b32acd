package workload

import (
	"cmp"
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/internal/proc"
)

// open opens a file of one type, unix.S_IFREG or unix.S_IFDIR, and returns its
// size. Symlinks resolve as they would on the host.
func (r rootfs) open(path string, fileType uint32) (*os.File, int64, error) {
	handle, err := r.resolve(path)
	if err != nil {
		return nil, 0, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer unix.Close(handle)
	file, err := proc.Reopen(handle, fileType)
	if err != nil {
		return nil, 0, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	info, err := file.Stat()
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, info.Size(), nil
}

func (r rootfs) resolve(path string) (int, error) {
	const flags = unix.O_PATH | unix.O_CLOEXEC
	if cmp.Or(r, "/") == "/" {
		return unix.Open(path, flags, 0)
	}
	root, err := unix.Open(string(r), flags|unix.O_DIRECTORY, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(root)
	how := unix.OpenHow{Flags: flags, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS}
	for tries := 1; ; tries++ {
		// EAGAIN means that a mount or a rename raced with a "..".
		if handle, err := unix.Openat2(root, path, &how); !errors.Is(err, unix.EAGAIN) || tries == 8 {
			return handle, err
		}
	}
}
