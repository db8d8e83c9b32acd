package host

import (
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/internal/mem"
)

func TestWhatReadingsShow(t *testing.T) {
	sized := func(anon uint64) mem.ProcessUsage {
		return mem.ProcessUsage{Footprint: mem.Footprint{AnonBytes: &anon}}
	}
	type seen struct {
		threads int
		anon    uint64
		asleep  bool
	}
	for name, c := range map[string]struct {
		readings []seen
		atKill   uint64
		want     mem.Habits
	}{
		"threads that keep coming": {[]seen{{10, 1000, false}, {50, 2000, false}, {90, 3000, false}}, 3000, mem.Habits{Threads: 90, NewThreads: 80, NewThreadBytes: 2000}},
		"and then a stall":         {[]seen{{10, 1000, false}, {90, 3000, false}, {90, 3000, false}}, 3000, mem.Habits{Threads: 90, NewThreads: 80, NewThreadBytes: 2000}},
		"a pool, and then a leak":  {[]seen{{10, 1000, false}, {90, 2000, false}, {90, 3000, false}}, 3000, mem.Habits{Threads: 90}},
		"at rest":                  {[]seen{{1, 1000, true}, {1, 1000, true}}, 1000, mem.Habits{Threads: 1, Asleep: true, Resting: true}},
		"grown since":              {[]seen{{1, 1000, true}, {1, 1000, true}}, 1500, mem.Habits{Threads: 1}},
		"waiting for memory":       {[]seen{{1, 1000, false}, {1, 1000, false}}, 1000, mem.Habits{Threads: 1}},
		"seen once":                {[]seen{{1, 1000, true}}, 1000, mem.Habits{Threads: 1, Asleep: true}},
	} {
		var trail Trail
		for i, r := range c.readings {
			trail.add(status{ProcessUsage: sized(r.anon), threads: r.threads, asleep: r.asleep}, time.Unix(int64(i), 0))
		}
		if got := trail.Habits(sized(c.atKill)); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
