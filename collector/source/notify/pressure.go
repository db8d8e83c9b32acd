package notify

import (
	"errors"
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

// pressureMeter turns the cgroups' reclaim into windows of pressure, once a second.
// It makes no PSI trigger, because each can cost a kernel thread.
type pressureMeter struct {
	listeners *listeners
	psiErr    error
	// reclaiming holds the cgroups that have something to count.
	reclaiming map[*cgroup]struct{}
	seen       []source.Observation
}

func newPressureMeter(l *listeners, procfs string) *pressureMeter {
	m := &pressureMeter{listeners: l, reclaiming: map[*cgroup]struct{}{}}
	if l.hierarchy.Unified() {
		m.psiErr = CheckPSI(procfs)
	}
	return m
}

// poll returns the listeners that failed or were replaced and, at a tick, the windows since the last.
func (m *pressureMeter) poll(now time.Time, tick bool) (seen []source.Observation) {
	if tick {
		m.countWindows(now)
	}
	seen, m.seen = m.seen, nil
	return seen
}

func (m *pressureMeter) forget(c *cgroup) {
	m.closeEventfds(c)
	delete(m.reclaiming, c)
}

// listen registers a v1 cgroup's eventfds, if they are wanted and missing.
func (m *pressureMeter) listen(c *cgroup) error {
	if !m.listeners.watchesPressure || (c.pressure != nil && c.pressure.low != nil) {
		return nil
	}
	if c.pressure == nil {
		c.pressure = &pressure{}
	}
	p := c.pressure
	var err error
	open := func(level cgroupfs.Level, events uint32) (counter *cgroupfs.Counter) {
		if err == nil {
			counter, err = m.listeners.newCounter(func() (*cgroupfs.Counter, error) { return c.PressureCounter(level) }, events, c.ID|pressureBit)
		}
		return counter
	}
	// Low fires at every level, so it alone is watched.
	p.critical, p.medium, p.low = open(cgroupfs.Critical, 0), open(cgroupfs.Medium, 0), open(cgroupfs.Low, pressureEvents)
	if err != nil {
		m.fail(c, err)
	} else if p.failed {
		p.failed = false
		m.seen = append(m.seen, &source.Pressure{CgroupID: c.ID})
	}
	return err
}

func (m *pressureMeter) fail(c *cgroup, err error) {
	m.closeEventfds(c)
	if errors.Is(err, fs.ErrNotExist) {
		return
	}
	m.listeners.pollInstead(c, err)
	if !c.pressure.failed {
		c.pressure.failed = true
		m.seen = append(m.seen, &source.Pressure{CgroupID: c.ID, Err: err})
	}
}

func (m *pressureMeter) closeEventfds(c *cgroup) {
	if p := c.pressure; p != nil {
		m.listeners.closeCounter(&p.low)
		m.listeners.closeCounter(&p.medium)
		m.listeners.closeCounter(&p.critical)
		p.reported = event.Levels{}
	}
}

// noteReclaim opens a v2 window.
func (m *pressureMeter) noteReclaim(c *cgroup, before, after cgroupfs.Events) {
	if after.Max <= before.Max && after.High <= before.High && after.OOM <= before.OOM {
		return
	}
	if c.pressure == nil {
		c.pressure = &pressure{}
		m.stallRatio(c, time.Now())
	}
	c.pressure.hit = true
	c.pressure.oom = c.pressure.oom || after.OOM > before.OOM
	m.reclaiming[c] = struct{}{}
}

func (m *pressureMeter) countWindows(now time.Time) {
	for c := range m.reclaiming {
		var windows event.Levels
		if m.listeners.hierarchy.Unified() {
			windows = m.closeWindow(c, now)
		} else {
			windows = m.readEventfds(c)
		}
		if windows.Low > 0 {
			m.seen = append(m.seen, &source.Pressure{CgroupID: c.ID, Windows: windows})
		}
	}
}

func (m *pressureMeter) closeWindow(c *cgroup, now time.Time) event.Levels {
	p := c.pressure
	if !p.hit {
		c.pressure = nil
		delete(m.reclaiming, c)
		return event.Levels{}
	}
	stall, oom := m.stallRatio(c, now), p.oom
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
func (m *pressureMeter) stallRatio(c *cgroup, now time.Time) float64 {
	if m.psiErr != nil {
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

func (m *pressureMeter) readEventfds(c *cgroup) event.Levels {
	delete(m.reclaiming, c)
	p := c.pressure
	if p.low == nil {
		return event.Levels{}
	}
	low, lowErr := p.low.Value()
	medium, mediumErr := p.medium.Value()
	critical, criticalErr := p.critical.Value()
	if err := errors.Join(lowErr, mediumErr, criticalErr, m.listeners.epoll.rearm(p.low.FD(), pressureEvents, c.ID|pressureBit)); err != nil {
		m.fail(c, err)
		return event.Levels{}
	}
	// A window that closes between the reads waits until all of its levels are in.
	rise := event.Levels{Low: low - p.reported.Low}
	rise.Medium = min(medium-p.reported.Medium, rise.Low)
	rise.Critical = min(critical-p.reported.Critical, rise.Medium)
	p.reported = p.reported.Plus(rise)
	return rise
}
