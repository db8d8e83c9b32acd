package ledger

import (
	"encoding/json"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/age/agetest"
)

var (
	start  = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	limits = Limits{MaxLive: 2, MaxDead: 2, Retention: time.Hour}
	window = event.Levels{Low: 3, Medium: 2, Critical: 1}
)

func labels(name string) event.Labels { return event.Labels{Workload: name} }

func happened(kind event.Kind, name string, at time.Time) *event.Event {
	return &event.Event{Kind: kind, Time: at, Workload: &event.Workload{Cgroup: name}}
}

func kill(name string, at time.Time) *event.Event {
	e := happened(event.KindOOMKill, name, at)
	e.Limitation, e.Victims = &event.Limitation{Reason: event.ReasonLimitExceeded}, make([]event.Victim, 1)
	return e
}

func same(t *testing.T, what string, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func sorted(l *Ledger) []event.Series {
	all := l.Series()
	slices.SortFunc(all, func(a, b event.Series) int { return strings.Compare(a.Labels.Workload, b.Labels.Workload) })
	return all
}

func names(l *Ledger) string {
	var names []string
	for _, s := range sorted(l) {
		names = append(names, s.Labels.Workload)
	}
	return strings.Join(names, " ")
}

func restart(t *testing.T, l *Ledger) *Ledger {
	t.Helper()
	data, err := json.Marshal(l)
	same(t, "marshal", err, nil)
	restored := New(l.limits)
	same(t, "unmarshal", json.Unmarshal(data, restored), nil)
	return restored
}

func TestApply(t *testing.T) {
	l, later := New(limits), start.Add(time.Minute)
	group := kill("a", later)
	group.Seq, group.Victims, group.VictimsOmitted = 7, make([]event.Victim, 2), 5
	for _, e := range []*event.Event{
		kill("a", start), group, happened(event.KindUserspaceKill, "a", later),
		happened(event.KindPressure, "b", later),
		{Kind: event.KindOOMKill}, {Kind: event.KindUserspaceKill}, {Kind: event.KindGap}, happened("future", "c", later),
		{Kind: event.KindGap, Gap: &event.Gap{Cause: event.GapRingFull, Lost: 4}},
		{Kind: event.KindGap, Gap: &event.Gap{Cause: event.GapJournal}},
	} {
		l.Apply(e)
	}
	record := Record{Workload: *group.Workload, OOMEvents: 2, Limitation: group.Limitation, LastKillSeq: 7, LastKillTime: later}
	for _, l := range []*Ledger{l, restart(t, l), l} {
		totals, series, dead := l.Totals(), l.Series(), deadRecords(l)
		same(t, "totals", totals, event.Totals{
			OOMEvents:      map[event.Reason]uint64{event.ReasonLimitExceeded: 2, event.ReasonUnknown: 1},
			UserspaceKills: 2, Lost: map[event.GapCause]uint64{event.GapRingFull: 4},
		})
		same(t, "series", series, []event.Series{{
			Labels: labels("a"), Victims: 8, UserspaceKills: 1,
			OOMEvents: map[event.Reason]event.Tally{event.ReasonLimitExceeded: {Count: 2, Last: later}},
		}})
		same(t, "dead", dead, []Record{record, {Workload: event.Workload{Cgroup: "b"}}})
		// The results are copies, as the last turn of the loop shows.
		clear(totals.OOMEvents)
		clear(totals.Lost)
		clear(series[0].OOMEvents)
		dead[0].Limitation.Message = "changed"
	}
	got, ok := l.Record(labels("a"))
	same(t, "record", []any{got, ok}, []any{record, true})
}

func TestHoldsAreCountedAndCapped(t *testing.T) {
	l := New(limits)
	held := []bool{l.Hold(labels("a")), l.Hold(labels("b")), l.Hold(labels("c")), l.Hold(labels("a")), l.Hold(event.OverflowLabels())}
	same(t, "holds", held, []bool{true, true, false, true, true})
	for _, name := range []string{"a", "c", "(overflow)"} {
		l.AddPressure(labels(name), event.FromPSI, window)
	}
	l.AddPressure(labels("b"), event.FromPSI, event.Levels{})
	_, ok := l.Record(labels("a"))
	same(t, "a record from pressure counts", ok, false)
	l.Release(labels("a"), start)
	l.Release(labels("c"), start)
	l.Release(event.OverflowLabels(), start)
	same(t, "with one hold left", names(l), "(overflow) a")
	l.Release(labels("a"), start)
	same(t, "with none", names(l), "(overflow)")
	same(t, "the freed place", l.Hold(labels("c")), true)
}

func TestRetention(t *testing.T) {
	l := New(limits)
	l.Hold(labels("a"))
	l.Apply(kill("a", start))
	l.Apply(kill("b", start))
	l.Expire(start.Add(5 * time.Hour))
	same(t, "held", names(l), "a")
	l.Release(labels("a"), start.Add(5*time.Hour))
	l.Apply(kill("a", start)) // late, and so no reason to go sooner
	l.Expire(start.Add(6*time.Hour - time.Second))
	same(t, "retained", names(l), "a")
	l.Expire(start.Add(6 * time.Hour))
	same(t, "expired", names(l), "")
}

func TestAClockSteppedBackRetainsNothingForEver(t *testing.T) {
	l := New(limits)
	l.Apply(kill("a", start.AddDate(10, 0, 0)))
	l.Expire(start)
	same(t, "at the step", names(l), "a")
	l.Expire(start.Add(time.Hour))
	same(t, "an hour on", names(l), "")
}

func TestTheOldestDeadSeriesIsFolded(t *testing.T) {
	l := New(limits)
	l.Hold(labels("b"))
	l.AddPressure(labels("b"), event.FromPSI, window)
	l.Release(labels("a"), start)
	l.Apply(kill("a", start))
	l.Apply(kill("b", start))
	l.Release(labels("b"), start)
	l.Apply(kill("a", start))
	l.Apply(kill("c", start))
	same(t, "series", names(l), "(overflow) a c")
	l.Expire(start.AddDate(1, 0, 0))
	same(t, "overflow", l.Series(), []event.Series{{
		Labels: event.OverflowLabels(), Victims: 1, Pressure: map[event.PressureSource]event.Levels{event.FromPSI: window},
		OOMEvents: map[event.Reason]event.Tally{event.ReasonLimitExceeded: {Count: 1, Last: start}},
	}})
}

func TestRestoredSeriesWaitForTheirHolds(t *testing.T) {
	l := New(Limits{MaxLive: 4, MaxDead: 1, Retention: time.Hour})
	for _, name := range []string{"a\xff\xfe", "gone", "pressed", "pressed-gone"} {
		l.Hold(labels(name))
		l.AddPressure(labels(name), event.FromPSI, window)
	}
	l.Apply(kill("a\xff\xfe", start))
	l.Apply(kill("gone", start))

	l, now := restart(t, l), start.Add(9*time.Hour)
	l.Apply(kill("replayed", now))
	for _, name := range []string{"a\xff\xfe", "pressed", "replayed"} {
		l.Hold(labels(name))
	}
	l.Expire(now)
	same(t, "after the restart", names(l), "a\ufffd\ufffd gone pressed replayed")
	l.Expire(now.Add(time.Hour))
	same(t, "an hour on", names(l), "a\ufffd\ufffd pressed replayed")
}

func TestBadStateChangesNothing(t *testing.T) {
	l := New(limits)
	l.Apply(kill("a", start))
	for _, data := range []string{`{`, `null`, `{"version":2}`, `{"version":1,"series":[null]}`, `{"version":1,"series":[{},{}]}`} {
		if l.UnmarshalJSON([]byte(data)) == nil {
			t.Errorf("accepted %s", data)
		}
		same(t, "series", names(l), "a")
	}
}

func heap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestMemoryReturnsAfterChurn(t *testing.T) {
	const n = 10_000
	l, before := New(Limits{MaxLive: n, MaxDead: n, Retention: time.Hour}), heap()
	for i := range n {
		l.Hold(labels(fmt.Sprint(i)))
	}
	if each := (heap() - before) / n; each > 48 {
		t.Errorf("a hold takes %d bytes", each)
	}
	for i := range n {
		l.Apply(kill(fmt.Sprint(i), start))
		l.Release(labels(fmt.Sprint(i)), start)
	}
	same(t, "allocations of an idle Expire", testing.AllocsPerRun(3, func() { l.Expire(start) }), 0.0)
	l.Expire(start.Add(time.Hour))
	if left := heap() - before; left > 64<<10 {
		t.Errorf("%d bytes are left", left)
	}
	runtime.KeepAlive(l)
}

func TestAStepOfTheClockNeitherEndsNorProlongsARetention(t *testing.T) {
	for _, step := range []time.Duration{agetest.Year, -agetest.Year} {
		l, m := New(limits), agetest.Booted(start)
		after := func(run time.Duration) string {
			m.Run(run)
			l.FollowClock(m.Now())
			l.Expire(m.Now().Time)
			return names(l)
		}
		l.Hold(labels("live"))
		l.Apply(kill("live", start))
		l.Apply(kill("dead", start))
		after(30 * time.Minute)
		m.Step(step)
		same(t, "within the hour", after(29*time.Minute), "dead live")
		same(t, "after the hour", after(time.Minute), "live")
		member := l.Members()[0]
		same(t, "the end of a gone cgroup's row", member.Until, m.Now().Time)
		same(t, "the time of its kill", member.LastKillTime, start)
	}
}

// deadRecords returns the records that no live workload holds, oldest first.
func deadRecords(l *Ledger) []Record {
	records := make([]Record, 0, l.dead.Len())
	for element := l.dead.Front(); element != nil; element = element.Next() {
		if s := element.Value.(*series); s.Latest != nil {
			records = append(records, s.record())
		}
	}
	return records
}
