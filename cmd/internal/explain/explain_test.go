package explain

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/render"
	"github.com/oomwhy/oomwhy/testenv/screentest"
)

var mib = screentest.MiB

func TestMain(m *testing.M) {
	time.Local = time.UTC
	m.Run()
}

func report(e *event.Event, width int) string {
	return strings.Join(Lines(e, render.Style{Width: width}), "\n") + "\n"
}

// tmpfs is a group kill after a pod filled its limit with files at once.
func tmpfs() *event.Event {
	e := screentest.Leak()
	e.Memory.Split = event.Split{AnonBytes: mib(2), FileBytes: mib(53), ShmemBytes: mib(53), SplitRead: event.AfterKill}
	e.Memory.Request = event.Request{RequestMinBytes: mib(22), RequestMaxBytes: mib(24), RequestSource: event.RequestFromOOMScoreAdj}
	e.Domain = &event.Domain{Cgroup: "/kubepods/burstable/pod-api-0", Memory: &event.Memory{UsageBytes: mib(56), LimitBytes: mib(56)}}
	e.Victims[0].RSSBytes, e.Victims[0].AnonBytes = mib(1), mib(1)
	e.Victims = append(e.Victims, event.Victim{Process: event.Process{PID: 813, Comm: "dd"}, Main: new(false)})
	e.History = screentest.History(3, 54)
	e.History[0].Time = e.Time.Add(-20 * time.Second)
	return e
}

func TestGoldenReportsFitOneScreen(t *testing.T) {
	for name, e := range map[string]*event.Event{
		"leak": screentest.Leak(), "neighbour": screentest.Neighbour(), "tmpfs": tmpfs(), "bare": screentest.Bare(),
		"thrashing": screentest.Thrashing(), "oomd": screentest.Oomd(), "gap": screentest.Gap(),
		"workers": workers(), "build": build(), "swap": fullSwap(),
	} {
		got := report(e, 0)
		screentest.Golden(t, name, got)
		screentest.Safe(t, got, 80)
		if n := strings.Count(got, "\n"); n > screenLines {
			t.Errorf("%s takes %d lines", name, n)
		}
	}
}

func TestHostileNamesStayText(t *testing.T) {
	for _, name := range []string{screentest.Hostile, strings.Repeat("漢x", 1024)} {
		for _, e := range screentest.HostileEvents(name) {
			for _, width := range []int{40, 61, 80} {
				got := report(e, width)
				screentest.Safe(t, got, width)
				if n := strings.Count(got, "\n"); n > screenLines {
					t.Errorf("%d lines:\n%s", n, got)
				}
				if !strings.Contains(got, "…[cut]") {
					t.Errorf("no path is marked as cut in:\n%s", got)
				}
			}
		}
	}
}

func TestAnyPartMayBeMissingOrExtreme(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	figure := func() *uint64 { return []*uint64{nil, mib(0), mib(7), new(^uint64(0))}[random.IntN(4)] }
	for range 1000 {
		e := screentest.Events()[random.IntN(6)]
		for _, change := range []func(){
			func() { e.Workload = nil }, func() { e.Limitation = nil }, func() { e.Domain = nil },
			func() { e.Victims = nil }, func() { e.Pressure, e.Sender, e.Gap = nil, nil, nil },
			func() {
				e.Memory = &event.Memory{UsageBytes: figure(), LimitBytes: figure(), HighBytes: figure()}
				e.Memory.RequestBytes, e.Memory.ShmemBytes = figure(), figure()
			},
			func() { e.Memory = nil },
			func() {
				for range random.IntN(20) {
					at := e.Time.Add(time.Duration(10-random.IntN(100)) * time.Second)
					e.History = append(e.History, event.Sample{Time: at, UsageBytes: random.Uint64() >> random.IntN(65)})
				}
			},
		} {
			if random.IntN(3) == 0 {
				change()
			}
		}
		got := report(e, 0)
		screentest.Safe(t, got, 80)
		if strings.Contains(got, "%!") || strings.Contains(got, "NaN") {
			t.Fatal(got)
		}
	}
}

func TestMesos(t *testing.T) {
	over := screentest.Neighbour()
	over.Limitation.Reason, over.Memory.UsageBytes = event.ReasonRequestExceeded, new(uint64(70<<20+4096))
	for e, want := range map[*event.Event]string{
		screentest.Leak(): "Memory limit exceeded: Requested: 56MB Maximum Used: 56MB\n\nMEMORY STATISTICS:\n" +
			"cache 0\nrss 57671680\nshmem 0\nkernel 1048576\n",
		over: "Memory limit exceeded: Requested: 64MB Maximum Used: 71684KB\n\nMEMORY STATISTICS:\n" +
			"cache 2097152\nrss 39845888\n",
		screentest.Bare(): "Memory limit exceeded:\n\nMEMORY STATISTICS:\n",
	} {
		if got, err := Mesos(e); got != want || err != nil {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
	if got, err := Mesos(screentest.Oomd()); err == nil {
		t.Errorf("a userspace kill gives %q", got)
	}
}
