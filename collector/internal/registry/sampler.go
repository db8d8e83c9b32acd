package registry

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/internal/growth"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// The work of one second is bounded, whatever the number of cgroups.
const (
	// SettleTime is how long a cgroup's usage must stand still before it is no longer read every second.
	SettleTime    = 5 * time.Second
	usagesPerTick = 256
	statsPerTick  = 32
	// Without a sweep, this many of the settled cgroups are read each second, in rotation.
	settledPerTick = 32
	// The kernel's statistics trail usage by up to this long.
	statLag = 2 * time.Second
	// A large change is this part of the room that is left under the nearest limit, a hundredth of the
	// node, or largestSmallChange. It has memory.stat read at once. After smaller ones that waits for smallChangeStatPause.
	largeChangePart      = 20
	largestSmallChange   = 16 << 20
	smallChangeStatPause = 30 * time.Second
	// While more than crowd cgroups are due, those whose cache stands still wait for steadyCachePause. Their usage tells their need.
	crowd            = 8
	steadyCachePause = 8 * time.Second
)

// Sampled is what sampling keeps for a cgroup.
type Sampled struct {
	Usage uint64
	// These are from the last memory.stat. Cache is the page cache that reclaim can drop, and Kernel includes sockets.
	Cache, Shmem, Kernel, Swap, inactiveFile, reclaimableSlab uint64
	HasUsage, HasStat, HasPeak, mostlyLocked, steadyCache     bool
	sampledAt, changedAt, statAt                              time.Duration
	// Peak is read only with Options.ReadPeaks. It last rose between PeakFlatAt and PeakRoseAt.
	Peak                               uint64
	peakReadAt, PeakFlatAt, PeakRoseAt time.Duration
	swapCapacity                       uint64
	swapReadAfter                      time.Duration
	// recent has each sample for a minute after the last change. Series sums up the need in the
	// same samples over longer times. It is nil until the usage changes, and for a small cgroup at rest.
	recent *history
	Series *growth.Series
}

// WorkingSet is the usage less inactive file pages.
func (s *Sampled) WorkingSet() uint64 { return s.Usage - min(s.Usage, s.inactiveFile) }

func (s *Sampled) asSample(at time.Duration) sample {
	return sample{at: at, usage: s.Usage, workingSet: s.WorkingSet(), cache: min(s.Cache, s.Usage), slab: s.reclaimableSlab, swap: s.Swap}
}

// ChangedWithin says whether the usage was seen to change in that long before now. It looks back a minute at most.
func (s *Sampled) ChangedWithin(span, now time.Duration) bool {
	return s.recent != nil && now-s.changedAt < span
}

type sampler struct {
	// changing holds the cgroups that have a history.
	changing map[*Cgroup]struct{}
	// unsettled is how many of those were to be read every second at the last tick.
	unsettled int
	// busy says that the next tick has files to read.
	busy bool
	// tickAt is when the last tick began, and hostBusyUntil is until when the node is read in each.
	tickAt, hostBusyUntil time.Duration
	// turn is the next of Registry.live to be read though it has not changed.
	turn   int
	onStat func(c *Cgroup, stat mem.Stat, peak uint64)
	sweeps
}

func (r *Registry) sample() {
	started := r.Now()
	r.tickAt = started
	usages := usagesPerTick
	if r.options.Sweep != nil {
		usages -= r.sweepIfDue()
	}
	if !r.sweeping() {
		for range min(settledPerTick, len(r.live)) {
			r.ReadUsage(r.nextTurn())
		}
	}
	var stale []*Cgroup
	moved := false
	r.unsettled = 0
	// A map's order is random, so each cgroup gets its turn when there are too many.
	for c := range r.changing {
		if started-c.changedAt > historyTime {
			r.settle(c)
			continue
		}
		moved = moved || started-c.changedAt <= SettleTime
		if r.isUnsettled(c, started) {
			r.unsettled++
			if c.sampledAt < started && usages > 0 {
				usages--
				r.ReadUsage(c)
			}
		}
		if c.keepsStat() && c.needsStat(started) {
			stale = append(stale, c)
		}
	}
	if len(stale) > crowd {
		stale = slices.DeleteFunc(stale, func(c *Cgroup) bool { return c.steadyCache && started-c.statAt < steadyCachePause && !c.NearLimit() })
	}
	slices.SortFunc(stale, func(a, b *Cgroup) int { return cmp.Compare(a.statAt, b.statAt) })
	for _, c := range stale[:min(len(stale), statsPerTick)] {
		r.ReadStat(c)
	}
	for c := range r.changing {
		if c.HasStat && !r.IsHost(c) {
			r.addNeed(c, c.Need())
		}
	}
	r.busy = usages == 0 || len(stale) >= statsPerTick
	r.sampleHost(r.unsettled > 0 || moved && r.nodeIsShort())
}

// keepsStat leaves out the groups and inner cgroups that have no limit to run into.
func (c *Cgroup) keepsStat() bool {
	return c.ID != cgroupfs.RootID && (c.Listed() || !c.unread && c.IsDomain())
}

// isUnsettled says whether a cgroup is to be read every second. Small changes are left to the sweep, which sees no peak.
func (r *Registry) isUnsettled(c *Cgroup, now time.Duration) bool {
	if r.sweeping() && !r.options.ReadPeaks {
		return now-c.recent.largeChangeAt <= SettleTime
	}
	return now-c.changedAt <= SettleTime
}

