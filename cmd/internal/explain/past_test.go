package explain

import (
	"strings"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/history"
	"github.com/oomwhy/oomwhy/exporter/render"
	"github.com/oomwhy/oomwhy/testenv/screentest"
)

// killAt is a kill some minutes before the sample's, of a process of some minutes of age, or of an unknown age for 0.
func killAt(before, age time.Duration) *event.Event {
	e := screentest.Leak()
	e.Time, e.Victims[0].StartTime = e.Time.Add(-before*time.Minute), time.Time{}
	if age > 0 {
		e.Victims[0].StartTime = e.Time.Add(-age * time.Minute)
	}
	return e
}

func TestEarlierKillsInASentence(t *testing.T) {
	for want, past := range map[string]Past{
		"": {},
		"The fourth kill in 2 h, each about 30 min after a start.":     {Kills: []*event.Event{killAt(120, 28), killAt(80, 33), killAt(40, 30)}},
		"The third kill in 2 h.":                                       {Kills: []*event.Event{killAt(120, 5), killAt(40, 30)}},
		"The second kill in 40 min.":                                   {Kills: []*event.Event{killAt(40, 0)}},
		"At least the second kill in 3 days.":                          {Kills: []*event.Event{killAt(3*24*60, 0)}, More: true},
		"The second kill in 10 min. 1 more came in the 5 days before.": {Kills: []*event.Event{killAt(5*24*60, 0), killAt(10, 0)}},
	} {
		if got := past.sentence(killAt(0, 30)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTheChartReachesBackOnlyToItsOwnRise(t *testing.T) {
	// points run for six hours up to some time before the kill, from one need to another in MiB.
	points := func(before time.Duration, from, to int, last history.Flags) (all []history.Point) {
		const count = 72
		for i := range count {
			level := history.Pages(from*256 + (to-from)*256*i/count)
			start := screentest.Time().Add(-before - time.Duration(count-i)*history.Step)
			all = append(all, history.Point{Start: start.Unix(), Seconds: 300, Watched: 300, Low: level, Mean: level, Peak: level})
		}
		all[count-1].Flags = last
		return all
	}
	slow, sudden := screentest.History(55, 55, 56), screentest.History(12, 30, 56)
	for name, c := range map[string]struct {
		points  []history.Point
		history []event.Sample
		long    bool
	}{
		"a slow leak":                    {points(0, 8, 56, history.Killed), slow, true},
		"a flat need":                    {points(0, 55, 55, 0), slow, false},
		"a spike after a little growth":  {points(0, 8, 12, 0), sudden, false},
		"the rise of the run before":     {points(time.Minute, 8, 56, history.Killed), slow, false},
		"a rise that ended hours before": {points(3*time.Hour, 8, 56, 0), slow, false},
	} {
		e := screentest.Leak()
		e.History = c.history
		screen := strings.Join(LinesAfter(Past{Points: c.points}, e, render.Style{}), "\n")
		screentest.Safe(t, screen, widest)
		if strings.Contains(screen, "└ -6 h ─") != c.long || !c.long && screen != strings.Join(Lines(e, render.Style{}), "\n") {
			t.Errorf("%s:\n%s", name, screen)
		}
	}
}

func TestAHigherLimitThatFilledToo(t *testing.T) {
	kill := func(limit uint64, cause event.Cause, trend event.Trend) *event.Event {
		e := screentest.Leak()
		e.Memory.LimitBytes, e.Diagnosis = mib(limit), &event.Diagnosis{Cause: cause, Trend: trend}
		return e
	}
	const heap, steady = event.CauseHeap, event.TrendSteadyGrowth
	for name, kills := range map[string][2]*event.Event{
		"a leak":         {kill(32, heap, steady), kill(56, heap, steady)},
		"the same limit": {kill(56, heap, steady), kill(56, heap, steady)},
		"a lower limit":  {kill(96, heap, steady), kill(56, heap, steady)},
		"a spike":        {kill(32, heap, event.TrendSpike), kill(56, heap, steady)},
		"a cache":        {kill(32, event.CauseCacheSetting, steady), kill(56, event.CauseCacheSetting, steady)},
	} {
		screen := strings.Join(LinesAfter(Past{Kills: kills[:1]}, kills[1], render.Style{}), "\n")
		if strings.Contains(screen, "points to") != (name == "a leak") {
			t.Errorf("%s:\n%s", name, screen)
		}
	}
}
