package notify

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
)

// On cgroup v2 a window is a second in which the cgroup hit memory.max or
// memory.high, and its level comes from the share of it that tasks stalled.
const (
	mediumStall   = 0.10
	criticalStall = 0.60
)

// A busy eventfd wakes the loop once, and is armed again when it is read, a second later.
const pressureEvents = unix.EPOLLIN | unix.EPOLLONESHOT

// pressure is one cgroup's state: counters on v1, the rest on v2.
type pressure struct {
	low, medium, critical *cgroupfs.Counter
	reported              event.Levels
	failed                bool

	stalled   time.Duration
	stalledAt time.Time
	hit, oom  bool
}

// CheckPSI reports why stall times cannot be read, with the fix.
func CheckPSI(procfs string) error {
	if _, err := os.ReadFile(filepath.Join(procfs, "pressure/memory")); err != nil {
		return errors.New("PSI is off; boot with psi=1 on a kernel built with CONFIG_PSI=y")
	}
	return nil
}

func (w *Watcher) listenForPressure(c *cgroup) error {
	if !w.options.Pressure || (c.pressure != nil && c.pressure.low != nil) {
		return nil
	}
	if c.pressure == nil {
		c.pressure = &pressure{}
	}
	p := c.pressure
	var err error
	open := func(level cgroupfs.Level, events uint32) (counter *cgroupfs.Counter) {
		if err == nil {
			counter, err = w.newCounter(func() (*cgroupfs.Counter, error) { return c.PressureCounter(level) }, events, c.ID|pressureBit)
		}
		return counter
	}
	// Low fires at every level, so it alone is watched.
	p.critical, p.medium, p.low = open(cgroupfs.Critical, 0), open(cgroupfs.Medium, 0), open(cgroupfs.Low, pressureEvents)
	if err != nil {
		w.failPressure(c, err)
	} else if p.failed {
		p.failed = false
		w.seen = append(w.seen, &source.Pressure{CgroupID: c.ID})
	}
	return err
}

func (w *Watcher) failPressure(c *cgroup, err error) {
	if w.closePressure(c); errors.Is(err, fs.ErrNotExist) {
		return
	}
	w.pollInstead(c, err)
	if !c.pressure.failed {
		c.pressure.failed = true
		w.seen = append(w.seen, &source.Pressure{CgroupID: c.ID, Err: err})
	}
}

func (w *Watcher) closePressure(c *cgroup) {
	if p := c.pressure; p != nil {
		w.closeCounter(&p.low)
		w.closeCounter(&p.medium)
		w.closeCounter(&p.critical)
		p.reported = event.Levels{}
	}
}

// noteReclaim opens a v2 window.
func (w *Watcher) noteReclaim(c *cgroup, before, after cgroupfs.Events) {
	if after.Max <= before.Max && after.High <= before.High && after.OOM <= before.OOM {
		return
	}
	if c.pressure == nil {
		c.pressure = &pressure{}
		w.stallRatio(c, time.Now())
	}
	c.pressure.hit = true
	c.pressure.oom = c.pressure.oom || after.OOM > before.OOM
	w.reclaiming[c] = struct{}{}
}

func (w *Watcher) countPressure(now time.Time) {
	for c := range w.reclaiming {
		var windows event.Levels
		if w.options.Hierarchy.Unified() {
			windows = w.closeWindow(c, now)
		} else {
			windows = w.readEventfds(c)
		}
		if windows.Low > 0 {
			w.seen = append(w.seen, &source.Pressure{CgroupID: c.ID, Windows: windows})
		}
	}
}

func (w *Watcher) closeWindow(c *cgroup, now time.Time) event.Levels {
	p := c.pressure
	if !p.hit {
		c.pressure = nil
		delete(w.reclaiming, c)
		return event.Levels{}
	}
	stall, oom := w.stallRatio(c, now), p.oom
	p.hit, p.oom = false, false
	return windowAt(stall, oom)
}

func windowAt(stall float64, oom bool) event.Levels {
	switch {
	case oom || stall >= criticalStall:
		return event.Levels{Low: 1, Medium: 1, Critical: 1}
	case stall >= mediumStall:
		return event.Levels{Low: 1, Medium: 1}
	}
	return event.Levels{Low: 1}
}

// stallRatio is the share stalled since the last call. The first window of a
// run can be a few milliseconds long, and is judged as if it were a second.
func (w *Watcher) stallRatio(c *cgroup, now time.Time) float64 {
	if w.psiErr != nil {
		return 0
	}
	p := c.pressure
	stalled, err := c.Stalled()
	if err != nil {
		return 0
	}
	ratio := (stalled - p.stalled).Seconds() / max(now.Sub(p.stalledAt), time.Second).Seconds()
	p.stalled, p.stalledAt = stalled, now
	return ratio
}

func (w *Watcher) readEventfds(c *cgroup) event.Levels {
	delete(w.reclaiming, c)
	p := c.pressure
	if p.low == nil {
		return event.Levels{}
	}
	low, lowErr := p.low.Value()
	medium, mediumErr := p.medium.Value()
	critical, criticalErr := p.critical.Value()
	if err := errors.Join(lowErr, mediumErr, criticalErr, w.epoll.rearm(p.low.FD(), pressureEvents, c.ID|pressureBit)); err != nil {
		w.failPressure(c, err)
		return event.Levels{}
	}
	// A window that closes between the reads waits until all of its levels are in.
	rise := event.Levels{Low: low - p.reported.Low}
	rise.Medium = min(medium-p.reported.Medium, rise.Low)
	rise.Critical = min(critical-p.reported.Critical, rise.Medium)
	p.reported = p.reported.Plus(rise)
	return rise
}

func (w *Watcher) addPressureStatus(status *source.Status) {
	signal := event.SourceStatus{Signal: event.SignalPressure, Source: event.SourceFallback, Up: true, Detail: "psi", Cause: source.OneLine(w.options.PressureCause)}
	status.PressureSource = event.FromPSI
	switch {
	case !w.options.Hierarchy.Unified():
		signal.Detail, status.PressureSource = "eventfd", event.FromEventfd
		if w.options.Hierarchy.ReadOnly {
			signal.Up, signal.Cause = false, source.OneLine(errors.Join(w.polledCause, w.options.PressureCause))
		}
	case w.psiErr != nil:
		signal.Detail = "memory.events"
		status.Warnings = append(status.Warnings, fmt.Sprintf("pressure above low is counted only at an OOM: %v", w.psiErr))
	}
	status.Signals = append(status.Signals, signal)
}
