package notify

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/internal/proc"
)

// kernelLog gives the matcher the lines that are logged from now on.
type kernelLog struct {
	*proc.KernelLog
	// overruns counts the times that the kernel overwrote unread records.
	overruns uint64
}

// CheckKernelLog reports why the kernel log cannot be read, with the fix.
func CheckKernelLog() error {
	log, err := proc.OpenKernelLog()
	if err == nil {
		log.Close()
	}
	return err
}

func openKernelLog() (*kernelLog, error) {
	log, err := proc.OpenKernelLog()
	if err != nil {
		return nil, err
	}
	return &kernelLog{KernelLog: log}, nil
}

// lines yields every line that is waiting, with its age.
func (l *kernelLog) lines(yield func(LogLine) bool) {
	var now unix.Timespec
	// It cannot fail for this clock, which is the nearest to the log's.
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)
	l.Lines(func(line proc.KernelLine) bool {
		if line.Lost {
			l.overruns++
			return yield(LogLine{Lost: true})
		}
		return yield(LogLine{Text: line.Text, Stamp: line.Stamp, Age: time.Duration(now.Nano()) - line.Stamp})
	})
}

// ReadKernelLog yields the kernel's own lines that its log still holds, oldest first, each with
// its time since the boot. A line that a process wrote is left out. lost stands in place of
// lines that were overwritten during the read.
func ReadKernelLog(yield func(text string, stamp time.Duration, lost bool) bool) error {
	log, err := proc.OpenKernelLog()
	if err != nil {
		return err
	}
	defer log.Close()
	if err := log.Rewind(); err != nil {
		return err
	}
	log.Lines(func(line proc.KernelLine) bool { return yield(line.Text, line.Stamp, line.Lost) })
	return nil
}
