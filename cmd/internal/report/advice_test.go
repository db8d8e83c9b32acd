package report

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/history"
	"github.com/oomwhy/oomwhy/exporter/render"
	"github.com/oomwhy/oomwhy/testenv/screentest"
)

// killAt is a kill at a limit in MiB. Its changes are settings and values in turn.
func killAt(limit uint64, cause event.Cause, trend event.Trend, changes ...string) *event.Event {
	e := screentest.Leak()
	e.Workload, e.Memory.LimitBytes = new(pod("api", "a")), screentest.MiB(limit)
	e.Diagnosis = &event.Diagnosis{Cause: cause, Trend: trend, Fix: "Do this."}
	for c := range slices.Chunk(changes, 2) {
		e.Diagnosis.Changes = append(e.Diagnosis.Changes, event.Change{Setting: c[0], Value: c[1]})
	}
	return e
}

func grew(limit uint64) *event.Event { return killAt(limit, event.CauseHeap, event.TrendSteadyGrowth) }

func starved(e *event.Event) *event.Event {
	e.Kind, e.Limitation, e.Pressure = event.KindPressure, nil, screentest.Thrashing().Pressure
	return e
}

func evicted(e *event.Event) *event.Event {
	e.Kind, e.Limitation = event.KindEviction, nil
	return e
}

func blaming(e *event.Event) *event.Event {
	e.Diagnosis.Culprit = new(pod("other", "a"))
	return e
}

// stored is two days of history with a kill at 56 MiB, and with the present settings.
func stored(request, limit uint64, perHour float64) *history.Series {
	s := series(pod("api", "a"), request, limit, 2*day, 20, perHour)
	s.Points = append(s.Points, history.Point{Start: now.Unix(), Peak: 56 * 256, Flags: history.Killed | history.KilledAtLimit})
	return s
}

func ranOut() *event.Event {
	e := screentest.OOMError()
	e.Workload, e.Time = new(pod("api", "a")), now
	return e
}

func withError(s *history.Series, ago time.Duration) *history.Series {
	s.Points[slices.IndexFunc(s.Points, func(p history.Point) bool { return p.End() >= now.Add(-ago).Unix() })].Flags |= history.RanOut
	return s
}

type sizes struct {
	verdict        history.Verdict
	request, limit uint64
}

func sizesOf(row *Row) sizes {
	return sizes{row.Verdict, row.SuggestedRequestBytes >> 20, row.SuggestedLimitBytes >> 20}
}

