// Package episode tells lasting memory trouble from healthy reclaim, given one
// cgroup's counters, or the node's, about once a second. It has no clock or I/O.
package episode

import (
	"math/bits"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
)

// A state starts when it held in three of the last four seconds, and ends when
// it has not held for ten. The difference is what prevents flapping.
const (
	startWindow  = 4
	startSeconds = 3
	endSeconds   = 10
)

// byPriority lists the states, the most specific first.
var byPriority = [...]event.PressureState{event.Stuck, event.Throttled, event.Thrashing}

// Tracker follows one cgroup. The zero value is ready for its first Reading.
type Tracker struct {
	// recent holds the last readings, oldest first.
	recent []Reading
	// held has, for each state, a bit for each second, the latest lowest.
	held [len(byPriority)]uint16

	stream stream

	state int // index in byPriority plus one; 0 for none
	// first and lastHeld bound the present episode.
	first, lastHeld Reading
}

// State is the present episode's, or "".
func (t *Tracker) State() event.PressureState {
	if t.state == 0 {
		return ""
	}
	return byPriority[t.state-1]
}

// Calm says that there is no episode, and no sign of one coming.
func (t *Tracker) Calm() bool {
	return t.state == 0 && t.held == [len(byPriority)]uint16{}
}

// Starting says that there is no episode, but that a state held in the last second.
func (t *Tracker) Starting() bool {
	return t.state == 0 && slices.ContainsFunc(t.held[:], func(held uint16) bool { return held&1 != 0 })
}

// Observe takes the next reading, and returns the edges that it makes: none, a
// start, an end, or an end and a start. Their Message is left to the caller.
func (t *Tracker) Observe(now Reading) (edges []event.Pressure) {
	t.recent = append(t.recent[max(0, len(t.recent)-startWindow):], now)
	if len(t.recent) == 1 {
		return nil
	}
	second := span{from: t.recent[len(t.recent)-2], to: now}
	// An open episode goes on for as long as its pages keep coming back.
	second.streaming = t.stream.explains(second) && t.state == 0
	starting := 0
	for i, state := range byPriority {
		t.held[i] = t.held[i] << 1 & (1<<endSeconds - 1)
		judged := second
		if state == event.Throttled && now.Stalled == nil {
			// A throttled task sleeps for up to 2 s, and without PSI only its next hit shows it.
			judged.from = t.recent[max(0, len(t.recent)-3)]
		}
		if judged.shows(state) {
			t.held[i] |= 1
		}
		if starting == 0 && t.lasting(i) {
			starting = i + 1
		}
	}
	if t.state != 0 {
		held := t.held[t.state-1]
		if held&1 != 0 {
			t.lastHeld = now
		}
		if held == 0 || (starting != 0 && starting < t.state) {
			edges = t.End()
		}
	}
	if t.state == 0 && starting != 0 {
		t.state, t.first, t.lastHeld = starting, t.recent[0], now
		edges = append(edges, span{from: t.first, to: now}.evidence(t.State(), event.PhaseStart))
	}
	return edges
}

func (t *Tracker) lasting(state int) bool {
	return bits.OnesCount16(t.held[state]&(1<<startWindow-1)) >= startSeconds
}

// End closes the present episode, if there is one, as when its cgroup is removed.
func (t *Tracker) End() []event.Pressure {
	if t.state == 0 {
		return nil
	}
	end := span{from: t.first, to: t.lastHeld}.evidence(t.State(), event.PhaseEnd)
	t.state = 0
	return []event.Pressure{end}
}

// Reading is a cgroup's counters at one time. A nil one is not kept by this kernel.
type Reading struct {
	At time.Duration
	// HighHits, LimitHits and OOMs are the cgroup's own.
	HighHits, LimitHits, OOMs uint64
	// Kills is the host's count of OOM kills, less those known to be in other cgroups.
	Kills uint64
	// OverHigh means that usage is well above memory.high.
	OverHigh bool
	// Blocked means that tasks wait in an OOM with the v1 killer disabled.
	Blocked                          bool
	Stalled                          *time.Duration
	Refaults, Reclaimed, MajorFaults *uint64
	// Restored counts the refaults of pages that the kernel found to be in use.
	Restored *uint64
	// SizePages is the limit that causes the reclaim, and CachePages how much of it is page cache. They are 0 if unknown.
	SizePages, CachePages uint64
	// MappedPages is how much of that cache processes have mapped.
	MappedPages uint64
	// RefaultSampling is N if the kernel may count only one refault in N, and 0 if it counts all.
	RefaultSampling uint64
	// Node marks a reading of the whole node, whose LimitHits rises whenever it is short.
	Node bool
}
