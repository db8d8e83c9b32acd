package collector

import (
	"cmp"
	"time"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
)

// stillCurrent says whether files read now tell anything about a kill at that time.
func stillCurrent(killed time.Time) bool { return time.Since(killed) < 5*time.Second }

// configuredMemory is a cgroup's limits and request, as last read.
func configuredMemory(n *node) (memory event.Memory) {
	if n == nil {
		return memory
	}
	if memory.LimitBytes, memory.HighBytes = n.limit, n.high; n.request != nil {
		memory.Request = event.Request{RequestBytes: n.request, RequestSource: event.RequestFromCgroup}
	}
	return memory
}

// knownMemory is what the source read at the kill. Where that is not the whole
// story, the registry fills in the configuration.
func knownMemory(kill *source.Kill, cgroup string, n *node) event.Memory {
	memory := kill.Memory[cgroup]
	if kill.Certainty == event.Observed {
		return memory
	}
	configured := configuredMemory(n)
	memory.LimitBytes, memory.HighBytes = cmp.Or(memory.LimitBytes, configured.LimitBytes), cmp.Or(memory.HighBytes, configured.HighBytes)
	if memory.RequestBytes == nil {
		memory.Request = configured.Request
	}
	if memory.PeakBytes == nil && n != nil && !n.removed() {
		if peak, err := n.Peak(); err == nil {
			memory.PeakBytes = &peak
		}
	}
	return memory
}

func (c *Collector) domainMemory(kill *source.Kill, n *node) event.Memory {
	memory := knownMemory(kill, kill.Domain, n)
	// A cgroup that runs out is full, to within the allocation that failed.
	memory.UsageBytes = cmp.Or(memory.UsageBytes, memory.LimitBytes)
	c.chooseSplit(&memory, n, kill.Time)
	return memory
}

func (c *Collector) workloadMemory(kill *source.Kill, s subject, domain *node) event.Memory {
	memory := knownMemory(kill, s.Cgroup, s.node)
	if memory.UsageBytes == nil {
		memory.UsageBytes = c.estimateUsage(kill, s.node, domain)
	}
	c.chooseSplit(&memory, s.node, kill.Time)
	return memory
}

// estimateUsage is the most that the evidence shows a workload to have held at
// a kill, or nil. Page cache is left out: reclaim had dropped it by then.
func (c *Collector) estimateUsage(kill *source.Kill, n, domain *node) *uint64 {
	usage := kill.AnonBytes
	if n != nil {
		killed, cache := kill.Time.Sub(c.epoch), n.cache
		var seen uint64
		if before := n.samplesUntil(killed); len(before) > 0 {
			seen = before[len(before)-1].usage
		}
		c.readUsage(n)
		// A lifetime peak misleads, but one that rose since a recent sample was just now.
		switch {
		case n.peakRoseAt == 0 || n.peakRoseAt < killed-time.Second:
		case killed-n.peakFlatAt <= hotTime:
			seen = max(seen, n.peak)
		case kill.AnonBytes == 0:
			// It has grown since its last turn, perhaps long ago and perhaps just now.
			return nil
		}
		usage = max(usage, seen-min(seen, cache))
		if !n.hasPeak && kill.AnonBytes == 0 && kill.Domain != "" {
			usage = max(usage, restOfDomain(domain, n, c.readUsage))
		}
	}
	if usage == 0 {
		return nil
	}
	if kill.Domain != "" && domain != nil && domain.limit != nil {
		usage = min(usage, *domain.limit)
	}
	return &usage
}

// restOfDomain is a full domain's limit less what its other workloads hold. It
// is for kernels with no memory.peak, and is 0 if any of them has just shrunk.
func restOfDomain(domain, n *node, reread func(*node)) uint64 {
	if domain == nil || domain.limit == nil || !cgroupfs.Within(n.Path, domain.Path) {
		return 0
	}
	rest := *domain.limit
	workloadsBelow(domain, func(other *node) {
		if other != n {
			before := other.usage
			if reread(other); other.usage < before/2 {
				rest = 0
			}
			rest -= min(rest, other.usage)
		}
	})
	return rest
}

// chooseSplit keeps the split that the source read if it adds up to the usage.
// The kernel's sums can be 2 s old, so otherwise the last sample or a reading
// after the kill may come closer.
func (c *Collector) chooseSplit(memory *event.Memory, n *node, killed time.Time) {
	if memory.UsageBytes == nil {
		return
	}
	usage := *memory.UsageBytes
	if memory.AnonBytes != nil {
		if memory.SplitRead = event.AtKill; distance(memory.Split, usage) <= max(usage/8, 1<<20) {
			return
		}
		memory.SplitRead = event.BeforeKill
	}
	consider := func(stat cgroupfs.Stat, moment event.Moment) {
		if split := splitOf(stat, moment); stat.Anon != nil && (memory.AnonBytes == nil || distance(split, usage) < distance(memory.Split, usage)) {
			memory.Split, memory.WorkingSetBytes = split, source.WorkingSet(usage, stat.InactiveFile)
		}
	}
	if n == nil {
		return
	}
	if n.recent != nil && n.recent.statAt <= killed.Sub(c.epoch) {
		consider(n.recent.stat, event.BeforeKill)
	}
	if !n.removed() && stillCurrent(killed) {
		if stat, err := n.FullStat(); err == nil {
			consider(stat, event.AfterKill)
		}
	}
}

// distance is by how much a split fails to add up to a usage.
func distance(split event.Split, usage uint64) uint64 {
	var sum uint64
	for _, part := range []*uint64{split.AnonBytes, split.FileBytes, split.KernelBytes, split.SocketBytes} {
		if part != nil {
			sum += *part
		}
	}
	return max(sum, usage) - min(sum, usage)
}

func splitOf(stat cgroupfs.Stat, moment event.Moment) event.Split {
	return event.Split{
		AnonBytes: stat.Anon, FileBytes: stat.File, ShmemBytes: stat.Shmem, KernelBytes: stat.Kernel,
		SocketBytes: stat.Socket, DirtyBytes: stat.Dirty, SwapBytes: stat.Swap, SplitRead: moment,
	}
}

// hostMemory has no usage: the host's can only be read once the victim's memory is free again.
func (c *Collector) hostMemory(killed time.Time) *event.Memory {
	memory := &event.Memory{}
	if host, err := cgroupfs.ReadHostMemory(c.options.Procfs); err == nil {
		if c.nodeBytes = host.Total; stillCurrent(killed) {
			memory.Split = splitOf(host.Stat, event.AfterKill)
		}
	}
	memory.LimitBytes = new(c.nodeBytes)
	return memory
}
