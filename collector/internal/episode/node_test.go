package episode

import (
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/hosttest"
)

// page adds a second to the node's counters. Its tasks stall 30% of the time.
func (b *bench) page(refaults uint64) {
	const reclaimed = 1000
	p := &b.Paging
	if p.Refaults == nil {
		p.Refaults, p.Stalled = new(uint64), new(time.Duration)
	}
	p.Shortages, p.Reclaimed = p.Shortages+reclaimed, p.Reclaimed+reclaimed
	p.Refaults, p.Stalled = new(*p.Refaults+refaults), new(*p.Stalled+300*time.Millisecond)
}

func TestNodeEpisodes(t *testing.T) {
	onBench(t, "one names who holds, grew and waits, and outlives the holder", func(b *bench) {
		db := b.Make("/db.service").Holding(600)
		job, web := b.Make("/job.service"), b.Make("/web.service")
		b.Pass(70)
		b.during(5, func() { job.Anon += 40 * hosttest.MiB })
		b.during(8, func() {
			b.page(950)
			web.File, web.Stall = web.File+4096, web.Stall+400*time.Millisecond
		})
		b.expect("db.service thrashing start")
		const want = "The node is thrashing: 95% of reclaimed pages come back, and tasks stall 30% of the time. " +
			"db.service holds 600 MiB; job.service grew by 200 MiB; web.service waits the most."
		if e := b.events[0]; e.Pressure.Message != want || e.Domain.Cgroup != "/" || b.NodeState() != event.Thrashing {
			b.t.Errorf("the state is %q, after %q", b.NodeState(), e.Pressure.Message)
		}
		db.Remove()
		b.Pass(12)
		b.expect("db.service thrashing start, db.service thrashing end")
	})
	onBench(t, "with no large workload it is the root's, and a stop ends it", func(b *bench) {
		b.Make("/web.service").Holding(10)
		b.during(8, func() { b.page(950) })
		b.Interrupt()
		b.expect("/ thrashing start, / thrashing end")
	})
	onBench(t, "where no workload's own PSI shows it, the one that reads pages back is stalled", func(b *bench) {
		web := b.Make("/web.service")
		b.during(8, func() {
			b.page(950)
			web.File, web.Refaults = web.File+4096, web.Refaults+950
		})
		if stalled := b.events[0].Pressure.Stalled; stalled == nil || stalled.Workload.Cgroup != web.Path || stalled.StallRatio != nil {
			b.t.Errorf("stalled is %+v", stalled)
		}
	})
	onBench(t, "the one that waits may join in after the first sign", func(b *bench) {
		b.during(3, func() { b.page(0) })
		b.during(1, func() { b.page(950) })
		b.during(4, func() { b.page(0) })
		web := b.Make("/web.service")
		b.during(8, func() {
			b.page(950)
			web.File, web.Stall = web.File+4096, web.Stall+400*time.Millisecond
		})
		if stalled := b.events[0].Pressure.Stalled; stalled == nil || stalled.Workload.Cgroup != web.Path {
			b.t.Errorf("stalled is %+v", stalled)
		}
	})
	onBench(t, "reclaim without refaults is none", func(b *bench) {
		b.during(20, func() { b.page(0) })
		b.expect("")
	})
	onBench(t, "a cgroup's thrashing is not the node's, though the node reclaims too", func(b *bench) {
		web := b.Make("/web.service").WithLimit(64).Holding(63)
		b.during(20, func() {
			thrash(web)()
			b.page(950)
		})
		b.expect("web.service thrashing start")
	})
}
