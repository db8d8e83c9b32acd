package episode

import (
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
)

const sizePages = 10000

// stretch is some seconds in each of which half the domain's size is reclaimed, while tasks stall.
type stretch struct {
	seconds                         int
	refaults, restored, majorFaults uint64
	idle                            bool
}

func firstPass(seconds int) stretch { return stretch{seconds: seconds} }
func again(seconds int) stretch     { return stretch{seconds: seconds, refaults: sizePages / 2} }

func pause(seconds int) stretch { return stretch{seconds: seconds, idle: true} }

// edgesOf plays stretches from a first reading that describes the domain.
func edgesOf(now Reading, stretches []stretch) []event.Pressure {
	var tracker Tracker
	now.SizePages, now.Stalled, now.Refaults, now.Reclaimed, now.Restored, now.MajorFaults = sizePages, new(time.Duration), new(uint64), new(uint64), new(uint64), new(uint64)
	edges := tracker.Observe(now)
	for _, s := range stretches {
		for range s.seconds {
			now.At += time.Second
			if !s.idle {
				now.LimitHits++
				now.Stalled, now.Reclaimed = new(*now.Stalled+300*time.Millisecond), new(*now.Reclaimed+sizePages/2)
				now.Refaults, now.Restored, now.MajorFaults = new(*now.Refaults+s.refaults), new(*now.Restored+s.restored), new(*now.MajorFaults+s.majorFaults)
			}
			edges = append(edges, tracker.Observe(now)...)
		}
	}
	return edges
}

func TestStreamingIsNotThrashing(t *testing.T) {
	for name, test := range map[string]struct {
		cachePercent uint64
		stretches    []stretch
		thrashes     bool
	}{
		"two passes over six times the limit": {95, []stretch{firstPass(10), again(12)}, false},
		"many passes":                         {95, []stretch{firstPass(10), again(100)}, false},
		"the same file the next night":        {95, []stretch{firstPass(10), pause(99), again(12)}, false},
		"two passes beside a heap":            {25, []stretch{firstPass(10), again(12)}, false},
		"an endless loop beside a heap":       {25, []stretch{firstPass(10), again(20)}, true},
		"a small loop beside a heap":          {25, []stretch{firstPass(1), again(4)}, true},
		"a small loop long after a stream":    {25, []stretch{firstPass(10), pause(20), again(4)}, true},
		"a loop that just does not fit":       {95, []stretch{firstPass(1), again(4)}, true},
		"a small loop just after two passes":  {25, []stretch{firstPass(10), again(11), firstPass(1), again(4)}, true},
		"faults all over a large file":        {95, []stretch{firstPass(10), {seconds: 4, refaults: 4000, majorFaults: 200}}, true},
		"reads of a large file's hot pages":   {95, []stretch{firstPass(10), {seconds: 4, refaults: 4000, restored: 2000}}, true},
	} {
		cache := sizePages * test.cachePercent / 100
		if edges := edgesOf(Reading{CachePages: cache, MappedPages: cache}, test.stretches); (len(edges) > 0) != test.thrashes {
			t.Errorf("%s: got %+v", name, edges)
		}
	}
}

func TestAFileThatIsReadMayComeBackOnce(t *testing.T) {
	for name, test := range map[string]struct {
		cachePercent uint64
		stretches    []stretch
		thrashes     bool
	}{
		"a backup a little larger than RAM":   {95, []stretch{firstPass(1), again(3)}, false},
		"a backup beside a heap":              {25, []stretch{firstPass(3), again(4)}, false},
		"read back ten minutes later":         {25, []stretch{firstPass(10), pause(600), again(11)}, false},
		"a second backup after a loop":        {25, []stretch{firstPass(1), again(3), pause(60), firstPass(3), again(4)}, false},
		"read back again and again":           {25, []stretch{firstPass(3), again(8)}, true},
		"a loop that just does not fit":       {95, []stretch{firstPass(1), again(7)}, true},
		"a loop that a growing heap squeezes": {25, []stretch{again(4)}, true},
		"a loop hours after a backup":         {25, []stretch{firstPass(10), pause(7200), again(4)}, true},
		"programs fault during the backup":    {25, []stretch{firstPass(10), {seconds: 4, refaults: 4000, majorFaults: 200}}, true},
	} {
		if edges := edgesOf(Reading{Node: true, CachePages: sizePages * test.cachePercent / 100}, test.stretches); (len(edges) > 0) != test.thrashes {
			t.Errorf("%s: got %+v", name, edges)
		}
	}
}

func TestRefaultsThatMGLRUDoesNotCount(t *testing.T) {
	for _, test := range []struct {
		numaNodes, countedPercent uint64
		thrashes                  bool
	}{{2, 40, true}, {4, 20, true}, {0, 40, false}, {1, 40, false}, {2, 15, false}, {16, 10, false}} {
		node := Reading{Node: true, CachePages: sizePages / 4, MappedPages: sizePages / 4, RefaultSampling: test.numaNodes}
		if edges := edgesOf(node, []stretch{{seconds: 5, refaults: sizePages / 2 * test.countedPercent / 100}}); (len(edges) > 0) != test.thrashes {
			t.Errorf("%+v: got %+v", test, edges)
		}
	}
}

func TestNodeMessage(t *testing.T) {
	party := func(name string, mebibytes uint64) *event.Party {
		return &event.Party{Workload: event.Workload{Cgroup: "/" + name, Name: name}, Bytes: mebibytes << 20}
	}
	for want, edge := range map[string]event.Pressure{
		"The node is thrashing.": {},
		"The node is thrashing: 95% of reclaimed pages come back, and tasks stall 43% of the time. db holds 300 MiB and grew by 80 MiB; web waits the most.": {
			RefaultRatio: new(0.95), StallRatio: new(0.43), Holder: party("db", 300), Grower: party("db", 80), Stalled: party("web", 0),
		},
		"The node is thrashing. db holds 300 MiB; job grew by 80 MiB.": {Holder: party("db", 300), Grower: party("job", 80)},
		"The node is no longer thrashing, after 20 s.":                 {State: event.Thrashing, Phase: event.PhaseEnd, Seconds: 20},
	} {
		if got := NodeMessage(edge); got != want {
			t.Errorf("\n got %s\nwant %s", got, want)
		}
	}
}

func TestWithoutPSIALongReadAheadDoesNotHideThrashing(t *testing.T) {
	for name, test := range map[string]struct {
		cachePercent, refaults, majorFaults uint64
		thrashes                            bool
	}{
		"the whole cache again and again":     {16, sizePages, 2, true},
		"no task ever waits for a page":       {16, sizePages, 0, false},
		"only a part of the cache comes back": {90, sizePages / 2, 2, false},
		"a trickle through a tiny cache":      {2, sizePages / 10, 2, false},
	} {
		var tracker Tracker
		for second := range uint64(10) {
			tracker.Observe(Reading{
				At: time.Duration(second) * time.Second, LimitHits: second, SizePages: sizePages, CachePages: sizePages * test.cachePercent / 100,
				Refaults: new(second * test.refaults), Reclaimed: new(second * test.refaults), MajorFaults: new(second * test.majorFaults),
			})
		}
		if (tracker.State() == event.Thrashing) != test.thrashes {
			t.Errorf("%s: the state is %q", name, tracker.State())
		}
	}
}