// needsStat spares the workloads whose usage only hovers, as most do, the costliest file.
func (c *Cgroup) needsStat(now time.Duration) bool {
	return c.statAt < c.recent.largeChangeAt+statLag || c.statAt < c.changedAt+statLag && now-c.statAt >= smallChangeStatPause
}

// Changing yields the cgroups whose usage has changed in the last minute, in no order.
func (r *Registry) Changing() iter.Seq[*Cgroup] { return maps.Keys(r.changing) }

// Reclaiming has a cgroup sampled for a while. Its usage may stand still while its heap displaces cache or goes to swap.
func (r *Registry) Reclaiming(c *Cgroup) {
	if c.HasUsage {
		r.noteLargeChange(c)
	}
}

func (r *Registry) nextTurn() *Cgroup {
	r.turn = (r.turn + 1) % len(r.live)
	return r.live[r.turn]
}

// ReadUsage samples a cgroup now.
func (r *Registry) ReadUsage(c *Cgroup) {
	if c.Removed() || c.ID == cgroupfs.RootID {
		return
	}
	if usage, err := c.Files.Usage(); err == nil {
		r.noteUsage(c, usage)
	}
	r.readPeak(c)
}

func (r *Registry) readPeak(c *Cgroup) {
	if !r.options.ReadPeaks || !c.IsWorkload() {
		return
	}
	if peak, err := c.Files.Peak(); err == nil {
		now := r.Now()
		if peak > c.Peak {
			// A cgroup's first reading comes just after it is made.
			c.PeakFlatAt, c.PeakRoseAt = cmp.Or(c.peakReadAt, now), now
		}
		c.Peak, c.HasPeak, c.peakReadAt = peak, true, now
	}
}

func (r *Registry) noteUsage(c *Cgroup, usage uint64) {
	now := r.Now()
	if c.HasUsage && usage == c.Usage {
		c.sampledAt = now
		return
	}
	if c.HasUsage {
		r.noteChange(c)
		// This sample says where the flat stretch ended.
		c.recent.add(c.asSample(c.sampledAt))
	}
	c.Usage, c.HasUsage, c.sampledAt = usage, true, now
	if h := c.recent; h != nil {
		h.add(c.asSample(now))
		if max(usage, h.largeChangeUsage)-min(usage, h.largeChangeUsage) >= r.largeChangeOf(c) {
			r.noteLargeChange(c)
		}
	}
	r.tellIfNearLimit(c)
}

// noteChange has a cgroup's samples kept.
func (r *Registry) noteChange(c *Cgroup) {
	c.changedAt = r.Now()
	if c.recent == nil {
		c.recent = &history{largeChangeUsage: c.Usage, largeChangeAt: c.changedAt}
		r.changing[c] = struct{}{}
	}
}

// noteLargeChange has its usage and memory.stat read every second for a while.
func (r *Registry) noteLargeChange(c *Cgroup) {
	r.noteChange(c)
	c.recent.largeChangeAt, c.recent.largeChangeUsage = c.changedAt, c.Usage
}

func (r *Registry) largeChangeOf(c *Cgroup) uint64 {
	large := min(r.NodeBytes()/100, largestSmallChange)
	for above := c; above != nil; above = above.Parent {
		if above.NearLimit() {
			// There a heap can displace cache while the usage hardly moves.
			return 0
		}
		if above.Limit != nil {
			large = min(large, (*above.Limit-min(*above.Limit, above.Usage))/largeChangePart)
		}
	}
	return large
}

// OnStat has a function called with each memory.stat that is read, and with memory.peak, or 0 if that is unknown.
func (r *Registry) OnStat(observe func(c *Cgroup, stat mem.Stat, peak uint64)) {
	r.onStat = observe
}

// ReadStat reads the memory.stat of a workload or a domain now.
func (r *Registry) ReadStat(c *Cgroup) {
	if !c.keepsStat() {
		return
	}
	moved := c.changedAt > c.statAt
	c.statAt = r.Now()
	var peak uint64
	if r.onStat != nil && c.IsWorkload() {
		// It comes first, so that it holds no cache that the stat lacks. Cgroup v2 has none before 5.19.
		peak, _ = c.Files.Peak()
	}
	stat, err := c.Files.FullStat()
	if err != nil || stat.InactiveFile == nil || stat.FileBytes == nil || stat.ShmemBytes == nil {
		return
	}
	if r.onStat != nil {
		r.onStat(c, stat, peak)
	}
	if c.HasStat && mem.OrZero(stat.SwapBytes) != c.Swap {
		r.noteLargeChange(c)
	}
	// Two readings with no change of the usage between them prove nothing.
	c.steadyCache = c.HasStat && (moved || c.steadyCache) && stat.Cache() == c.Cache && mem.OrZero(stat.SwapBytes) == c.Swap
	c.inactiveFile, c.Cache, c.Shmem, c.HasStat = *stat.InactiveFile, stat.Cache(), *stat.ShmemBytes, true
	c.Kernel, c.Swap = mem.OrZero(stat.KernelBytes)+mem.OrZero(stat.SocketBytes), mem.OrZero(stat.SwapBytes)
	c.reclaimableSlab = mem.OrZero(stat.ReclaimableSlab)
	c.mostlyLocked = isMostlyLocked(stat, c.Need()-c.Swap)
	if c.recent != nil {
		c.recent.addStat(stat, c.asSample(c.statAt))
	}
}