func TestARowGoesByItsLatestDiagnosis(t *testing.T) {
	type events = []*event.Event
	flat := func() *event.Event { return killAt(56, event.CauseHeap, event.TrendFlat, "limit", "71Mi") }
	spike := func() *event.Event { return killAt(56, event.CauseHeap, event.TrendSpike) }
	tmpfs := func() *event.Event { return killAt(56, event.CauseSharedMemory, event.TrendSteadyGrowth) }
	request := func() *event.Event { return evicted(killAt(56, event.CauseHeap, "", "request", "41Mi")) }
	fix, growing, leaking := sizes{verdict: history.NeedsFix}, sizes{verdict: history.Growing}, sizes{verdict: history.Leaking}
	for name, c := range map[string]struct {
		events  events
		history *history.Series
		want    sizes
	}{
		"its number":                {events{flat()}, stored(24, 56, 0), sizes{history.TooSmall, 56, 71}},
		"a Guaranteed pod":          {events{flat()}, stored(56, 56, 0), sizes{history.TooSmall, 71, 71}},
		"a background save":         {events{killAt(56, event.CauseCopyOnWrite, "", "limit", "113Mi")}, nil, sizes{history.TooSmall, 24, 113}},
		"a slow leak looks flat":    {events{flat()}, stored(24, 56, 0.7), leaking},
		"a spike":                   {events{spike()}, nil, sizes{history.TooSmall, 24, 84}},
		"an unknown cause":          {events{killAt(56, event.CauseUnknown, "")}, nil, sizes{history.TooSmall, 24, 84}},
		"tmpfs":                     {events{tmpfs(), tmpfs(), tmpfs()}, stored(24, 56, 0), fix},
		"tmpfs that piles up":       {events{tmpfs()}, stored(24, 56, 0.7), fix},
		"starved by tmpfs":          {events{starved(tmpfs())}, nil, fix},
		"a program's setting":       {events{killAt(56, event.CauseHeap, event.TrendSteadyGrowth, "work_mem", "8MB")}, nil, fix},
		"another's limit":           {events{blaming(flat())}, nil, fix},
		"tmpfs and then a heap":     {events{tmpfs(), flat()}, nil, sizes{history.TooSmall, 24, 71}},
		"a heap and then tmpfs":     {events{flat(), tmpfs()}, nil, fix},
		"a limit raised since":      {events{tmpfs()}, stored(24, 128, 0), sizes{history.Fits, 56, 128}},
		"advice that was followed":  {events{flat()}, stored(24, 71, 0), sizes{history.Fits, 56, 71}},
		"a kill before the period":  {nil, stored(24, 56, 0), fix},
		"an OOM error":              {events{ranOut()}, series(pod("api", "a"), 1024, 2048, 2*day, 20, 0), fix},
		"one before the period":     {nil, withError(series(pod("api", "a"), 1024, 2048, 2*day, 20, 0), 0), fix},
		"one over a day ago":        {nil, withError(series(pod("api", "a"), 1024, 2048, 2*day, 20, 0), 30*time.Hour), sizes{history.Wasteful, 22, 36}},
		"an eviction":               {events{request()}, nil, sizes{history.RequestTooSmall, 41, 0}},
		"an eviction for another":   {events{blaming(request())}, nil, sizes{}},
		"a request raised since":    {events{request()}, series(pod("api", "a"), 41, 56, 2*day, 36, 0), sizes{history.Fits, 40, 52}},
		"two kills after growth":    {events{grew(56), grew(56)}, stored(24, 56, 0), growing},
		"three kills after growth":  {events{spike(), grew(56), grew(56), grew(56)}, stored(24, 56, 0), leaking},
		"three that are not a run":  {events{grew(56), grew(56), spike(), grew(56)}, nil, growing},
		"an episode is no kill":     {events{grew(56), starved(grew(56)), grew(56)}, nil, growing},
		"an episode breaks no run":  {events{grew(56), grew(56), starved(spike()), grew(56)}, nil, leaking},
		"growth under two limits":   {events{grew(56), grew(84)}, nil, leaking},
		"a spike under the other":   {events{spike(), grew(84)}, nil, growing},
		"growth the history shows":  {events{grew(56)}, stored(24, 56, 0.7), leaking},
		"a leak that became a size": {events{grew(56), grew(56), grew(56), flat()}, nil, sizes{history.TooSmall, 24, 71}},
	} {
		for i, e := range c.events {
			e.Time = e.Time.Add(time.Duration(i) * time.Minute)
		}
		for range 2 {
			var b Builder
			slices.Reverse(c.events)
			for _, e := range c.events {
				add(&b, e)
			}
			if c.history != nil {
				b.AddHistory([]*history.Series{c.history})
			}
			r := b.Report()
			row, text := r.Workloads[0], r.Text(render.Style{}, false)
			if got := sizesOf(row); got != c.want {
				t.Errorf("%s: got %+v, want %+v", name, got, c.want)
			}
			if strings.Contains(text, "Fix for shop/api/app: "+row.Fix[:min(len(row.Fix), 8)]) != (c.want == fix) ||
				strings.Contains(text, "  leaks ") != (c.want == leaking) || strings.Contains(text, "  may leak ") != (c.want == growing) {
				t.Errorf("%s:\n%s", name, text)
			}
		}
	}
}

