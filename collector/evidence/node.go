package evidence

import (
	"cmp"
	"sync/atomic"
	"time"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// nodeAt is the node's memory at a kill or just before it, or nil. Afterwards the victim's would be missing.
func (b *Gatherer) nodeAt(kill *source.Kill) *mem.Node {
	if kill.Node == nil {
		if kill.Cause == mem.CauseNUMA {
			return nil
		}
		return b.nodeBefore(kill.Time)
	}
	node := *kill.Node
	node.Split.SplitRead = event.AtKill
	if node.SwapTotal != nil || !Recent(kill.Time) {
		return &node
	}
	// The zones do not tell of swap or of the pool of huge pages.
	now := b.nodeNow()
	if now == nil {
		return &node
	}
	node.SwapTotal = now.SwapTotal
	node.Split.SwapBytes = new(min(max(known(now.Split.SwapBytes), known(kill.Memory["/"].SwapBytes), swapOfTasks(kill.Tasks)), known(now.SwapTotal)))
	if node.NUMANodes == "" {
		node.Split.HugePageBytes, node.UnusedHugePageBytes = now.Split.HugePageBytes, now.UnusedHugePageBytes
	}
	return &node
}

// swapOfTasks counts only the largest of each name, since forked processes share their swapped pages.
func swapOfTasks(tasks []mem.Task) (total uint64) {
	type name struct {
		comm   string
		cgroup uint64
	}
	largest := map[name]uint64{}
	for _, task := range tasks {
		key := name{task.Comm, task.CgroupID}
		largest[key] = max(largest[key], known(task.SwapBytes))
	}
	for _, swap := range largest {
		total += swap
	}
	return total
}

func (b *Gatherer) nodeBefore(moment time.Time) *mem.Node {
	if memory, ok := b.cgroups.HostMemoryBefore(moment); ok {
		return nodeOf(memory, event.BeforeKill)
	}
	return nil
}

func (b *Gatherer) nodeNow() *mem.Node {
	if memory, err := b.cgroups.ReadHostMemory(); err == nil {
		return nodeOf(memory, event.AfterKill)
	}
	return nil
}

func nodeOf(memory cgroupfs.HostMemory, moment event.Moment) *mem.Node {
	return &mem.Node{
		SizeBytes: memory.Total, FreeBytes: memory.Total - memory.Usage, Split: memory.Stat.At(moment),
		SwapTotal: memory.SwapTotal, UnusedHugePageBytes: memory.UnusedHugePages,
	}
}

// nodeMemory is the node as an event's domain. With no reading from the time, it has no usage.
func (b *Gatherer) nodeMemory(node *mem.Node, moment time.Time) *event.Memory {
	if node != nil {
		return &event.Memory{LimitBytes: &node.SizeBytes, UsageBytes: new(node.SizeBytes - min(node.SizeBytes, node.FreeBytes)), Split: node.Split}
	}
	memory := &event.Memory{}
	if now := b.nodeNow(); now != nil && Recent(moment) {
		memory.Split = now.Split
	}
	if size := b.cgroups.NodeBytes(); size > 0 {
		memory.LimitBytes = &size
	}
	return memory
}

// detailsWait is how long an event waits for the node's slab caches and segments.
const detailsWait = 100 * time.Millisecond

// nodeDetails reads two files that take locks in the kernel, off the loop and one reading at a time.
type nodeDetails struct{ reading atomic.Bool }

func (b *Gatherer) addNodeDetails(account *event.Account) {
	if b.Processes == nil || !b.node.reading.CompareAndSwap(false, true) {
		return
	}
	segments, slabs := make(chan []event.Segment, 1), make(chan []event.SlabCache, 1)
	go func() {
		defer b.node.reading.Store(false)
		segments <- b.Processes.Segments()
		slabs <- b.Processes.Slabs()
	}()
	// The first is a few lines, and must not be lost for want of time: it can name the cause.
	late := time.After(cmp.Or(b.mayWait(detailsWait), nameWait))
	select {
	case account.Segments = <-segments:
	case <-late:
		return
	}
	if b.mayWait(detailsWait) == 0 {
		return
	}
	select {
	case read := <-slabs:
		if account.Slabs == nil {
			account.Slabs = read
		}
	case <-late:
	}
}
