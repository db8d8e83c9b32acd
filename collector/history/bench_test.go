package history

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/collector/internal/hosttest"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
)

type discard struct{}

func (discard) Append(*Batch)           {}
func (discard) WantsDescriptions() bool { return false }

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func thousand(b *testing.B) *hosttest.Node {
	n := hosttest.NewNode(b, registry.Options{})
	for i := range 1000 {
		n.Make(fmt.Sprintf("/system.slice/docker-%064x.scope", i)).Holding(40)
	}
	n.Drain()
	return n
}

func runRecorder(b *testing.B, n *hosttest.Node, store Store) *Recorder {
	r := NewRecorder(n.Cgroups, store)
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

// BenchmarkThousandIdleContainers gives the cost of one second and of one step, and the heap that the recorder keeps.
func BenchmarkThousandIdleContainers(b *testing.B) {
	n := thousand(b)
	// The lookups of names take and free memory meanwhile, which the mean of many makes small.
	var many [50]*Recorder
	before := liveHeap()
	for i := range many {
		many[i] = runRecorder(b, n, discard{})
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

func residentKiB(b *testing.B) (size float64) {
	status, err := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(status), "RssAnon:")
	if _, scanErr := fmt.Sscan(rest, &size); err != nil || scanErr != nil {
		b.Fatal(err, scanErr)
	}
	return size
}

// garbage keeps the heap's slack in use, as the rest of a daemon does.
var garbage []byte

// BenchmarkThousandResident gives how much more memory is resident with a day of
// steps written than without, under the daemon's setting of the garbage collector.
func BenchmarkThousandResident(b *testing.B) {
	defer debug.SetGCPercent(debug.SetGCPercent(25))
	n := thousand(b)
	time.Sleep(5 * time.Second) // The lookups of names end.
	debug.FreeOSMemory()
	day := func(step func()) (mean float64) {
		const steps = 288
		for range steps {
			step()
			for range 100 {
				garbage = make([]byte, 1024)
			}
			time.Sleep(10 * time.Millisecond)
			mean += residentKiB(b) / steps
		}
		return mean
	}
	without := day(func() {})
	writer := NewWriter(In(b.TempDir()))
	ctx, stop := context.WithCancel(b.Context())
	var running sync.WaitGroup
	running.Go(func() { writer.Run(ctx) })
	r := runRecorder(b, n, writer)
	var with float64
	for b.Loop() {
		with = day(r.Flush)
	}
	stop()
	running.Wait()
	b.ReportMetric(with-without, "KiB-more-RSS")
}
