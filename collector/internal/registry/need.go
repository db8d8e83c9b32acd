package registry

import (
	"time"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/internal/growth"
	"github.com/oomwhy/oomwhy/internal/mem"
)

const (
	// A cgroup with a limit has its need followed once it holds this part of that limit, which leaves time to see a trend.
	followFrom = 4
	// A series outlives a minute of rest if its cgroup holds this part of the node, or of a limit at or above it.
	partOfNode, partOfLimit = 256, 16
	// The node is read every second for SettleTime after its need rose by this part of its capacity.
	nodeGrowthStep = 200
	// swapPause is how long the swap that a cgroup may use stands, since that takes a file of each ancestor.
	swapPause = 5 * time.Second
)

// Need is the memory that cannot be dropped, with its swap.
func (s *Sampled) Need() uint64 { return mem.Need(s.Usage, s.Cache+s.reclaimableSlab, s.Swap) }

// Own is a figure of a workload less that of the workloads inside it, whose memory the kernel counts for it too.
func (c *Cgroup) Own(figure func(*Cgroup) uint64) uint64 {
	own := figure(c)
	for _, inner := range c.Nested() {
		own = mem.Less(own, figure(inner))
	}
	return own
}

// IsDomain says whether the cgroup has a limit, and is or has been near enough to it to be followed.
func (c *Cgroup) IsDomain() bool {
	return c.Limit != nil && (c.Series != nil || c.Usage+c.Swap >= *c.Limit/followFrom)
}

// IsHost says that a cgroup is the root, and is bounded by the host's RAM. The root of a node that is a container can have a lower limit.
func (r *Registry) IsHost(c *Cgroup) bool {
	return c.Parent == nil && (c.Limit == nil || *c.Limit >= r.NodeBytes())
}

// Fill is the need under a cgroup's limit, or on the host, and the capacity for it. It is zero where either is unknown.
func (r *Registry) Fill(c *Cgroup) growth.Reading {
	switch {
	case r.IsHost(c):
		return r.hostFill()
	case c.Limit == nil || !c.HasUsage:
		return growth.Reading{}
	}
	if now := r.Now(); now >= c.swapReadAfter {
		c.swapCapacity, c.swapReadAfter = r.swapCapacityOf(c), now+swapPause
	}
	return growth.Reading{At: r.tickAt, Need: c.Need(), Capacity: *c.Limit + max(c.Swap, c.swapCapacity)}
}

// swapCapacityOf is the swap that a cgroup has, and can still get.
func (r *Registry) swapCapacityOf(c *Cgroup) uint64 {
	node, _ := r.hostMemoryWithin(longestSweepPause)
	if mem.OrZero(node.SwapTotal) == 0 || c.mostlyLocked {
		return 0
	}
	most := c.Swap + mem.Less(*node.SwapTotal, mem.OrZero(node.Stat.SwapBytes))
	for above := c; above != nil && above.ID != cgroupfs.RootID; above = above.Parent {
		// The file is missing where swap is not accounted, and then it is not limited.
		if limit, _ := above.Files.SwapLimit(); limit != nil {
			most = min(most, *limit)
		}
		if !r.options.Host.Unified() {
			// There an ancestor's settings apply only at its own limit.
			break
		}
	}
	return most
}

// isMostlyLocked says that swap is no help to a need in RAM.
func isMostlyLocked(stat mem.Stat, inRAM uint64) bool { return mem.OrZero(stat.LockedBytes) > inRAM/2 }

func (r *Registry) hostFill() growth.Reading {
	node := r.host[0]
	if node == nil || node.Available == nil {
		return growth.Reading{}
	}
	swap, used := mem.OrZero(node.SwapTotal), mem.OrZero(node.Stat.SwapBytes)
	if isMostlyLocked(node.Stat, mem.Less(node.Total, *node.Available)) {
		swap = used
	}
	return growth.Reading{At: r.tickAt, Need: mem.Need(node.Total, *node.Available, used), Capacity: node.Total + swap}
}

// JustSampled says whether the last tick added to the cgroup's series.
func (r *Registry) JustSampled(c *Cgroup) bool { return c.Series != nil && c.Series.At() == r.tickAt }

func (r *Registry) addNeed(c *Cgroup, need uint64) {
	if c.Series == nil {
		c.Series = &growth.Series{}
	}
	c.Series.Add(r.tickAt, need)
}

// sampleHost adds to the root's series. Should the node run out, its last reading is also how it stood just before.
func (r *Registry) sampleHost(moving bool) {
	before, age := r.hostFill(), longestSweepPause-earlyTick
	if moving || r.tickAt < r.hostBusyUntil {
		age, r.busy = earlyTick, true
	}
	// A failure leaves the last reading.
	_, _ = r.hostMemoryWithin(age)
	now, root := r.hostFill(), r.byPath["/"]
	if now.Capacity == 0 || root == nil || !r.IsHost(root) {
		return
	}
	if before.Capacity > 0 && now.Need >= before.Need+now.Capacity/nodeGrowthStep {
		r.hostBusyUntil, r.busy = r.tickAt+SettleTime, true
	}
	if r.tickAt-r.host[0].at < earlyTick {
		r.addNeed(root, now.Need)
	}
}

// settle frees what a cgroup that has stood still for a minute does not need.
func (r *Registry) settle(c *Cgroup) {
	c.recent = nil
	delete(r.changing, c)
	for above := c; above != nil; above = above.Parent {
		if above.Limit != nil && c.Need() >= *above.Limit/partOfLimit {
			return
		}
	}
	if c.Parent != nil && c.Need() < r.NodeBytes()/partOfNode {
		c.Series = nil
	}
}
