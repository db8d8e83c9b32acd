package collector

import (
	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/episode"
)

const (
	// watchesPerTick bounds the reads for cgroups that sit at their limit in peace.
	watchesPerTick = 128
	// maxCloseLooks bounds the cgroups whose costlier files are read. Past it, they take turns.
	maxCloseLooks = 256
	// overHighBytes is more than the kernel's per-CPU batches explain.
	overHighBytes = 1 << 20
	// calmTicks without a hit end the closer look at a cgroup.
	calmTicks = 5
)

// watch is a cgroup near a limit of its own. Its event counters are read every
// second, and the costlier files only while those move.
type watch struct {
	domain    *node
	last      cgroupfs.Events
	idleTicks int
	// due says that it is reclaiming, and must not wait its turn.
	due bool
	// ownKills is the part of Collector.placedKills whose victims were in the domain.
	ownKills uint64

	tracker *episode.Tracker
	// lookedTicks is the tracker's age.
	lookedTicks int
	ooms        *cgroupfs.Counter // on v1, which keeps no count of them
	// subject is the workload that the present episode is reported for.
	subject *node
}

func (n *node) nearLimit() bool {
	near := func(limit *uint64) bool { return limit != nil && n.hasUsage && n.usage >= *limit/10*9 }
	return near(n.limit) || near(n.high)
}

// Some kernels close no vmpressure window for a throttled or stuck cgroup, so usage is a cue too.
func (c *Collector) watchIfNearLimit(n *node) {
	if n.nearLimit() {
		c.watch(n)
	}
}

func (c *Collector) watch(n *node) {
	if c.sources.Pressure != nil && c.watches[n] == nil && !n.removed() && (n.limit != nil || n.high != nil) {
		c.watches[n] = &watch{domain: n}
	}
}

func (c *Collector) unwatch(w *watch) {
	if w != nil {
		c.relax(w)
		delete(c.watches, w.domain)
	}
}

// relax ends the closer look, and with it any episode.
func (c *Collector) relax(w *watch) {
	if w.tracker != nil {
		c.announce(w, w.tracker.End())
		c.closeLooks--
	}
	if w.ooms != nil {
		_ = w.ooms.Close()
	}
	w.tracker, w.ooms, w.lookedTicks = nil, nil, 0
}

func (c *Collector) followEpisodes() {
	if len(c.watches) == 0 {
		return
	}
	host, _ := cgroupfs.ReadHostEvents(c.options.Procfs)
	due, others, crowded := maxCloseLooks, watchesPerTick, c.closeLooks == maxCloseLooks
	for _, w := range c.watches {
		switch {
		case w.tracker != nil:
			if w.lookedTicks++; crowded && w.lookedTicks > calmTicks && w.tracker.Calm() {
				c.relax(w)
				continue
			}
		case w.due && due > 0:
			due--
		case others > 0:
			others--
		default:
			continue
		}
		w.due = false
		// Kills that are not known to be elsewhere may be this domain's.
		c.follow(w, host.Kills-min(host.Kills, c.placedKills-w.ownKills))
	}
}

// countKill notes where a kill was, so that it hides no stuck cgroup elsewhere.
func (c *Collector) countKill(victim *node, visits uint64) {
	if victim != nil {
		c.placedKills += visits
	}
	for n := victim; n != nil; n = n.parent {
		if w := c.watches[n]; w != nil {
			w.ownKills += visits
		}
	}
}

func (c *Collector) follow(w *watch, hostKills uint64) {
	events, err := w.domain.Events()
	if err != nil {
		return
	}
	// The first reading counts as a move if there was ever a hit, so that no second is lost.
	if w.idleTicks++; events != w.last || events.Waiting {
		w.idleTicks = 0
	}
	w.last = events
	if w.idleTicks > calmTicks && (w.tracker == nil || w.tracker.Calm()) {
		if c.relax(w); !w.domain.nearLimit() {
			c.unwatch(w)
		}
		return
	}
	if w.tracker == nil {
		if w.idleTicks > 0 {
			return
		}
		if c.closeLooks == maxCloseLooks {
			c.deferredLooks++
			return
		}
		w.tracker, c.closeLooks = &episode.Tracker{}, c.closeLooks+1
		if !c.options.Hierarchy.Unified() {
			// Without it, on a read-only mount, only a disabled killer shows as stuck.
			w.ooms, _ = w.domain.OOMCounter()
		}
	}
	c.announce(w, w.tracker.Observe(c.readingOf(w, hostKills)))
}

func (c *Collector) readingOf(w *watch, hostKills uint64) episode.Reading {
	n := w.domain
	c.readUsage(n)
	reading := episode.Reading{
		At: c.now(), HighHits: w.last.High, LimitHits: w.last.Max, OOMs: w.last.OOM, Kills: hostKills,
		OverHigh: n.high != nil && n.usage > *n.high+overHighBytes, Blocked: w.last.KillerDisabled && w.last.Waiting,
	}
	if w.ooms != nil {
		reading.OOMs, _ = w.ooms.Value()
	}
	if stalled, err := n.Stalled(); err == nil {
		reading.Stalled = &stalled
	}
	if stat, err := n.Stat(); err == nil {
		reading.Refaults, reading.Reclaimed, reading.MajorFaults = stat.Refaults, stat.Reclaimed, stat.MajorFaults
	}
	return reading
}
