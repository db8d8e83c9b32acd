package notify

import (
	"errors"
	"io/fs"
	"time"

	"github.com/oomwhy/oomwhy/cgroupfs"
)

// read takes in whatever the cgroup's counters have gained.
func (w *Watcher) read(c *cgroup, now time.Time) {
	if c.removed || !w.hasCounters(c) {
		return
	}
	w.readOOMCounter(c, now)
	events, err := w.readEvents(c)
	if err != nil {
		return
	}
	last := c.last
	c.last = events
	if events.Max > last.Max {
		c.limitAt = now
	}
	if events.OOM > last.OOM {
		c.oomAt = now
	}
	if w.options.Pressure && w.options.Hierarchy.Unified() {
		w.noteReclaim(c, last, events)
	}
	if w.options.Kills && events.Kills > last.Kills {
		w.credit(c, events.Kills-last.Kills, now)
	}
}

func (w *Watcher) readEvents(c *cgroup) (cgroupfs.Events, error) {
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
	w.closeEvents(c)
	switch {
	case !errors.Is(err, fs.ErrNotExist):
		w.pollInstead(c, err)
	case w.listenV2(c) != nil:
	case c.Removed():
		w.closeEvents(c)
	default:
		// The controller was turned off and on again, which makes new counters.
		c.last = cgroupfs.Events{}
		return c.events.Read()
	}
	return events, err
}

func (w *Watcher) readOOMCounter(c *cgroup, now time.Time) {
	if c.oom == nil {
		return
	}
	count, err := c.oom.Value()
	if err != nil {
		if w.closeCounter(&c.oom); !errors.Is(err, fs.ErrNotExist) {
			w.pollInstead(c, err)
		}
		return
	}
	if count == c.heard {
		return
	}
	// The parent is signalled first and read last, so its OOM never looks like this cgroup's.
	if lead := int64(count) - c.parentOOMs(); lead > c.lead {
		c.lead, c.oomAt = lead, now
	}
	c.heard = count
	w.expectKill(c, now)
}

func (c *cgroup) parentOOMs() int64 {
	if c.parent == nil || c.parent.oom == nil {
		return 0
	}
	count, _ := c.parent.oom.Value()
	return int64(count)
}
