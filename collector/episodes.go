package collector

import (
	"time"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/episode"
	"github.com/oomwhy/oomwhy/collector/event"
)

const (
	// watchesPerTick bounds the reads for cgroups that sit at their limit in peace.
	watchesPerTick = 128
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
	ooms    *cgroupfs.Counter // on v1, which keeps no count of them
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
	}
	if w.ooms != nil {
		_ = w.ooms.Close()
	}
	w.tracker, w.ooms = nil, nil
}

func (c *Collector) followEpisodes() {
	if len(c.watches) == 0 {
		return
	}
	host, _ := cgroupfs.ReadHostEvents(c.options.Procfs)
	budget := watchesPerTick
	for _, w := range c.watches {
		if w.tracker != nil || w.due || budget > 0 {
			budget, w.due = budget-1, false
			// Kills that are not known to be elsewhere may be this domain's.
			c.follow(w, host.Kills-min(host.Kills, c.placedKills-w.ownKills))
		}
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

// interruptEpisodes ends the open episodes at shutdown, so that each start has its end.
func (c *Collector) interruptEpisodes() {
	for _, w := range c.watches {
		if w.subject != nil {
			edges := w.tracker.End()
			edges[0].Interrupted = true
			c.announce(w, edges)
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
		w.tracker = &episode.Tracker{}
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

// announce makes events of an episode's edges. A group's episode is reported for
// its largest workload, and a workload is in one episode at a time.
func (c *Collector) announce(w *watch, edges []event.Pressure) {
	for _, edge := range edges {
		if edge.Phase == event.PhaseStart {
			n := w.domain.owner
			if largest := largestBelow(w.domain); !n.isWorkload() && largest != nil {
				n = largest
			}
			if n.episode != nil {
				// Start afresh, so that this trouble is reported if it outlasts the other.
				w.tracker = &episode.Tracker{}
				return
			}
			w.subject, n.episode = n, w
		}
		c.emit(c.episodeEvent(w, edge))
		if edge.Phase == event.PhaseEnd {
			w.subject.episode, w.subject = nil, nil
		}
	}
}

func (c *Collector) episodeEvent(w *watch, edge event.Pressure) *event.Event {
	n, details := w.subject, c.describe(w.subject)
	parent, limit := w.domain.Path, w.domain.limit
	if w.domain.owner == n {
		parent = ""
	}
	if edge.State == event.Throttled {
		limit = w.domain.high
	}
	edge.Message = episode.Message(edge, nameOf(&details.Workload), parent, limit)
	e := &event.Event{
		Time: time.Now(), Kind: event.KindPressure, Source: c.pressureSource, Workload: &details.Workload,
		Pressure: &edge, Memory: c.memoryOf(n, details),
		Domain: &event.Domain{Cgroup: w.domain.Path, Memory: new(configuredMemory(w.domain))},
	}
	e.Domain.Memory.UsageBytes = new(w.domain.usage)
	if edge.Phase == event.PhaseStart {
		if stat, err := n.FullStat(); err == nil {
			e.Memory.Split = splitOf(stat, "")
		}
		e.History = c.historyUntil(n, e.Time, e.Memory.UsageBytes)
	}
	return e
}
