package collector

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/oomwhy/oomwhy/collector/internal/hosttest"
)

func (r *rig) makeServices(count int) (services []*hosttest.Cgroup) {
	for i := range count {
		services = append(services, r.Make(fmt.Sprintf("/%d.service", i)).WithLimit(64))
	}
	return services
}

func TestOnALargeNodeAKillDoesNotWaitForTheOtherCgroups(t *testing.T) {
	onRig(t, "and they are all read after it", func(t *testing.T, r *rig) {
		services := r.makeServices(readBeforeReady + 1)
		r.Make("/z.slice").WithLimit(32)
		r.Make("/z.slice/large.service").Holding(24)
		r.Make("/z.slice/small.service").Holding(8)
		r.recordAtLimitOf("/z.slice", "/z.slice/small.service")
		readsAtKill := -1
		r.onAppend = func() { readsAtKill = r.Reads }
		r.start()
		if readsAtKill < 0 || readsAtKill > 100 {
			t.Errorf("%d files were read before the kill was reported", readsAtKill)
		}
		consumers := r.seen()[0].Consumers
		if len(consumers) != 2 || consumers[0].Workload.Unit != "large.service" {
			t.Errorf("the consumers are %+v", consumers)
		}
		status, limited := r.status(), 0
		for _, row := range status.Workloads {
			if row.Memory != nil && row.Memory.LimitBytes != nil && *row.Memory.LimitBytes == 64*hosttest.MiB {
				limited++
			}
		}
		if limited != len(services) || len(status.Warnings) > 0 {
			t.Errorf("status has %d limits of %d, and the warnings %q", limited, len(services), status.Warnings)
		}
	})
}

func TestAnIdleLargeNodeWakesOnlyToSweep(t *testing.T) {
	ticksInAMinute := func(r *rig) uint64 {
		r.pass(20 * time.Second)
		before := r.source.ticks.Load()
		time.Sleep(time.Minute)
		synctest.Wait()
		return r.source.ticks.Load() - before
	}
	start := func(r *rig) {
		services := r.makeServices(1000)
		r.sweep = func(yield func(id, usage uint64)) error {
			for _, service := range services {
				yield(service.ID, service.Anon)
			}
			return nil
		}
		r.start()
	}
	onRig(t, "it does", func(t *testing.T, r *rig) {
		start(r)
		if ticks := ticksInAMinute(r); ticks != 12 {
			t.Errorf("it had %d ticks", ticks)
		}
		r.must(r.collector.Healthy())
		r.kill("/7.service")
		if len(r.seen()) != 1 {
			t.Error("a kill waits for the next tick")
		}
	})
	onRig(t, "but not if a source needs its ticks", func(t *testing.T, r *rig) {
		start(r)
		r.source.down = true
		if ticks := ticksInAMinute(r); ticks != 60 {
			t.Errorf("it had %d ticks", ticks)
		}
	})
	onRig(t, "and a kill that no source saw is still found", func(t *testing.T, r *rig) {
		start(r)
		r.pass(20 * time.Second)
		r.Counts.Kills++
		r.pass(30 * time.Second)
		if seen := r.seen(); len(seen) != 1 || seen[0].Gap == nil {
			t.Errorf("there are %d events", len(seen))
		}
	})
}
