package episode

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/oomwhy/oomwhy/collector/event"
)

// second is what one second adds to a cgroup's counters.
type second struct {
	highHits, limitHits, ooms, kills uint64
	reclaimed, refaults, majorFaults uint64
	stallPercent                     time.Duration
	overHigh, blocked                bool
}

// A timeline has one of these letters for each second.
var seconds = map[rune]second{
	'.': {},
	'c': {limitHits: 400, reclaimed: 20000, stallPercent: 3},                                       // a cold cache
	'r': {limitHits: 400, reclaimed: 20000, refaults: 19000, stallPercent: 3},                      // a file read again, with no wait
	'w': {limitHits: 400, reclaimed: 20000, stallPercent: 40},                                      // waiting for writeback
	'h': {highHits: 400, reclaimed: 20000, stallPercent: 3},                                        // a cold cache at memory.high
	'k': {limitHits: 20, ooms: 1, kills: 1},                                                        // a crash loop
	'T': {limitHits: 400, reclaimed: 10000, refaults: 9500, majorFaults: 300, stallPercent: 25},    // thrashing
	'H': {highHits: 30, overHigh: true, stallPercent: 90},                                          // held at memory.high
	'Z': {overHigh: true, stallPercent: 100},                                                       // asleep there
	'S': {limitHits: 3000, ooms: 190},                                                              // nobody killable
	'D': {blocked: true},                                                                           // the killer disabled
	'A': {highHits: 30, limitHits: 400, ooms: 190, reclaimed: 100, refaults: 95, stallPercent: 90}, // all at once
}

// play feeds a timeline to a tracker, and returns the edges by the second that made them.
func play(tracker *Tracker, timeline string, psi bool) (log []string, edges []event.Pressure) {
	var sum second
	for at, letter := range "." + timeline {
		s := seconds[letter]
		sum = second{
			highHits: sum.highHits + s.highHits, limitHits: sum.limitHits + s.limitHits, ooms: sum.ooms + s.ooms, kills: sum.kills + s.kills,
			reclaimed: sum.reclaimed + s.reclaimed, refaults: sum.refaults + s.refaults, majorFaults: sum.majorFaults + s.majorFaults,
			stallPercent: sum.stallPercent + s.stallPercent,
		}
		reading := Reading{
			At: time.Duration(at) * time.Second, HighHits: sum.highHits, LimitHits: sum.limitHits, OOMs: sum.ooms, Kills: sum.kills,
			OverHigh: s.overHigh, Blocked: s.blocked, Refaults: new(sum.refaults), Reclaimed: new(sum.reclaimed), MajorFaults: new(sum.majorFaults),
		}
		if psi {
			reading.Stalled = new(sum.stallPercent * time.Second / 100)
		}
		for _, edge := range tracker.Observe(reading) {
			log, edges = append(log, fmt.Sprintf("%s %s", edge.State, edge.Phase)), append(edges, edge)
		}
	}
	return log, edges
}

func checkEdges(t *testing.T, timeline string, psi bool, want ...string) {
	t.Helper()
	if got, _ := play(&Tracker{}, timeline, psi); !slices.Equal(got, want) {
		t.Errorf("%s with PSI %t: got %q, want %q", timeline, psi, got, want)
	}
}

var rest = strings.Repeat(".", 15)

func TestTroubleStartsWithinTenSecondsAndEndsOnce(t *testing.T) {
	for letter, state := range map[string]string{"T": "thrashing", "H": "throttled", "S": "stuck", "D": "stuck"} {
		for _, psi := range []bool{true, false} {
			checkEdges(t, rest+strings.Repeat(letter, 9), psi, state+" start")
			checkEdges(t, strings.Repeat(letter, 300)+rest, psi, state+" start", state+" end")
		}
	}
	checkEdges(t, "HZHZHZHZH", true, "throttled start")
}

func TestHealthyReclaimAndBlipsRaiseNothing(t *testing.T) {
	for _, pattern := range []string{".", "c", "r", "w", "h", "k", "TT...", "H....", "S...."} {
		for _, psi := range []bool{true, false} {
			checkEdges(t, strings.Repeat(pattern, 60), psi)
		}
	}
}

func TestPausesDoNotEndAnEpisode(t *testing.T) {
	checkEdges(t, strings.Repeat("TTTT........", 10)+rest, true, "thrashing start", "thrashing end")
	checkEdges(t, "TTTT"+rest+"TTTT", true, "thrashing start", "thrashing end", "thrashing start")
}

