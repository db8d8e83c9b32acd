package warnings

import (
	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/internal/growth"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
	"github.com/oomwhy/oomwhy/internal/mem"
	"github.com/oomwhy/oomwhy/internal/optional"
)

// read returns what a domain needs and what fits in it, or false if that is unknown.
func (w *Warner) read(c *registry.Cgroup) (growth.Reading, bool) {
	if c.Parent == nil {
		// The host is read in any case, since that tells how much swap is free.
		if reading, ok := w.readNode(); w.isHost(c) {
			return reading, ok
		}
	}
	usage, usageErr := c.Files.Usage()
	stat, statErr := c.Files.FullStat()
	if usageErr != nil || statErr != nil || stat.File == nil {
		return growth.Reading{}, false
	}
	droppable := mem.CacheOf(stat) + optional.OrZero(stat.ReclaimableSlab)
	if !w.Host.Unified() {
		// Cgroup v1 does not say how much of it is caches, and a walk of a large tree must not pass for a leak.
		droppable += optional.OrZero(stat.Kernel)
	}
	need := usage - min(usage, droppable)
	return growth.Reading{Need: need + optional.OrZero(stat.Swap), Capacity: *c.Limit + w.swapFor(c, stat, need)}, true
}

// isHost says that a domain is the root, and is bounded by the host's RAM. The root of a node that is a container can have a lower limit.
func (w *Warner) isHost(c *registry.Cgroup) bool {
	return c.Parent == nil && (c.Limit == nil || *c.Limit >= w.Cgroups.NodeBytes())
}

// swapFor is the swap that a cgroup has, and can still get.
func (w *Warner) swapFor(c *registry.Cgroup, stat cgroupfs.Stat, inRAM uint64) uint64 {
	used := optional.OrZero(stat.Swap)
	if w.swapFree == nil || optional.OrZero(stat.Locked) > inRAM/2 {
		// Swap is no help to memory that is locked.
		return used
	}
	most := used + *w.swapFree
	for above := c; above != nil && above.ID != cgroupfs.RootID; above = above.Parent {
		// The file is missing where swap is not accounted, and then it is not limited.
		if limit, _ := above.Files.SwapLimit(); limit != nil {
			most = min(most, *limit)
		}
		if !w.Host.Unified() {
			// There an ancestor's settings apply only at its own limit.
			break
		}
	}
	return max(used, most)
}

func (w *Warner) readNode() (growth.Reading, bool) {
	memory, err := w.Cgroups.HostMemory()
	if err != nil || memory.Available == nil {
		return growth.Reading{}, false
	}
	swap, used := optional.OrZero(memory.SwapTotal), optional.OrZero(memory.Stat.Swap)
	w.swapFree = nil
	if swap > 0 {
		w.swapFree = new(swap - used)
	}
	inRAM := memory.Total - min(memory.Total, *memory.Available)
	if optional.OrZero(memory.Stat.Locked) > inRAM/2 {
		swap = used
	}
	return growth.Reading{Need: inRAM + used, Capacity: memory.Total + swap}, true
}
