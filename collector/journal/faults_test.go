package journal

import (
	"io/fs"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
)

func isSegment(file *os.File) bool { return strings.HasSuffix(file.Name(), ".jsonl") }

func everyFile(*os.File) bool { return true }

// gated makes writes to segments hang until gate is closed.
func gated(gate <-chan struct{}) func(*os.File, []byte, int64) (int, error) {
	return func(file *os.File, data []byte, offset int64) (int, error) {
		if isSegment(file) {
			<-gate
		}
		return file.WriteAt(data, offset)
	}
}

// faults is a disk on which writes and flushes of the chosen files fail until
// it is mended. A failed write to anything but the one-sector state leaves most
// of its data behind, as a full disk's does.
type faults struct {
	fails  func(*os.File) bool
	mended atomic.Bool
}

func newFaults(fails func(*os.File) bool) *faults { return &faults{fails: fails} }

func (f *faults) disk() disk {
	d := realDisk()
	d.writeAt = func(file *os.File, data []byte, offset int64) (int, error) {
		if f.mended.Load() || !f.fails(file) {
			return file.WriteAt(data, offset)
		}
		if strings.HasSuffix(file.Name(), stateName) {
			return 0, syscall.ENOSPC
		}
		n, _ := file.WriteAt(data[:len(data)*3/4], offset)
		return n, syscall.ENOSPC
	}
	d.sync = func(file *os.File) error {
		if f.mended.Load() || !f.fails(file) {
			return nil
		}
		return syscall.EIO
	}
	return d
}

// readOnlyDisk cannot even make the directory.
func (f *faults) readOnlyDisk() disk {
	d := f.disk()
	d.mkdir = func(path string, mode fs.FileMode) error {
		if f.mended.Load() {
			return os.MkdirAll(path, mode)
		}
		return syscall.EROFS
	}
	return d
}
