package episode

import (
	"cmp"
	"os"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/host"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// This file watches the node and the cgroups that are near a limit of their own, feeds
// their counters to an episode.Tracker, and makes events of the episodes' edges.

const (
	// watchesPerTick bounds the reads for cgroups that sit at their limit in peace.
	watchesPerTick = 128
	// maxTrackers bounds the cgroups whose costlier files are read. Past it, those
	// with no open episode are checked in rotation.
	maxTrackers = 256
	// overHighBytes is more than the kernel's per-CPU batches explain.
	overHighBytes = 1 << 20
	// A tracker is dropped after this many ticks in which its cgroup's counters stood still.
	calmTicks = 5
)

// Detector is used by the collector's loop only.
type Detector struct {
	// countsRefaults says whether this kernel's cgroups do. It is nil until that is known.
	countsRefaults *bool

	// Processes, if set, is asked to read the node's processes before its episode starts, since that is slow by then.
	Processes host.Processes

	host    host.Host
	cgroups *registry.Registry
	// source names the events. It is empty if pressure is not watched.
	source event.Source
	emit   func(*event.Event)

	watches map[*registry.Cgroup]*watch
	// reporting holds each open episode's watch by the workload that it is reported for.
	reporting map[*registry.Cgroup]*watch
	trackers  int
	deferred  uint64
	// placedKills is the part of the kernel's total whose cgroups are known.
	placedKills uint64
	node        nodeWatch
}

// watch is a cgroup near a limit of its own. Its event counters are read every
// second, and the costlier files only while those move.
type watch struct {
	domain    *registry.Cgroup
	last      cgroupfs.Events
	idleTicks int
	// reclaiming says that it must not wait its turn.
	reclaiming bool
	// ownKills is the part of Detector.placedKills whose victims were in the domain.
	ownKills uint64

	tracker      *Tracker
	trackedTicks int
	// reading is the tracker's last.
	reading *Reading
	// ooms is for v1, which keeps no count of them.
	ooms host.Counter
	// subject is the workload that the open episode is reported for.
	subject *registry.Cgroup
}

// NewDetector returns a Detector that hands its events to emit. With no source it watches nothing.
func NewDetector(h host.Host, cgroups *registry.Registry, source event.Source, emit func(*event.Event)) *Detector {
	return &Detector{
		host: h, cgroups: cgroups, source: source, emit: emit,
		watches: map[*registry.Cgroup]*watch{}, reporting: map[*registry.Cgroup]*watch{},
	}
}

// Watch starts to follow a cgroup that has a limit. Being near the limit is cause enough,
// since some kernels close no vmpressure window for a cgroup that is throttled or stuck.
func (e *Detector) Watch(c *registry.Cgroup) {
	if e.source != "" && e.watches[c] == nil && !c.Removed() && (c.Limit != nil || c.High != nil) {
		e.watches[c] = &watch{domain: c}
	}
}

// Reclaiming is Watch for a cgroup that must be read in the next tick.
func (e *Detector) Reclaiming(c *registry.Cgroup) {
	e.Watch(c)
	if w := e.watches[c]; w != nil {
		w.reclaiming = true
	}
}

// Forget ends the episodes that a cgroup causes or is reported for.
func (e *Detector) Forget(c *registry.Cgroup) {
	e.unwatch(e.watches[c])
	e.unwatch(e.reporting[c])
}

// Killed notes where a kill was, so that it hides no stuck cgroup elsewhere. count
// is by how much it raised the kernel's counters.
func (e *Detector) Killed(victim *registry.Cgroup, count uint64) {
	if victim != nil {
		e.placedKills += count
	}
	for c := victim; c != nil; c = c.Parent {
		if w := e.watches[c]; w != nil {
			w.ownKills += count
		}
	}
}

// Unseen says what this kernel keeps an episode from showing, or nothing.
func (e *Detector) Unseen() []string {
	if e.source == "" || e.host.Unified() {
		return nil
	}
	// The root's statistics are costly on old kernels, so they are read until they have answered once.
	if root := e.cgroups.Find("/", 0); e.countsRefaults == nil && root != nil {
		if stat, err := root.Files.Stat(); err == nil {
			e.countsRefaults = new(stat.Refaults != nil)
		}
	}
	if e.countsRefaults == nil || *e.countsRefaults {
		return nil
	}
	return []string{"thrashing under a cgroup's limit, because cgroup v1 counts no refaults before Linux 6.1"}
}

// Deferred counts the times that a cgroup had to wait for a tracker.
func (e *Detector) Deferred() uint64 { return e.deferred }

func (e *Detector) unwatch(w *watch) {
	if w != nil {
		e.dropTracker(w)
		delete(e.watches, w.domain)
	}
}

// dropTracker also ends any episode.
func (e *Detector) dropTracker(w *watch) {
	if w.tracker != nil {
		e.announce(w, w.tracker.End())
		e.trackers--
	}
	if w.ooms != nil {
		_ = w.ooms.Close()
	}
	w.tracker, w.reading, w.ooms, w.trackedTicks = nil, nil, nil, 0
}

// Tick reads the watched cgroups, as many as one second allows, and then the node.
func (e *Detector) Tick() {
	if e.source != "" {
		e.tickCgroups()
		e.tickNode()
	}
}

// Idle says that no cgroup is near its limit, and that the node is calm.
func (e *Detector) Idle() bool { return len(e.watches) == 0 && e.node.tracker.Calm() }

func (e *Detector) tickCgroups() {
	if len(e.watches) == 0 {
		return
	}
	total, _ := e.host.Events()
	urgent, others, crowded := maxTrackers, watchesPerTick, e.trackers == maxTrackers
	for _, w := range e.watches {
		switch {
		case w.tracker != nil:
			w.trackedTicks++
			if crowded && w.trackedTicks > calmTicks && w.tracker.Calm() {
				e.dropTracker(w)
				continue
			}
		case w.reclaiming && urgent > 0:
			urgent--
		case others > 0:
			others--
		default:
			continue
		}
		w.reclaiming = false
		// Kills that are not known to be elsewhere may be this domain's.
		e.check(w, total.Kills-min(total.Kills, e.placedKills-w.ownKills))
	}
}

func (e *Detector) check(w *watch, kills uint64) {
	events, err := w.domain.Files.Events()
	if err != nil {
		return
	}
	w.idleTicks++
	// The first reading counts as a move if there was ever a hit, so that no second is lost.
	if events != w.last || events.Waiting {
		w.idleTicks = 0
	}
	w.last = events
	if w.idleTicks > calmTicks && (w.tracker == nil || w.tracker.Calm()) {
		e.dropTracker(w)
		if !w.domain.NearLimit() {
			e.unwatch(w)
		}
		return
	}
	if w.tracker != nil || (w.idleTicks == 0 && e.addTracker(w)) {
		reading := e.read(w, kills)
		e.noteLimitRefaults(w, reading)
		e.announce(w, w.tracker.Observe(reading))
	}
}

func (e *Detector) addTracker(w *watch) bool {
	if e.trackers == maxTrackers {
		e.deferred++
		return false
	}
	w.tracker = &Tracker{}
	e.trackers++
	if !e.host.Unified() {
		// Without it, on a read-only mount, only a disabled killer shows as stuck.
		w.ooms, _ = w.domain.Files.CountOOMs()
	}
	return true
}

func (e *Detector) read(w *watch, kills uint64) Reading {
	c := w.domain
	e.cgroups.ReadUsage(c)
	reading := Reading{
		At: e.cgroups.Now(), HighHits: w.last.High, LimitHits: w.last.Max, OOMs: w.last.OOM, Kills: kills,
		OverHigh: c.High != nil && c.Usage > *c.High+overHighBytes, Blocked: w.last.KillerDisabled && w.last.Waiting,
	}
	if w.ooms != nil {
		reading.OOMs, _ = w.ooms.Value()
	}
	if stalled, err := c.Files.Stalled(); err == nil {
		reading.Stalled = &stalled
	}
	if stat, err := c.Files.Stat(); err == nil {
		reading.Refaults, reading.Reclaimed, reading.MajorFaults = stat.Refaults, stat.Reclaimed, stat.MajorFaults
		reading.Restored, reading.CachePages, reading.MappedPages = stat.Restored, pages(stat.Cache()), pages(stat.MappedCache())
		reading.SizePages = pages(mem.OrZero(cmp.Or(c.High, c.Limit)))
	}
	return reading
}

func pages(bytes uint64) uint64 { return bytes / uint64(os.Getpagesize()) }