func TestAFixIsKeptAndShownSafely(t *testing.T) {
	var b Builder
	e := killAt(56, event.CauseHeapSetting, "", "-Xmx", "32m", "limit", "96Mi")
	e.Diagnosis.Fix = "Set it. " + strings.Repeat(screentest.Hostile, 100)
	add(&b, e)
	r := b.Report()
	row, text := r.Workloads[0], r.Text(render.Style{Width: 80}, false)
	screentest.Safe(t, text, 80)
	if row.Fix != e.Diagnosis.Fix || !slices.Equal(row.Changes, e.Diagnosis.Changes) || !strings.Contains(text, "Set it.") ||
		!strings.Contains(text, "56Mi → 96Mi") || strings.Contains(text, "first step") || strings.Count(text, "\n") > screenLines {
		t.Errorf("got %+v and\n%s", row, text)
	}
}

func TestTheRateOfALeakThatOnlyEventsShow(t *testing.T) {
	start := screentest.Time()
	for want, samples := range map[uint64][]event.Sample{
		0: nil,
		// It was level at first, and the last sample is from after the kill.
		3600 << 20: {
			{Time: start, UsageBytes: 10 << 20}, {Time: start.Add(20 * time.Second), UsageBytes: 10 << 20},
			{Time: start.Add(50 * time.Second), UsageBytes: 40 << 20}, {Time: start.Add(51 * time.Second), UsageBytes: 1 << 20},
		},
	} {
		var b Builder
		for _, e := range []*event.Event{grew(48), grew(56)} {
			e.History = samples
			add(&b, e)
		}
		r := b.Report()
		row, text := r.Workloads[0], r.Text(render.Style{}, false)
		if row.LeakBytesPerHour>>20 != want>>20 || !row.FullAt.IsZero() || !strings.Contains(text, "reached 56 MiB") {
			t.Errorf("got %+v and\n%s", row, text)
		}
	}
}

func TestWhatIsNotSizedByItsHistoryAlone(t *testing.T) {
	unit := func(name string) event.Workload { return event.Workload{Cgroup: "/system.slice/" + name, Unit: name} }
	own := event.Workload{Cgroup: "/kubepods/a", Namespace: "oomwhy", Pod: "oomwhy-x", Name: "oomwhy"}
	for name, c := range map[string]struct {
		history *history.Series
		want    sizes
	}{
		"a service":       {series(unit("mount.service"), 100, 512, day, 20, 0), sizes{history.Wasteful, 22, 36}},
		"less than a day": {series(unit("mount.service"), 100, 512, day-time.Hour, 20, 0), sizes{history.Fits, 100, 512}},
		"a mount":         {series(unit("boot.mount"), 100, 512, day, 20, 0), sizes{}},
		"a socket":        {series(unit("sshd.socket"), 0, 0, day, 20, 0), sizes{}},
		"oomwhy's unit":   {series(unit("oomwhy.service"), 0, 0, day, 20, 0), sizes{history.Unset, 48, 256}},
		"oomwhy's pod":    {series(own, 100, 512, day, 20, 0), sizes{history.Fits, 100, 512}},
		"oomwhy is full":  {series(own, 48, 256, day, 250, 0), sizes{history.TooSmall, 288, 304}},
	} {
		var b Builder
		b.AddHistory([]*history.Series{c.history})
		r := b.Report()
		if got := sizesOf(r.Workloads[0]); got != c.want || (r.FreeableLimitBytes+r.FreeableRequestBytes > 0) != (got.verdict == history.Wasteful) {
			t.Errorf("%s: got %+v, want %+v, in %+v", name, got, c.want, r)
		}
	}
}

func TestAJVMsLimitIsNotLoweredIntoItsHeap(t *testing.T) {
	java := series(pod("search", "a"), 2048, 4096, 2*day, 700, 0)
	java.FixedHeapBytes = 2048 << 20
	b := &Builder{Since: now.Add(-day), Until: now}
	b.AddHistory([]*history.Series{java})
	if row := b.Report().Workloads[0]; row.SuggestedLimitBytes != 2816<<20 || !row.advice.HeapMayGrow {
		t.Errorf("got %+v", row)
	}
}
