package report

import (
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/testenv/screentest"
)

func containerKill(n int) *event.Event {
	e, id := screentest.Leak(), fmt.Sprintf("%064x", n)
	e.Workload = &event.Workload{Cgroup: "/system.slice/docker-" + id + ".scope", Runtime: "docker", ContainerID: id}
	e.Diagnosis = &event.Diagnosis{Cause: event.CauseHeap}
	return e
}

func TestWhateverMakesRowsGrowIsRefusedAtTheLimit(t *testing.T) {
	const events = 2000
	for name, test := range map[string]struct {
		vary    func(e *event.Event, text string)
		refused bool
	}{
		"workloads": {func(e *event.Event, text string) { e.Workload.Name = text }, true},
		"processes": {func(e *event.Event, text string) { e.Workload, e.Victims[0].Comm = nil, text }, true},
		"nodes":     {func(e *event.Event, text string) { e.Node = text }, true},
		"culprits":  {func(e *event.Event, text string) { e.Diagnosis.Culprit = &event.Workload{Unit: text} }, true},
		"a few long names": {func(e *event.Event, text string) {
			e.Workload.Name, e.Workload.Image = text[:1], strings.Repeat("x", 16<<10)
		}, true},
		"long fixes":   {func(e *event.Event, text string) { e.Diagnosis.Fix = strings.Repeat(text, 32<<10) }, true},
		"many changes": {func(e *event.Event, _ string) { e.Diagnosis.Changes = make([]event.Change, 4<<10) }, true},
		"fixes that replace each other": {func(e *event.Event, text string) {
			e.Diagnosis.Fix, e.Diagnosis.Changes = text, []event.Change{{Setting: "-j", Value: text}}
		}, false},
		"the replicas of one owner": {func(e *event.Event, text string) { e.Workload = new(pod("api", text)) }, false},
	} {
		b := Builder{MaxBytes: 64 << 10}
		var err error
		for n := 0; n < events && err == nil; n++ {
			e := containerKill(0)
			test.vary(e, fmt.Sprint(n))
			err = b.Add(e)
		}
		if (err != nil) != test.refused || err == nil && b.Report().Kills != events {
			t.Errorf("%s: %v, after %d kills", name, err, b.Report().Kills)
		}
		if err != nil && (!strings.Contains(err.Error(), "limit of 64 KiB") || !strings.Contains(err.Error(), "--since")) {
			t.Errorf("%s: want the limit and the fix in %q", name, err)
		}
	}
}

func TestEveryTextOfAWorkloadIsCounted(t *testing.T) {
	texts := 0
	for _, field := range reflect.VisibleFields(reflect.TypeFor[event.Workload]()) {
		if field.Type.Kind() == reflect.String {
			texts++
		}
	}
	if counted := len(textsOf(&event.Workload{})); counted != texts {
		t.Errorf("%d of its %d texts are counted", counted, texts)
	}
}

// BenchmarkManyWorkloads adds kills of different containers until they are refused, and measures the heap that is then live.
func BenchmarkManyWorkloads(b *testing.B) {
	for b.Loop() {
		var builder Builder
		workloads := 0
		for builder.Add(containerKill(workloads)) == nil {
			workloads++
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		b.ReportMetric(float64(len(builder.groups)), "workloads")
		b.ReportMetric(float64(stats.HeapAlloc)/(1<<20), "live-MiB")
	}
}
