package evidence

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/host"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// withDrivers is a node of which only the drivers can be read.
type withDrivers struct {
	host.Processes
	held mem.Drivers
}

func (w withDrivers) Drivers() mem.Drivers    { return w.held }
func (withDrivers) Segments() []event.Segment { return nil }
func (withDrivers) Slabs() []event.SlabCache  { return nil }

func TestDriversInTheAccount(t *testing.T) {
	size := func(n uint64) *uint64 { return new(n << 20) }
	for name, c := range map[string]struct {
		read, want mem.Drivers
		// pools is the kernel's count at the kill. Without it, 600 of the node's 1,000 MiB are in no counter.
		pools       uint64
		kind        event.Kind
		age         time.Duration
		size, other uint64
	}{
		"a balloon within the total": {read: mem.Drivers{BalloonBytes: size(590)}, want: mem.Drivers{BalloonBytes: size(590)}, size: 1000, other: 10},
		"a balloon off the total":    {read: mem.Drivers{BalloonBytes: size(3000)}, want: mem.Drivers{BalloonBytes: size(3000)}, size: 4000, other: 600},
		"an ARC that is partly slab": {read: mem.Drivers{ARCBytes: size(650)}, want: mem.Drivers{ARCBytes: size(600)}, size: 1000},
		"zram, read afterwards":      {read: mem.Drivers{ZramBytes: size(500)}, want: mem.Drivers{ZramBytes: size(500)}, size: 1000, other: 100},
		"zram, counted at the kill":  {read: mem.Drivers{ZramBytes: size(1)}, pools: 550, want: mem.Drivers{ZramBytes: size(550)}, size: 1000, other: 50},
		"a kill long ago":            {read: mem.Drivers{ARCBytes: size(600)}, age: time.Minute, size: 1000, other: 600},
		"a warning":                  {read: mem.Drivers{ARCBytes: size(600)}, kind: event.KindWarning, size: 1000, other: 600},
	} {
		b := NewGatherer(registry.New(registry.Options{Host: elsewhere{}}), Options{Processes: withDrivers{held: c.read}})
		node := &mem.Node{SizeBytes: 1000 << 20, Split: event.Split{AnonBytes: size(300), KernelBytes: size(100 + c.pools), ZswapBytes: size(c.pools), SplitRead: event.AtKill}}
		e := &event.Event{Kind: c.kind, Time: time.Now().Add(-c.age)}
		e.Domain = &event.Domain{Cgroup: "/", Memory: b.nodeMemory(node, e.Time)}
		b.addAccount(e, nil, node, &source.Kill{})
		a := e.Domain.Account
		if diff := cmp.Diff(c.want, a.Drivers); diff != "" || a.SizeBytes != c.size<<20 || a.OtherBytes != c.other<<20 || known(a.ZswapBytes) != 0 {
			t.Errorf("%s: the size is %d MiB, other %d, and zswap %d (-want +got):\n%s", name, a.SizeBytes>>20, a.OtherBytes>>20, known(a.ZswapBytes)>>20, diff)
		}
	}
}
