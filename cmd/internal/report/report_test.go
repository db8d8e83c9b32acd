package report

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/history"
	"github.com/oomwhy/oomwhy/exporter/render"
	"github.com/oomwhy/oomwhy/testenv/screentest"
)

const day = 24 * time.Hour

func TestMain(m *testing.M) {
	time.Local = time.UTC
	os.Exit(m.Run())
}

var now = screentest.Time().Add(5 * time.Hour)

func pod(owner, suffix string) event.Workload {
	name := owner + "-" + suffix
	return event.Workload{Cgroup: "/kubepods/" + name, Namespace: "shop", Pod: name, Name: "app", Owner: owner, OwnerKind: "Deployment"}
}

// series runs up to now. Its sizes are in MiB.
func series(w event.Workload, request, limit uint64, length time.Duration, need, perHour float64) *history.Series {
	s := &history.Series{Description: history.Description{Workload: w, RequestBytes: screentest.MiB(request), LimitBytes: screentest.MiB(limit), CeilingBytes: limit << 20}}
	for age := time.Duration(0); age < length; age += history.Step {
		level := history.Pages((need + perHour*age.Hours()) * 256)
		s.Points = append(s.Points, history.Point{Start: now.Add(age - length).Unix(), Seconds: 300, Watched: 300, Low: level, Mean: level, Peak: level})
	}
	return s
}

func add(b *Builder, e *event.Event) {
	if err := b.Add(e); err != nil {
		panic(err)
	}
}

func morning() *Builder {
	b := &Builder{Since: now.Add(-day), Until: now}
	for i, suffix := range []string{"a", "b", "c"} {
		e := screentest.Leak()
		e.Seq, e.Workload, e.Diagnosis = uint64(10+i), new(pod("api", suffix)), &event.Diagnosis{Cause: event.CauseHeap}
		add(b, e)
	}
	cache := screentest.Leak()
	cache.Seq, cache.Workload = 9, new(pod("cache", "a"))
	cache.Diagnosis = &event.Diagnosis{Cause: event.CauseCacheSetting, Fix: "Set maxmemory to 32mb."}
	add(b, cache)
	evicted, warned, ended := screentest.Event(7, "eviction"), screentest.Event(8, "warning"), screentest.Thrashing()
	evicted.Workload, evicted.Diagnosis = new(pod("cart", "a")), &event.Diagnosis{Cause: event.CauseHeap, Culprit: new(pod("feed", "a"))}
	warned.Workload, ended.Pressure.Phase = evicted.Workload, event.PhaseEnd
	for _, e := range []*event.Event{evicted, warned, screentest.Thrashing(), ended, screentest.Oomd()} {
		add(b, e)
	}
	replaced := series(pod("search", "old"), 2048, 4096, 3*day, 700, 0)
	replaced.Points[len(replaced.Points)-1].Flags = history.Ended
	b.AddHistory([]*history.Series{
		series(pod("api", "c"), 24, 56, 6*day, 30, 0), series(pod("feed", "a"), 512, 1024, 2*day, 200, 10),
		series(pod("search", "a"), 2048, 4096, 2*day, 700, 0), series(pod("search", "b"), 2048, 4096, 2*day, 650, 0), replaced,
		series(pod("mail", "a"), 32, 400, 3*time.Hour, 30, 0), series(pod("fine", "a"), 100, 128, 2*day, 95, 0),
	})
	return b
}

// The screen in testdata is the one in docs/report.md.
func TestTheScreen(t *testing.T) {
	text := morning().Report().Text(render.Style{Width: 80}, false)
	screentest.Safe(t, text, 80)
	screentest.Golden(t, "morning", text)
}

func TestReplicasShareARowAndOnlyThoseThatRunFreeMemory(t *testing.T) {
	r := morning().Report()
	if r.Counts != (Counts{Kills: 5, Evictions: 1, Episodes: 1}) || r.Workloads[0].Name != "shop/api/app" || r.Workloads[0].Kills != 3 {
		t.Errorf("got %+v, led by %+v", r.Counts, r.Workloads[0])
	}
	// Two of search's three replicas run, and need 800 MiB of their 2 GiB.
	if want := uint64(2 * (2048 - 800) << 20); r.FreeableRequestBytes != want {
		t.Errorf("%d bytes of requests could be freed, want %d", r.FreeableRequestBytes, want)
	}
}

func TestAKillFromBeforeDiagnosesSharesItsLine(t *testing.T) {
	var b Builder
	old, recent := screentest.Leak(), screentest.Leak()
	old.Diagnosis, recent.Diagnosis = nil, &event.Diagnosis{Cause: event.CauseHeap}
	add(&b, old)
	add(&b, recent)
	if causes := b.Report().Workloads[0].Causes; len(causes) != 1 || causes[0].Count != 2 {
		t.Errorf("there are %d causes, led by %+v", len(causes), causes[0])
	}
}

func TestANeighboursKillRaisesNoLimit(t *testing.T) {
	var b Builder
	add(&b, screentest.Neighbour())
	if row := b.Report().Workloads[0]; row.NeedAboveBytes != 0 || row.SuggestedLimitBytes != 0 {
		t.Errorf("got %+v", row)
	}
}

func TestALogWithoutCgroupsGroupsByProcess(t *testing.T) {
	var b Builder
	for _, comm := range []string{"java", "mysqld", "java"} {
		add(&b, &event.Event{Kind: event.KindOOMKill, Victims: []event.Victim{{Process: event.Process{Comm: comm}}}})
	}
	add(&b, screentest.Leak())
	r := b.Report()
	if len(r.Workloads) != 3 || r.Workloads[0].Name != "process java" || !strings.HasPrefix(r.Text(render.Style{}, false), "In all: 4 kills") {
		t.Errorf("got\n%s", r.Text(render.Style{}, false))
	}
}

func TestManyRowsAreCutToAScreen(t *testing.T) {
	b := morning()
	for i := range 100 {
		e := screentest.Leak()
		e.Workload = new(pod(fmt.Sprint("job", i), "a"))
		add(b, e)
	}
	short, all := b.Report().Text(render.Style{Width: 80}, false), b.Report().Text(render.Style{}, true)
	if strings.Count(short, "\n") > screenLines || !strings.Contains(short, "more, which --all shows") || !strings.Contains(short, "leaks 10 MiB/h") || !strings.Contains(all, "job99") {
		t.Errorf("got\n%s", short)
	}
}
