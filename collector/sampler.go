package collector

import (
	"cmp"
	"time"

	"github.com/oomwhy/oomwhy/cgroupfs"
)

// The work of one second is bounded, whatever the number of cgroups.
const (
	// A cgroup is read every second until its usage has stood still for hotTime.
	hotTime      = 5 * time.Second
	hotPerTick   = 256
	statsPerTick = 32
	// Without a sweep, the others take turns.
	coldPerTick = 32
	// With one, all are read every second for each sweepSize of them, but at least every longestSweepPause.
	sweepSize         = 200
	longestSweepPause = 5
)

// usageState is what sampling keeps for a cgroup.
type usageState struct {
	usage uint64
	// inactiveFile and cache are from the last memory.stat. cache is what reclaim can drop.
	inactiveFile, cache          uint64
	hasUsage, hasStat, hasPeak   bool
	sampledAt, changedAt, statAt time.Duration
	// peak is read only where kills are inferred. It last rose between peakFlatAt and peakRoseAt.
	peak                               uint64
	peakReadAt, peakFlatAt, peakRoseAt time.Duration
	// recent is kept for a minute after the last change.
	recent *history
}

func (u *usageState) workingSet() uint64 { return u.usage - min(u.usage, u.inactiveFile) }

type sampler struct {
	// recent holds the cgroups that have a history.
	recent map[*node]struct{}
	// turn is the next of registry.live to be read though it has not changed.
	turn     int
	sweepErr error
}

func (c *Collector) firstSample(n *node) {
	c.readUsage(n)
	if !c.adopted {
		// Its past is unknown, so neither its peak nor its usage is a change.
		n.peakRoseAt, n.changedAt = 0, n.sampledAt
		if n.isWorkload() {
			c.readStat(n)
		}
		return
	}
	c.heat(n)
}

func (c *Collector) sample() {
	started := c.now()
	swept := c.sweep()
	if c.sources.Sweep == nil || c.sampler.sweepErr != nil {
		for range min(coldPerTick, len(c.live)) {
			c.readUsage(c.nextTurn())
		}
	} else if swept {
		// Pages move between the active and inactive lists without changing the usage.
		c.readStat(c.nextTurn())
	}
	usages, stats := hotPerTick, statsPerTick
	// A map's order is random, so each cgroup gets its turn when there are too many.
	for n := range c.sampler.recent {
		still := started - n.changedAt
		if still > historyTime {
			n.recent = nil
			delete(c.sampler.recent, n)
			continue
		}
		if still <= hotTime && n.sampledAt < started && usages > 0 {
			usages--
			c.readUsage(n)
		}
		// The kernel's statistics trail usage by up to 2 s.
		if n.listed() && n.statAt < n.changedAt+2*time.Second && stats > 0 {
			stats--
			c.readStat(n)
		}
	}
}

func (c *Collector) nextTurn() *node {
	c.sampler.turn = (c.sampler.turn + 1) % len(c.live)
	return c.live[c.sampler.turn]
}

// sweep finds the cgroups that have changed, if a sweep is due.
func (c *Collector) sweep() bool {
	pause := uint64(min(len(c.live)/sweepSize+1, longestSweepPause))
	if c.sources.Sweep == nil || c.ticks%pause != 0 {
		return false
	}
	now := c.now()
	c.sampler.sweepErr = c.sources.Sweep(func(id, usage uint64) {
		// The root's counter leaves out its own tasks.
		if n := c.byID[id]; n != nil && !n.removed() && id != cgroupfs.RootID {
			c.noteUsage(n, usage, now)
		}
	})
	return true
}

func (c *Collector) readUsage(n *node) {
	if n.removed() || n.ID == cgroupfs.RootID {
		return
	}
	if usage, err := n.Usage(); err == nil {
		c.noteUsage(n, usage, c.now())
	}
	if !c.sources.Inferring || !n.isWorkload() {
		return
	}
	if peak, err := n.Peak(); err == nil {
		now := c.now()
		if peak > n.peak {
			// A cgroup's first reading comes just after it is made.
			n.peakFlatAt, n.peakRoseAt = cmp.Or(n.peakReadAt, now), now
		}
		n.peak, n.hasPeak, n.peakReadAt = peak, true, now
	}
}

func (c *Collector) noteUsage(n *node, usage uint64, now time.Duration) {
	if n.hasUsage && usage == n.usage {
		n.sampledAt = now
		return
	}
	if n.hasUsage {
		c.heat(n)
		// Where the flat stretch ended.
		n.recent.add(sample{n.sampledAt, n.usage, n.workingSet()})
	}
	n.usage, n.hasUsage, n.sampledAt = usage, true, now
	if n.recent != nil {
		n.recent.add(sample{now, usage, n.workingSet()})
	}
	c.watchIfNearLimit(n)
}

// heat has a cgroup read every second for a while.
func (c *Collector) heat(n *node) {
	if n.changedAt = c.now(); n.recent == nil {
		n.recent = &history{}
		c.sampler.recent[n] = struct{}{}
	}
}

func (c *Collector) readStat(n *node) {
	if !n.listed() || n.ID == cgroupfs.RootID {
		return
	}
	n.statAt = c.now()
	stat, err := n.Stat()
	if err != nil || stat.InactiveFile == nil || stat.File == nil || stat.Shmem == nil {
		return
	}
	n.inactiveFile, n.cache, n.hasStat = *stat.InactiveFile, *stat.File-min(*stat.File, *stat.Shmem), true
	if n.recent != nil {
		n.recent.addStat(stat, n.statAt, n.workingSet())
	}
}