func TestTheMostSpecificStateWins(t *testing.T) {
	checkEdges(t, "AAAAAAAAAAAA", true, "stuck start")
	checkEdges(t, "TTTTTHHHHHSSSSS", true, "thrashing start", "thrashing end", "throttled start", "throttled end", "stuck start")
	checkEdges(t, strings.Repeat("SSSSTTTTT", 10), true, "stuck start")
	checkEdges(t, "SSSS"+strings.Repeat("T", 15), true, "stuck start", "stuck end", "thrashing start")
}

func TestEdgesAlternateOnAnyTimeline(t *testing.T) {
	const letters = ".crwhkTHZSDA"
	for seed := range uint64(200) {
		random, timeline := rand.New(rand.NewPCG(seed, 0)), ""
		for range 40 {
			timeline += strings.Repeat(string(letters[random.IntN(len(letters))]), 1+random.IntN(8))
		}
		var tracker Tracker
		_, edges := play(&tracker, timeline+rest, seed%2 == 0)
		if len(edges) == 0 || len(edges)%2 != 0 || !tracker.Calm() || tracker.State() != "" {
			t.Fatalf("seed %d: %d edges, and the state is %q at rest", seed, len(edges), tracker.State())
		}
		for pair := range slices.Chunk(edges, 2) {
			if start, end := pair[0], pair[1]; start.Phase != "start" || end.Phase != "end" || start.State != end.State || end.Seconds < start.Seconds {
				t.Fatalf("seed %d: %+v is followed by %+v", seed, start, end)
			}
		}
	}
}

func TestTheEndHasTheWholeEpisodesEvidence(t *testing.T) {
	for _, test := range []struct {
		letter string
		psi    bool
		want   event.Pressure
	}{
		{"T", true, event.Pressure{State: "thrashing", StallRatio: new(0.25), RefaultRatio: new(0.95)}},
		{"T", false, event.Pressure{State: "thrashing", RefaultRatio: new(0.95)}},
		{"H", true, event.Pressure{State: "throttled", StallRatio: new(0.9), HighEvents: new(uint64(600))}},
		{"S", false, event.Pressure{State: "stuck", OOMEvents: new(uint64(3800))}},
		{"D", false, event.Pressure{State: "stuck", KillerDisabled: true}},
	} {
		_, edges := play(&Tracker{}, strings.Repeat(test.letter, 20)+rest, test.psi)
		test.want.Phase, test.want.Seconds = "end", 20
		if diff := cmp.Diff([]event.Pressure{test.want}, edges[min(1, len(edges)):]); diff != "" {
			t.Errorf("%s with PSI %t (-want +got):\n%s", test.letter, test.psi, diff)
		}
	}
}

func TestEndClosesAnOpenEpisodeOnce(t *testing.T) {
	var tracker Tracker
	if play(&tracker, "HHHHHH", true); tracker.State() != event.Throttled || tracker.Calm() {
		t.Fatalf("the state is %q", tracker.State())
	}
	if first, again := tracker.End(), tracker.End(); len(first) != 1 || first[0].Phase != "end" || again != nil || tracker.State() != "" {
		t.Errorf("got %+v, then %+v", first, again)
	}
}

func TestMessage(t *testing.T) {
	limit := new(uint64(64 << 20))
	for want, got := range map[string]string{
		"app is thrashing under its own memory limit of 64 MiB: 95% of reclaimed pages come back, and it stalls 25% of the time.": Message(
			event.Pressure{State: "thrashing", RefaultRatio: new(0.95), StallRatio: new(0.25)}, "app", "", limit),
		"app is thrashing under the memory limit on /pod.": Message(event.Pressure{State: "thrashing"}, "app", "/pod", nil),
		"app is held at the memory.high of 64 MiB on /pod, and stalls 90% of the time.": Message(
			event.Pressure{State: "throttled", StallRatio: new(0.9)}, "app", "/pod", limit),
		"app is stuck at its own memory limit of 64 MiB, with no process that may be killed.": Message(event.Pressure{State: "stuck"}, "app", "", limit),
		"app is stuck at its own memory limit, because the OOM killer is disabled there.": Message(
			event.Pressure{State: "stuck", KillerDisabled: true}, "app", "", nil),
		"app is no longer stuck, after 20 s.": Message(event.Pressure{State: "stuck", Phase: "end", Seconds: 20.2}, "app", "", limit),
	} {
		if got != want {
			t.Errorf("\n got %s\nwant %s", got, want)
		}
	}
}

func TestThrottledWithoutPSIThoughTasksSleepThroughSeconds(t *testing.T) {
	checkEdges(t, strings.Repeat("HZ", 30), false, "throttled start")
}
