package recorder

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/oomwhy/oomwhy/collector/internal/registry"
	"github.com/oomwhy/oomwhy/collector/internal/registry/registrytest"
	"github.com/oomwhy/oomwhy/collector/needs"
)

type discard struct{}

func (discard) Append(*needs.Batch)     {}
func (discard) WantsDescriptions() bool { return false }

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// BenchmarkThousandIdleContainers gives the cost of one second and of one step, and the heap that the recorder keeps.
func BenchmarkThousandIdleContainers(b *testing.B) {
	n := registrytest.New(b, registry.Options{})
	for i := range 1000 {
		n.Make(fmt.Sprintf("/system.slice/docker-%064x.scope", i)).Holding(40)
	}
	n.Drain()
	record := func() *Recorder {
		r := New(n.Cgroups, discard{})
		for _, c := range n.Cgroups.Live() {
			stat, err := c.Files.FullStat()
			if err != nil {
				b.Fatal(err)
			}
			r.Add(c, false)
			r.Observe(c, stat, 0)
		}
		r.Flush()
		return r
	}
	// The lookups of names take and free memory meanwhile, which the mean of many makes small.
	var many [50]*Recorder
	before := liveHeap()
	for i := range many {
		many[i] = record()
	}
	kept, r := (liveHeap()-before)/float64(len(many)), many[0]
	runtime.KeepAlive(&many)
	for name, work := range map[string]func(){"second": r.Tick, "step": r.Flush} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				work()
			}
			b.ReportMetric(kept/1024, "KiB-kept")
		})
	}
}
