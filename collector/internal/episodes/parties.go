package episodes

import (
	"cmp"
	"math"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
	"github.com/oomwhy/oomwhy/internal/optional"
)

const (
	// A holder has at least this part of the node, and a grower has gained at least that part of it.
	holderPart, growerPart = 5, 20
	// maxWaits bounds the workloads whose waiting is read. A reading is renewed after waitsFreshTime.
	maxWaits       = 32
	waitsFreshTime = 10 * time.Second
	// A workload is named as stalled from this share of its time or this many pages read back a second.
	leastStall, leastRefaults = 0.05, 64
)

// waits is how much some workloads had waited for memory at one time.
type waits struct {
	at time.Duration
	of map[*registry.Cgroup]wait
}

// wait is a workload's counts of waiting. The stall is 0 without PSI, and leaves out most waits for a file that is read in order.
type wait struct{ stalledSeconds, pagesReadBack float64 }

func waitOf(c *registry.Cgroup) (wait, bool) {
	stalled, _ := c.Files.Stalled()
	stat, err := c.Files.Stat()
	return wait{stalled.Seconds(), float64(max(optional.OrZero(stat.Refaults), optional.OrZero(stat.MajorFaults)))}, err == nil
}

// readWaits looks only at workloads whose usage moves, as it does for one that loses pages and reads them back.
func (e *Watcher) readWaits() *waits {
	read := &waits{e.cgroups.Now(), map[*registry.Cgroup]wait{}}
	for c := range e.cgroups.Changing() {
		if !c.IsWorkload() || !c.ChangedWithin(registry.SettleTime, read.at) || len(c.Nested()) > 0 {
			continue
		}
		if amount, ok := waitOf(c); ok {
			read.of[c] = amount
		}
		if len(read.of) == maxWaits {
			break
		}
	}
	return read
}

// nameParties fills in who holds, who grew and who is stalled. It returns the holder, or the root if there is none.
func (e *Watcher) nameParties(edge *event.Pressure, root *registry.Cgroup) *registry.Cgroup {
	holder, size := root, e.cgroups.NodeBytes()
	mostHeld, mostGrown := size/holderPart, size/growerPart
	for _, c := range root.Workloads() {
		held, grown := c.Need(), e.grown(c)
		for _, inner := range c.Nested() {
			held, grown = held-min(held, inner.Need()), grown-min(grown, e.grown(inner))
		}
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

// grown is by how much a workload's need rose in the last minute.
func (e *Watcher) grown(c *registry.Cgroup) uint64 {
	if !c.ChangedWithin(time.Minute, e.cgroups.Now()) {
		return 0
	}
	history := e.cgroups.History(c, time.Now(), nil)
	if len(history) == 0 {
		return 0
	}
	return c.Need() - min(c.Need(), history[0].Need())
}

// mostStalled goes by PSI, and by the pages read back if that singles out nobody.
func (e *Watcher) mostStalled() *event.Party {
	before := e.node.waits
	if before == nil {
		return nil
	}
	var byStall, byPages *event.Party
	most, seconds := wait{leastStall, leastRefaults}, (e.cgroups.Now() - before.at).Seconds()
	for c, then := range before.of {
		now, ok := waitOf(c)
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
