package job

import (
	"errors"
	"io"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/collector/source/oomlog"
)

// kernelLog is /dev/kmsg from the job's start on, or -1 where exec may not read it.
type kernelLog int

func openKernelLog() kernelLog {
	fd, err := unix.Open("/dev/kmsg", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1
	}
	if _, err := unix.Seek(fd, 0, io.SeekEnd); err != nil {
		_ = unix.Close(fd)
		return -1
	}
	return kernelLog(fd)
}

func (l kernelLog) close() {
	if l >= 0 {
		_ = unix.Close(int(l))
	}
}

// find returns the first of the OOM killer's decisions that matches, or nil.
func (l kernelLog) find(matches func(*oomlog.Decision) bool) *oomlog.Decision {
	var parser oomlog.Parser
	var latest *oomlog.Decision
	buffer := make([]byte, 8192)
	for l >= 0 {
		n, err := unix.Read(int(l), buffer)
		if errors.Is(err, unix.EPIPE) {
			parser.LostLines()
			continue
		}
		if err != nil || n == 0 {
			break
		}
		record, ok := oomlog.ParseRecord(string(buffer[:n]))
		if !ok || !record.FromKernel {
			continue
		}
		// A decision is whole once the next begins.
		if begun, _ := parser.Line(record.Text, record.Stamp); begun != nil {
			if latest != nil && matches(latest) {
				return latest
			}
			latest = begun
		}
	}
	if latest != nil && matches(latest) {
		return latest
	}
	return nil
}
