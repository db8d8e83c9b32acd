package episode

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/hosttest"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
)

type bench struct {
	*hosttest.Node
	*Detector
	t      *testing.T
	events []*event.Event
}

func onBench(t *testing.T, name string, test func(*bench)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			b := &bench{Node: hosttest.NewNode(t, registry.Options{}), t: t}
			b.Detector = NewDetector(b.Host, b.Cgroups, event.SourceEBPF, func(e *event.Event) { b.events = append(b.events, e) })
			b.OnTick, b.OnNearLimit, b.OnRemoving = b.Tick, b.Watch, b.Forget
			test(b)
		})
	})
}

// during does something in each of some seconds.
func (b *bench) during(seconds int, act func()) {
	for range seconds {
		act()
		b.Pass(1)
	}
}

func (b *bench) expect(want string) {
	b.t.Helper()
	var got []string
	for _, e := range b.events {
		got = append(got, fmt.Sprint(e.Workload.DisplayName(), " ", e.Pressure.State, " ", e.Pressure.Phase))
	}
	if strings.Join(got, ", ") != want {
		b.t.Errorf("the events are %q, want %q", got, want)
	}
}

func thrash(c *hosttest.Cgroup) func() {
	return func() {
		c.Counts.Max, c.Refaults, c.Reclaimed, c.Stall = c.Counts.Max+100, c.Refaults+950, c.Reclaimed+1000, c.Stall+300*time.Millisecond
	}
}

func TestEpisodes(t *testing.T) {
	onBench(t, "thrashing has a start and an end", func(b *bench) {
		web := b.Make("/web.service").WithLimit(64).Holding(63)
		b.during(6, thrash(web))
		b.expect("web.service thrashing start")
		if state := b.Find(web.Path).Episode; state != event.Thrashing {
			b.t.Errorf("the cgroup's state is %q", state)
		}
		b.Pass(12)
		b.expect("web.service thrashing start, web.service thrashing end")
	})
	onBench(t, "reclaim without refaults is none", func(b *bench) {
		web := b.Make("/web.service").WithLimit(64).Holding(63)
		b.during(20, func() { web.Counts.Max, web.Reclaimed = web.Counts.Max+100, web.Reclaimed+1000 })
		b.expect("")
	})
	onBench(t, "a slice's is reported for its largest workload, and ends with that", func(b *bench) {
		slice := b.Make("/shop.slice").WithLimit(64)
		b.Make("/shop.slice/small.service").Holding(10)
		large := b.Make("/shop.slice/large.service").Holding(53)
		b.during(6, thrash(slice))
		large.Remove()
		b.Drain()
		b.expect("large.service thrashing start, large.service thrashing end")
	})
	onBench(t, "a stop ends it", func(b *bench) {
		b.during(6, thrash(b.Make("/web.service").WithLimit(64).Holding(63)))
		b.Interrupt()
		b.expect("web.service thrashing start, web.service thrashing end")
		if !b.events[1].Pressure.Interrupted {
			b.t.Error("the end is not marked as interrupted")
		}
	})
	onBench(t, "kills elsewhere hide no stuck cgroup", func(b *bench) {
		b.V1 = true
		stuck, other := b.Make("/stuck.service").WithLimit(64).Holding(64), b.Make("/other.service")
		b.during(6, func() {
			stuck.Counts.Max, stuck.OwnOOMs = stuck.Counts.Max+100, stuck.OwnOOMs+100
			b.Counts.Kills++
			b.Killed(b.Find(other.Path), 1)
		})
		b.expect("stuck.service stuck start")
	})
	onBench(t, "OOMs that end in kills are not being stuck", func(b *bench) {
		web := b.Make("/web.service").WithLimit(64).Holding(64)
		b.during(10, func() {
			web.Counts.OOM++
			b.Counts.Kills++
			b.Killed(b.Find(web.Path), 1)
		})
		b.expect("")
	})
}
