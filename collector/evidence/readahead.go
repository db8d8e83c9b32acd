package evidence

import (
	"maps"
	"time"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
)

// Workloads are read ahead of a kill this many a second, and each at most every readAheadPause.
const (
	readAheadPerTick = 2
	readAheadPause   = 3 * time.Second
)

// ReadAhead has the node's processes read in the background while its memory runs
// short, since that can take longer than an event may wait. With workloads, it does
// the same for those that grow towards a limit, for sources that learn of a victim only once it has ended.
func (b *Gatherer) ReadAhead(workloads bool) {
	if b.Processes == nil {
		return
	}
	maps.DeleteFunc(b.scanned, func(_ *registry.Cgroup, at time.Time) bool { return time.Since(at) >= readAheadPause })
	if b.nodeIsFilling() {
		b.readAhead(b.cgroups.Find("/", 0))
	}
	if !workloads {
		return
	}
	left, now := readAheadPerTick, b.cgroups.Now()
	for c := range b.cgroups.Changing() {
		if c.IsWorkload() && c.Parent != nil && c.ChangedWithin(registry.SettleTime, now) && b.atRisk(c) && b.readAhead(c) {
			left--
		}
		if left == 0 {
			return
		}
	}
}

// readAhead returns false for a cgroup that was read lately.
func (b *Gatherer) readAhead(c *registry.Cgroup) bool {
	if _, lately := b.scanned[c]; lately || c == nil {
		return false
	}
	b.scanned[c] = time.Now()
	b.Processes.Want(c.Path)
	return true
}

// nodeIsFilling says that under a quarter of the node is available, and a hundredth less than at the
// last such time. A node that merely rests there is not read again and again.
func (b *Gatherer) nodeIsFilling() bool {
	node, read := b.cgroups.HostMemoryBefore(time.Now())
	if !read || node.Available == nil {
		return false
	}
	if *node.Available > node.Total/4 {
		b.scannedAvailable = node.Total
		return false
	}
	_, lately := b.scanned[b.cgroups.Find("/", 0)]
	if lately || b.scannedAvailable > 0 && *node.Available+node.Total/100 > b.scannedAvailable {
		return false
	}
	b.scannedAvailable = *node.Available
	return true
}

// atRisk says whether a workload holds a quarter of a limit above it, or a sixteenth of the node.
func (b *Gatherer) atRisk(c *registry.Cgroup) bool {
	for above := c; above != nil && above.ID != cgroupfs.RootID; above = above.Parent {
		if above.Limit != nil && c.Need() >= *above.Limit/4 {
			return true
		}
	}
	return c.Need() >= b.cgroups.NodeBytes()/16
}
