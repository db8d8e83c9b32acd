package job

import (
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/mem"
)

const (
	// interval paces the readings: nothing announces usage, or a host's OOM on v1.
	interval = 100 * time.Millisecond
	// alert is the pace just after a limit ran out, while its kill is to come.
	alert = 2 * time.Millisecond
	// longestHold is how long exec puts off a reading that it may have no memory for.
	longestHold = time.Second
)

// monitor follows a running job.
type monitor struct {
	group    *group
	counters *counters
	readings *readings
	reserve  *reserve
	// exposed says that the job can fill exec's memory, and that exec is then the OOM killer's next choice.
	exposed bool
	// room is nil unless exec is exposed.
	room *room
	// These are for the diagnosis.
	usage     usageRecord
	processes processTable
	victims   []event.Victim
	log       kernelLog
}

func newMonitor(g *group) (*monitor, error) {
	c, err := openCounters(g.host, g.dirs[memory])
	if err != nil {
		return nil, withFix(err)
	}
	first, err := c.read()
	if err != nil {
		c.close()
		return nil, err
	}
	return &monitor{group: g, counters: c, readings: newReadings(first), log: openKernelLog()}, nil
}

func (w *monitor) close() {
	w.counters.close()
	w.log.close()
	w.room.close()
}

// watch returns at an OOM kill, or once ended is readable.
func (w *monitor) watch(ended *os.File) {
	fds := []unix.PollFd{{Fd: int32(ended.Fd()), Events: unix.POLLIN}, w.counters.alarm()}
	for !w.readings.killed && fds[0].Revents == 0 {
		pause := interval
		for _, at := range w.readings.ranOutAt {
			if time.Since(at) < time.Second {
				pause = alert
			}
		}
		// After EINTR this is only an early reading.
		_, _ = unix.Poll(fds, int(pause.Milliseconds()))
		if w.exposed {
			w.keepStill(fds)
		}
		if fds[0].Revents != 0 {
			w.reserve.releaseHalf()
		}
		if r, err := w.counters.read(); err == nil {
			w.readings.add(r)
			if w.readings.killed {
				w.reserve.releaseHalf()
			}
			// What is left once the command has ended says nothing of its peak.
			if fds[0].Revents == 0 || w.readings.killed {
				w.sample(r)
			}
		} else {
			// The alarm of a cgroup that someone removed never stops.
			fds = fds[:1]
		}
	}
}

// keepStill puts off a reading while the job fills the last of the memory, and while a victim exits.
// A reading takes memory, a victim may free none, and the kernel would then kill exec as well.
func (w *monitor) keepStill(fds []unix.PollFd) {
	if w.room.runningOut() {
		awaitAny(fds, longestHold)
	}
	if len(fds) > 1 && fds[1].Revents != 0 {
		awaitAny(fds[:1], interval)
	}
}

// awaitAny polls until a file is ready or the time is up. The victim's SIGCHLD must not cut that short.
func awaitAny(fds []unix.PollFd, longest time.Duration) {
	ready := func(fd unix.PollFd) bool { return fd.Revents != 0 }
	for deadline := time.Now().Add(longest); !slices.ContainsFunc(fds, ready) && time.Now().Before(deadline); {
		_, _ = unix.Poll(fds, int(max(time.Until(deadline).Milliseconds(), 1)))
	}
}

// sample reads what the memory is made of. That costs more than the counters do, so it keeps the slower pace.
func (w *monitor) sample(r reading) {
	switch {
	case w.readings.killed:
		w.victims = w.processes.likelyVictim(mem.OrZero(w.readings.usage))
	case r.usage != nil && r.at.Sub(w.usage.latest.Time) >= interval/2:
		if stat, err := w.counters.levels[0].FullStat(); err == nil {
			w.usage.add(r.at, *r.usage, stat)
		}
		w.processes.scan(w.group.dirs[memory])
	}
}
