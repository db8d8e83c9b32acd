package notify

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/source"
)

// pollBatch bounds the cgroups without listeners that are read in one second.
const pollBatch = 32

var errNoDescriptors = errors.New("out of file descriptors; raise RLIMIT_NOFILE")

// cgroup is the listeners on one cgroup, and what they have lately shown.
type cgroup struct {
	cgroupfs.Cgroup
	parent          *cgroup
	removed, queued bool
	last            cgroupfs.Events

	// events is the listener on v2, and oom the one on v1.
	events *cgroupfs.EventsFile
	oom    *cgroupfs.Counter
	// heard is oom's count, which includes ancestors' OOMs. lead is the most by
	// which it has been ahead of the parent's: only an own OOM raises that.
	heard     uint64
	lead      int64
	heardFrom time.Time

	// oomAt and limitAt are when its own limit last failed a charge, and was last hit.
	oomAt, limitAt time.Time
	// nameless counts the kills reported from its counter alone, whose lines may yet come.
	nameless uint64

	pressure *pressure
}

// Track implements source.Source.
func (w *Watcher) Track(tracked source.Cgroup, fresh bool) {
	c := &cgroup{Cgroup: w.options.Hierarchy.At(tracked.Path, tracked.ID), parent: w.cgroups[tracked.ParentID]}
	w.cgroups[c.ID] = c
	now := time.Now()
	if !fresh && w.hasCounters(c) {
		c.last, _ = c.Events()
	}
	w.listen(c, now)
	// Whatever happened before the listener was there announces itself no more.
	if fresh || c.events != nil {
		w.read(c, now)
	}
}

// Forget implements source.Source.
func (w *Watcher) Forget(id uint64) {
	if c := w.cgroups[id]; c != nil {
		w.release(c)
		c.removed = true
		delete(w.cgroups, id)
		delete(w.reclaiming, c)
	}
}

// hasCounters is false for the root of cgroup v2.
func (w *Watcher) hasCounters(c *cgroup) bool {
	return c.ID != cgroupfs.RootID || !w.options.Hierarchy.Unified()
}

// listen sets up the listeners that are missing. Failing that, the cgroup is polled.
func (w *Watcher) listen(c *cgroup, now time.Time) {
	var err error
	switch {
	case !w.hasCounters(c):
	case w.options.Hierarchy.Unified():
		err = w.listenV2(c)
	default:
		err = errors.Join(w.listenForOOM(c, now), w.listenForPressure(c))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		w.pollInstead(c, err)
	}
}

func (w *Watcher) pollInstead(c *cgroup, cause error) {
	if joined, ok := cause.(interface{ Unwrap() []error }); ok {
		cause = joined.Unwrap()[0]
	}
	w.polledCause = cause
	if !c.queued {
		c.queued, w.polled = true, append(w.polled, c)
	}
}

// pollUnheard reads the next batch of polled cgroups, and replaces their listeners where it can.
func (w *Watcher) pollUnheard(now time.Time) {
	for left, budget := len(w.polled), pollBatch; left > 0 && budget > 0; left-- {
		c := w.polled[0]
		w.polled[0], w.polled, c.queued = nil, w.polled[1:], false
		if !c.removed {
			budget--
			w.listen(c, now)
			w.read(c, now)
		}
	}
}

func (w *Watcher) listenV2(c *cgroup) error {
	if c.events != nil {
		return nil
	}
	if w.descriptors < 1 {
		return errNoDescriptors
	}
	file, err := c.OpenEvents()
	if err != nil {
		return err
	}
	if err := w.epoll.add(file.FD(), unix.EPOLLPRI, c.ID); err != nil {
		return errors.Join(err, file.Close())
	}
	c.events = file
	w.descriptors--
	return nil
}

func (w *Watcher) listenForOOM(c *cgroup, now time.Time) (err error) {
	if !w.options.Kills || c.oom != nil || c.ID == cgroupfs.RootID {
		return nil
	}
	inherited := c.parentOOMs()
	if c.oom, err = w.newCounter(c.OOMCounter, unix.EPOLLIN, c.ID); err == nil {
		c.heard, c.lead, c.heardFrom = 0, -inherited, now
	}
	return err
}

// newCounter registers an eventfd, and adds it to the epoll if events is not 0.
func (w *Watcher) newCounter(open func() (*cgroupfs.Counter, error), events uint32, tag uint64) (*cgroupfs.Counter, error) {
	if w.options.Hierarchy.ReadOnly {
		return nil, fmt.Errorf("%s is read-only, and registering an eventfd is a write; mount it writable", w.options.Hierarchy.Dir)
	}
	if w.descriptors < 1 {
		return nil, errNoDescriptors
	}
	counter, err := open()
	if err == nil && events != 0 {
		if err = w.epoll.add(counter.FD(), events, tag); err != nil {
			return nil, errors.Join(err, counter.Close())
		}
	}
	if err == nil {
		w.descriptors--
	}
	return counter, err
}

func (w *Watcher) closeCounter(counter **cgroupfs.Counter) {
	if *counter != nil {
		_ = (*counter).Close()
		*counter = nil
		w.descriptors++
	}
}

func (w *Watcher) release(c *cgroup) {
	w.closeEvents(c)
	w.closeCounter(&c.oom)
	w.closePressure(c)
}

func (w *Watcher) closeEvents(c *cgroup) {
	if c.events != nil {
		_ = c.events.Close()
		c.events = nil
		w.descriptors++
	}
}
