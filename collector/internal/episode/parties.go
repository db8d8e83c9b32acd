package episode

import (
	"cmp"
	"maps"
	"math"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
	"github.com/oomwhy/oomwhy/internal/mem"
)

const (
	// A holder has at least this part of the node, and a grower has gained at least that part of it.
	// Naming a smaller workload would blame it for a shortage that many share.
	holderPart, growerPart = 5, 20
	// maxWaits bounds the workloads whose waiting is read. A reading is renewed after waitsFreshTime.
	maxWaits       = 32
	waitsFreshTime = 10 * time.Second
	// A workload is named as stalled from this share of its time or this many pages read back a second.
	leastStall, leastRefaults = 0.05, 64
	// readAheadPages is the kernel's default window of 128 KiB.
	readAheadPages = 32
)

// wait is a workload's counts of waiting at one time. The stall is 0 without PSI, and leaves out most waits for a file that is read in order.
type wait struct {
	stalledSeconds, pagesReadBack float64
	at                            time.Duration
}

func (e *Detector) waitOf(c *registry.Cgroup) (wait, bool) {
	stalled, _ := c.Files.Stalled()
	stat, err := c.Files.Stat()
	pages := max(mem.OrZero(stat.Refaults), mem.OrZero(stat.MajorFaults))
	if stat.Refaults == nil {
		// Cgroup v1 counts no refaults on older kernels, and one major fault reads a whole window of pages.
		pages *= readAheadPages
	}
	return wait{stalled.Seconds(), float64(pages), e.cgroups.Now()}, err == nil
}

// readWaits looks only at workloads whose usage moves, as it does for one that loses pages and reads them back.
// It is called in each second of the trouble, since the one that waits may join in late.
func (e *Detector) readWaits() {
	now := e.cgroups.Now()
	if e.node.waits == nil {
		e.node.waits = map[*registry.Cgroup]wait{}
	}
	maps.DeleteFunc(e.node.waits, func(_ *registry.Cgroup, w wait) bool { return now-w.at > waitsFreshTime })
	for c := range e.cgroups.Changing() {
		if len(e.node.waits) == maxWaits {
			break
		}
		if _, read := e.node.waits[c]; read || !c.IsWorkload() || !c.ChangedWithin(registry.SettleTime, now) || len(c.Nested()) > 0 {
			continue
		}
		if amount, ok := e.waitOf(c); ok {
			e.node.waits[c] = amount
		}
	}
}

// nameParties fills in who holds, who grew and who is stalled. It returns the holder, or the root if there is none.
func (e *Detector) nameParties(edge *event.Pressure, root *registry.Cgroup) *registry.Cgroup {
	holder, size := root, e.cgroups.NodeBytes()
	mostHeld, mostGrown := size/holderPart, size/growerPart
	for _, c := range root.Workloads() {
		held, grown := c.Own((*registry.Cgroup).Need), c.Own(func(c *registry.Cgroup) uint64 { return c.Risen(e.cgroups.Now()) })
		if held >= mostHeld && c.HasStat {
			holder, mostHeld = c, held
			edge.Holder = &event.Party{Workload: e.cgroups.Describe(c).Workload, Bytes: held}
		}
		if grown >= mostGrown && c.HasStat {
			mostGrown = grown
			edge.Grower = &event.Party{Workload: e.cgroups.Describe(c).Workload, Bytes: grown}
		}
	}
	edge.Stalled = e.mostStalled()
	return holder
}

// mostStalled goes by PSI, and by the pages read back if that singles out nobody.
func (e *Detector) mostStalled() *event.Party {
	var byStall, byPages *event.Party
	most := wait{stalledSeconds: leastStall, pagesReadBack: leastRefaults}
	for c, then := range e.node.waits {
		now, ok := e.waitOf(c)
		seconds := (now.at - then.at).Seconds()
		if stall := (now.stalledSeconds - then.stalledSeconds) / seconds; ok && stall >= most.stalledSeconds {
			most.stalledSeconds = stall
			byStall = &event.Party{Workload: e.cgroups.Describe(c).Workload, StallRatio: new(math.Round(min(stall, 1)*1000) / 1000)}
		}
		if rate := (now.pagesReadBack - then.pagesReadBack) / seconds; ok && rate >= most.pagesReadBack {
			most.pagesReadBack, byPages = rate, &event.Party{Workload: e.cgroups.Describe(c).Workload}
		}
	}
	return cmp.Or(byStall, byPages)
}
