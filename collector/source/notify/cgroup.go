package notify

import (
	"errors"
	"io/fs"
	"time"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/cgroupfs"
)

// cgroup is the listeners on one cgroup, and their counts at the last reading.
type cgroup struct {
	cgroupfs.Cgroup
	listeners      *listeners
	parent         *cgroup
	closed, queued bool
	last           cgroupfs.Events

	// events is the listener on v2, and oom the one on v1.
	events *cgroupfs.EventsFile
	oom    *oomListener

	pressure *pressure
}

// oomListener is a v1 cgroup's eventfd, and what it has counted since it was made.
type oomListener struct {
	counter *cgroupfs.Counter
	// count includes the OOMs of ancestors, and ownCount does not.
	count, ownCount uint64
	own             cgroupfs.OwnOOMs
	since           time.Time
}

// hasCounters is false for the root of cgroup v2.
func (c *cgroup) hasCounters() bool {
	return c.ID != cgroupfs.RootID || !c.listeners.hierarchy.Unified()
}

// listen sets up the listeners that are missing. Failing that, the cgroup is polled.
func (c *cgroup) listen(now time.Time) {
	var err error
	switch {
	case !c.hasCounters():
	case c.listeners.hierarchy.Unified():
		err = c.openEvents()
	default:
		err = errors.Join(c.listenForOOM(now), c.listeners.pressure.listen(c))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		c.listeners.pollInstead(c, err)
	}
}

func (c *cgroup) openEvents() error {
	if c.events != nil {
		return nil
	}
	if c.listeners.descriptors < 1 {
		return errNoDescriptors
	}
	file, err := c.OpenEvents()
	if err != nil {
		return err
	}
	if err := c.listeners.epoll.add(file.FD(), unix.EPOLLPRI, c.ID); err != nil {
		return errors.Join(err, file.Close())
	}
	c.events = file
	c.listeners.descriptors--
	return nil
}

func (c *cgroup) listenForOOM(now time.Time) error {
	if !c.listeners.watchesKills || c.oom != nil || c.ID == cgroupfs.RootID {
		return nil
	}
	own := cgroupfs.OwnOOMs{ParentStart: c.parentOOMs()}
	counter, err := c.listeners.newCounter(c.OOMCounter, unix.EPOLLIN, c.ID)
	if err == nil {
		c.oom = &oomListener{counter: counter, own: own, since: now}
	}
	return err
}

// parentOOMs reads the parent's own eventfd, which saves a descriptor for each cgroup.
func (c *cgroup) parentOOMs() uint64 {
	if c.parent == nil || c.parent.oom == nil {
		return 0
	}
	count, _ := c.parent.oom.counter.Value()
	return count
}

// KillsGroup is for the matcher.
func (c *cgroup) KillsGroup() bool {
	whole, _ := c.Cgroup.KillsGroup()
	return whole
}

// Read is for the matcher. On v2 it also tells the pressure meter of any reclaim.
func (c *cgroup) Read() (reading Reading) {
	unified := c.listeners.hierarchy.Unified()
	if !unified {
		reading.Signalled, reading.OOM = c.readOOMCounter()
		reading.OOMsUncounted = c.oom == nil
		if c.oom != nil {
			reading.OOMsCountedSince = c.oom.since
		}
	}
	if c.closed || !c.hasCounters() {
		reading.Failed = true
		return reading
	}
	events, err := c.readEvents()
	if err != nil {
		reading.Failed = true
		return reading
	}
	last := c.last
	c.last = events
	reading.LimitHit = events.Max > last.Max
	reading.OOM = reading.OOM || events.OOM > last.OOM
	reading.Kills = events.Kills - min(events.Kills, last.Kills)
	if unified && c.listeners.watchesPressure {
		c.listeners.pressure.noteReclaim(c, last, events)
	}
	return reading
}

func (c *cgroup) readEvents() (cgroupfs.Events, error) {
	if c.events == nil {
		events, err := c.Events()
		if err == nil && events != c.last && c.Removed() {
			// These are the counters of a newcomer at the same path.
			err = fs.ErrNotExist
		}
		return events, err
	}
	events, err := c.events.Read()
	if err == nil {
		return events, nil
	}
	c.closeEvents()
	switch {
	case !errors.Is(err, fs.ErrNotExist):
		c.listeners.pollInstead(c, err)
	case c.openEvents() != nil:
	case c.Removed():
		c.closeEvents()
	default:
		// The controller was turned off and on again, which makes new counters.
		c.last = cgroupfs.Events{}
		return c.events.Read()
	}
	return events, err
}

// readOOMCounter says whether the eventfd has fired, and whether that was for the cgroup's own limit.
func (c *cgroup) readOOMCounter() (fired, own bool) {
	if c.oom == nil {
		return false, false
	}
	count, err := c.oom.counter.Value()
	if err != nil {
		c.closeOOMListener()
		if !errors.Is(err, fs.ErrNotExist) {
			c.listeners.pollInstead(c, err)
		}
		return false, false
	}
	if count == c.oom.count {
		return false, false
	}
	before := c.oom.ownCount
	c.oom.count, c.oom.ownCount = count, c.oom.own.Update(count, c.parentOOMs())
	return true, c.oom.ownCount > before
}

func (c *cgroup) close() {
	c.closed = true
	c.closeEvents()
	c.closeOOMListener()
	c.listeners.pressure.forget(c)
}

func (c *cgroup) closeOOMListener() {
	if c.oom != nil {
		c.listeners.closeCounter(&c.oom.counter)
		c.oom = nil
	}
}

func (c *cgroup) closeEvents() {
	if c.events != nil {
		_ = c.events.Close()
		c.events = nil
		c.listeners.descriptors++
	}
}
