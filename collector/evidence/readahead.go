package evidence

import (
	"maps"
	"time"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
)

const (
	// Workloads are read ahead of a kill this many a second. One that has risen by a
	// riseToRead'th since is read again after risenPause, and any other after readAheadPause.
	readAheadPerTick           = 2
	riseToRead                 = 50
	risenPause, readAheadPause = 900 * time.Millisecond, 3 * time.Second
	// Where the kernel reports the victims, one that has not risen and is not near its limit waits this long.
	calmPause = 45 * time.Second
	// A workload with less than 1/riskPartOfLimit of a limit and 1/riskPartOfNode of the node is not about to fill either, so it is not read.
	riskPartOfLimit, riskPartOfNode = 4, 16
	// Its tmpfs is searched only if 1/shmemPart of its need is shared memory, since less cannot be the cause of a kill.
	shmemPart = 3
)

// scan is when a cgroup's processes were last read, and the most that it has needed at such a time lately.
type scan struct {
	at   time.Time
	need uint64
}

// ReadAhead has processes read in the background, since a runtime's counters, a title and a thread count are gone with
// the victim. It reads those of the node while its memory runs short, and those of workloads that grow towards a limit.
// With often, it reads any that changes, for sources that learn nothing of a victim until it has ended.
func (b *Gatherer) ReadAhead(often bool) {
	if b.Processes == nil {
		return
	}
	maps.DeleteFunc(b.scanned, func(c *registry.Cgroup, last scan) bool { return time.Since(last.at) >= calmPause || c.Removed() })
	if root := b.cgroups.Find("/", 0); root != nil && b.nodeIsFilling(root) {
		b.readAhead(root)
	}
	left, now := readAheadPerTick, b.cgroups.Now()
	for c := range b.cgroups.Changing() {
		if c.IsWorkload() && c.Parent != nil && c.ChangedWithin(registry.SettleTime, now) && b.atRisk(c) && b.scanIsDue(c, often) {
			b.readAhead(c)
			if left--; left == 0 {
				return
			}
		}
	}
}

func (b *Gatherer) scanIsDue(c *registry.Cgroup, often bool) bool {
	last, lately := b.scanned[c]
	switch {
	case !lately:
		return true
	case c.Need() > last.need+last.need/riseToRead:
		return time.Since(last.at) >= risenPause
	}
	return (often || c.WouldBeNearLimit(c.Need())) && time.Since(last.at) >= readAheadPause
}

func (b *Gatherer) readAhead(c *registry.Cgroup) {
	b.scanned[c] = scan{time.Now(), max(c.Need(), b.scanned[c].need)}
	b.Processes.Want(c.Path)
	if c.Parent != nil && c.Shmem > c.Need()/shmemPart {
		b.Processes.WantTmpfs(c.Path, c.Shmem)
	}
}

// nodeIsFilling says that under a quarter of the node is available, and a hundredth less than at the
// last such time. A node that merely rests there is not read again and again.
func (b *Gatherer) nodeIsFilling(root *registry.Cgroup) bool {
	node, read := b.cgroups.HostMemoryBefore(time.Now())
	if !read || node.Available == nil {
		return false
	}
	if *node.Available > node.Total/4 {
		b.scannedAvailable = node.Total
		return false
	}
	lately := time.Since(b.scanned[root].at) < readAheadPause
	if lately || b.scannedAvailable > 0 && *node.Available+node.Total/100 > b.scannedAvailable {
		return false
	}
	b.scannedAvailable = *node.Available
	return true
}

// atRisk says whether a workload holds a good part of a limit above it, or of the node.
func (b *Gatherer) atRisk(c *registry.Cgroup) bool {
	for above := c; above != nil && above.ID != cgroupfs.RootID; above = above.Parent {
		if above.Limit != nil && c.Need() >= *above.Limit/riskPartOfLimit {
			return true
		}
	}
	return c.Need() >= b.cgroups.NodeBytes()/riskPartOfNode
}
