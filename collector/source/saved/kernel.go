package saved

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/collector/source/notify"
)

// readKernel reads this boot's log. Its records need no guessing, and those that a process wrote are left out.
func (r *reader) readKernel() error {
	// Without a name, the events merely have no node.
	name, _ := os.Hostname()
	if name == "(none)" {
		name = ""
	}
	running, suspended := clock(unix.CLOCK_MONOTONIC), clock(unix.CLOCK_BOOTTIME)-clock(unix.CLOCK_MONOTONIC)
	booted := time.Now().Add(-running)
	err := notify.ReadKernelLog(func(text string, stamp time.Duration, lost bool) bool {
		if lost {
			r.hosts.named(name).parser.LostLines()
			return true
		}
		m := message{text: text, whole: true, tagged: true, host: name, uptime: stamp, hasUptime: true}
		// The log's clock stands still during a suspend, and nothing says when that was.
		if suspended < time.Second {
			m.time = booted.Add(stamp).UTC().Round(time.Millisecond)
		}
		r.summary.Lines++
		r.summary.Reach = max(r.summary.Reach, running-stamp)
		r.hosts.read(m)
		return r.queue.err == nil
	})
	if errors.Is(err, os.ErrPermission) && os.Geteuid() != 0 {
		return errors.New("only root may read this boot's kernel log: use sudo")
	}
	return err
}

func clock(id int32) time.Duration {
	var now unix.Timespec
	// It cannot fail for the clocks that every kernel has.
	_ = unix.ClockGettime(id, &now)
	return time.Duration(now.Nano())
}
