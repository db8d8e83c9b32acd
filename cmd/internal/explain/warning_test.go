package explain

import (
	"strings"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/render"
	"github.com/oomwhy/oomwhy/testenv/screentest"
)

func TestAWarningKeepsItsSentenceOnAFullScreen(t *testing.T) {
	const message = "app will reach its memory limit of 96 MiB in about 7 s."
	e := workers()
	e.Kind, e.Limitation, e.Victims, e.Trigger = event.KindWarning, nil, nil, nil
	e.Warning = &event.Warning{SecondsLeft: 7, Message: message + " " + screentest.Hostile}
	for _, width := range []int{40, 80} {
		for _, got := range []string{report(e, width), render.Event(e, render.Style{Width: width})} {
			screentest.Safe(t, got, max(width, 61))
			if !strings.Contains(strings.Join(strings.Fields(got), " "), message) {
				t.Errorf("the warning is not in:\n%s", got)
			}
		}
	}
}

func TestWhatBecameOfAWarning(t *testing.T) {
	e := screentest.Leak()
	e.Warning = &event.Warning{NeedBytes: 52 << 20, CapacityBytes: 96 << 20, GrowthBytesPerSecond: 1 << 20, Process: &event.ProcessUsage{Process: *e.Trigger}}
	// live is the workload some seconds later, having gone from one size to another 5 s before.
	live := func(later time.Duration, pid int, from, to uint64) Past {
		now := e.Time.Add(later * time.Second)
		return Past{Now: &event.WorkloadDetail{
			Time: now, Workload: *e.Workload, Processes: []event.ProcessUsage{{Process: event.Process{PID: pid}}},
			History: []event.Sample{{Time: e.Time, UsageBytes: from << 20}, {Time: now.Add(-5 * time.Second), UsageBytes: to << 20}},
		}}
	}
	for _, c := range []struct {
		past Past
		want string
	}{
		{Past{}, ""},
		{Past{Next: killAt(-3, 0)}, "It was killed 3 min later (event 1)."},
		{live(300, 812, 70, 70), "The growth has stopped: it holds 70 MiB, and has not grown for 60 s."},
		{live(30, 812, 67, 82), "It is still growing, and holds 82 MiB now."},
		{live(300, 812, 95, 95), "It holds 95 MiB now, and has no room left to grow."},
		{live(8, 812, 53, 53), ""},
		{live(300, 900, 10, 10), ""},
	} {
		if got := c.past.since(e); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
