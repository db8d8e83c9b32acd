package evidence

import (
	"cmp"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/internal/cgrouppath"
	"github.com/oomwhy/oomwhy/internal/mem"
)

var known = mem.OrZero[uint64]

// knownMemory is what the source read at the kill. Where that is not the whole
// story, the registry fills in the settings.
func knownMemory(kill *source.Kill, cgroupPath string, c *registry.Cgroup) event.Memory {
	memory := kill.Memory[cgroupPath]
	if kill.Certainty == event.Observed {
		return memory
	}
	settings := c.Settings()
	memory.LimitBytes, memory.HighBytes = cmp.Or(memory.LimitBytes, settings.LimitBytes), cmp.Or(memory.HighBytes, settings.HighBytes)
	if memory.RequestBytes == nil {
		memory.Request = settings.Request
	}
	if memory.PeakBytes == nil && c != nil && !c.Removed() {
		if peak, err := c.Files.Peak(); err == nil {
			memory.PeakBytes = &peak
		}
	}
	return memory
}

func (b *Gatherer) domainMemory(kill *source.Kill, domain *registry.Cgroup) event.Memory {
	memory := knownMemory(kill, kill.Domain, domain)
	// A cgroup that runs out is full, to within the allocation that failed.
	memory.UsageBytes = cmp.Or(memory.UsageBytes, memory.LimitBytes)
	b.chooseSplit(&memory, domain, kill.Time)
	return memory
}

func (b *Gatherer) workloadMemory(kill *source.Kill, s subject, domain *registry.Cgroup) event.Memory {
	memory := knownMemory(kill, s.Cgroup, s.cgroup)
	if memory.UsageBytes == nil {
		memory.UsageBytes = b.estimateUsage(kill, s.cgroup, domain)
	}
	b.chooseSplit(&memory, s.cgroup, kill.Time)
	return memory
}

// estimateUsage is the most that the evidence shows a workload to have held at
// a kill, or nil. Page cache is left out: reclaim had dropped it by then.
func (b *Gatherer) estimateUsage(kill *source.Kill, c, domain *registry.Cgroup) *uint64 {
	usage := kill.AnonBytes
	if c != nil {
		killed, cache := b.cgroups.At(kill.Time), c.Cache
		seen := c.UsageBefore(killed)
		b.cgroups.ReadUsage(c)
		// A lifetime peak misleads, but one that rose since a recent sample was just now.
		switch {
		case c.PeakRoseAt == 0 || c.PeakRoseAt < killed-time.Second:
		case killed-c.PeakFlatAt <= registry.SettleTime:
			seen = max(seen, c.Peak)
		case kill.AnonBytes == 0:
			// It has grown since it was last read, perhaps long ago and perhaps just now.
			return nil
		}
		usage = max(usage, seen-min(seen, cache))
		if !c.HasPeak && kill.AnonBytes == 0 && kill.Domain != "" && kill.Domain != source.AboveNode {
			usage = max(usage, b.restOfDomain(domain, c))
		}
	}
	if usage == 0 {
		return nil
	}
	if kill.Domain != "" && domain != nil && domain.Limit != nil {
		usage = min(usage, *domain.Limit)
	}
	return &usage
}

// restOfDomain is a full domain's limit less what the workloads beside the victim's
// hold. It is for kernels with no memory.peak, and is 0 if any of them has just shrunk.
func (b *Gatherer) restOfDomain(domain, victim *registry.Cgroup) uint64 {
	if domain == nil || domain.Limit == nil || !cgrouppath.Within(victim.Path, domain.Path) {
		return 0
	}
	rest := *domain.Limit
	for _, other := range domain.Workloads() {
		if cgrouppath.Within(other.Path, victim.Path) {
			continue
		}
		before := other.OwnUsage()
		own := b.readOwnUsage(other)
		if own < before/2 {
			return 0
		}
		rest -= min(rest, own)
	}
	return rest
}

// chooseSplit keeps the split that the source read if it adds up to the usage.
// The kernel's sums can be 2 s old, so otherwise the last sample or a reading
// after the kill may come closer.
func (b *Gatherer) chooseSplit(memory *event.Memory, c *registry.Cgroup, killed time.Time) {
	if memory.UsageBytes == nil {
		return
	}
	usage := *memory.UsageBytes
	if memory.AnonBytes != nil {
		memory.SplitRead = event.AtKill
		if neverLate(memory.Split) || addsUp(memory.Split, usage, readAtEvent) || distance(memory.Split, usage) <= 1<<20 {
			return
		}
		memory.SplitRead = event.BeforeKill
	}
	consider := func(stat mem.Stat, moment event.Moment) {
		split := stat.At(moment)
		if stat.AnonBytes != nil && (memory.AnonBytes == nil || distance(split, usage) < distance(memory.Split, usage)) {
			if memory.SwapBytes != nil && memory.AnonBytes != nil {
				// The source's figure for swap is a counter, which is never late.
				split.SwapBytes = memory.SwapBytes
			}
			memory.Split, memory.WorkingSetBytes = split, stat.WorkingSet(usage)
		}
	}
	if c == nil {
		return
	}
	if stat, ok := c.StatBefore(b.cgroups.At(killed)); ok {
		consider(stat, event.BeforeKill)
	}
	if !c.Removed() && Recent(killed) {
		if stat, err := c.Files.FullStat(); err == nil {
			consider(stat, event.AfterKill)
		}
	}
}

// neverLate recognises a split from cgroup v2 before Linux 5.11, by its having sockets and no page
// tables. Those kernels add up at once, and have no figure for pipes, so such a split need not add up.
func neverLate(split event.Split) bool {
	return split.SocketBytes != nil && split.PageTableBytes == nil
}

// distance is by how much a split fails to add up to a usage.
func distance(split event.Split, usage uint64) uint64 {
	return max(split.Total(), usage) - min(split.Total(), usage)
}

// A split may be off its usage by one part in this many. One that was read with the usage is
// only as late as the kernel's sums. One from another time has to allow for change since.
const readAtEvent, readApart = 8, 4

// addsUp says whether a split describes a usage.
func addsUp(split event.Split, usage, tolerance uint64) bool {
	return split.AnonBytes != nil && distance(split, usage) <= usage/tolerance
}

// loweringTime is how long a lowered limit is worth telling of.
const loweringTime = time.Minute

// lowering says whether a domain's limit was lowered just before a kill. The write
// that lowers it kills before it returns, so the registry may still have the old one.
func lowering(domain *registry.Cgroup, kill *source.Kill) *event.LimitChange {
	if domain == nil || !domain.Configured || !Recent(kill.Time) {
		return nil
	}
	if limit := kill.Memory[kill.Domain].LimitBytes; limit != nil && domain.HasUsage && (domain.Limit == nil || *limit < *domain.Limit) {
		return domain.Lowering(kill.Time)
	}
	if domain.Lowered != nil && kill.Time.Sub(domain.Lowered.Time) < loweringTime {
		return domain.Lowered
	}
	return nil
}
