package episode

import (
	"math"

	"github.com/oomwhy/oomwhy/collector/event"
)

// A cold read refaults nothing and stalls a few percent. Thrashing refaults over
// 90% and stalls from 20%; a heap held at memory.high stalls about 90%.
const (
	thrashingRefaults = 0.5
	thrashingStall    = 0.1
	throttledStall    = 0.5
	// The node's figure is an average over its busy CPUs, so other work dilutes it.
	nodeThrashingStall = 0.05
	// Fewer pages than this in a second make a ratio meaningless.
	fewestReclaimed = 64
	// Where there is no PSI, this many major faults in a second stand for stalling.
	fewestMajorFaults = 10
	// Reading back less than 1/tricklePart of the limit in a second is a trickle, even if that is the whole cache.
	tricklePart = 4
	// A larger factor would make thrashing of the few refaults that go with any reclaim.
	maxRefaultSampling = 4
)

// span is the time between two readings.
type span struct {
	from, to Reading
	// streaming says that its refaults are no sign of trouble.
	streaming bool
}

func (s span) shows(state event.PressureState) bool {
	stall := s.stallRatio()
	switch state {
	case event.Stuck:
		return s.to.Blocked || (s.to.OOMs > s.from.OOMs && s.to.Kills <= s.from.Kills)
	case event.Throttled:
		hit := s.to.HighHits > s.from.HighHits
		if stall == nil {
			return hit && (s.to.OverHigh || s.thrashes())
		}
		// A throttled task sleeps for up to 2 s, so a second can pass without a hit.
		return ((hit || s.to.OverHigh) && *stall >= throttledStall) || (hit && s.thrashes())
	}
	return s.to.LimitHits > s.from.LimitHits && s.thrashes()
}

func (s span) thrashes() bool {
	refaults, stall := s.refaultRatio(), s.stallRatio()
	if s.streaming || refaults == nil || *refaults < thrashingRefaults {
		return false
	}
	if stall != nil && s.to.Node {
		return *stall >= nodeThrashingStall
	}
	if stall != nil {
		return *stall >= thrashingStall
	}
	faults, _ := rise(s.from.MajorFaults, s.to.MajorFaults)
	return faults >= fewestMajorFaults || faults > 0 && s.rereadsItsCache()
}

// rereadsItsCache says that as much came back as the whole cache holds, and that this is no trickle.
// A disk that reads megabytes ahead brings all that in with only a few major faults.
func (s span) rereadsItsCache() bool {
	return s.to.SizePages > 0 && s.refaults() >= max(s.to.CachePages, s.to.SizePages/tricklePart)
}

func (s span) stallRatio() *float64 {
	if s.from.Stalled == nil || s.to.Stalled == nil || s.to.At <= s.from.At {
		return nil
	}
	return ratio(float64(*s.to.Stalled-*s.from.Stalled), float64(s.to.At-s.from.At))
}

// refaults makes up for those that the kernel does not count, up to all that was reclaimed.
func (s span) refaults() uint64 {
	counted, _ := rise(s.from.Refaults, s.to.Refaults)
	reclaimed, _ := rise(s.from.Reclaimed, s.to.Reclaimed)
	return max(counted, min(counted*min(s.to.RefaultSampling, maxRefaultSampling), reclaimed))
}

func (s span) refaultRatio() *float64 {
	_, refaultsKnown := rise(s.from.Refaults, s.to.Refaults)
	reclaimed, reclaimedKnown := rise(s.from.Reclaimed, s.to.Reclaimed)
	if !refaultsKnown || !reclaimedKnown || reclaimed < fewestReclaimed {
		return nil
	}
	return ratio(float64(s.refaults()), float64(reclaimed))
}

func (s span) evidence(state event.PressureState, phase event.Phase) event.Pressure {
	pressure := event.Pressure{
		State: state, Phase: phase, Seconds: math.Round((s.to.At-s.from.At).Seconds()*10) / 10,
		StallRatio: s.stallRatio(), RefaultRatio: s.refaultRatio(), KillerDisabled: s.to.Blocked,
	}
	if s.to.HighHits > s.from.HighHits {
		pressure.HighEvents = new(s.to.HighHits - s.from.HighHits)
	}
	if s.to.OOMs > s.from.OOMs {
		pressure.OOMEvents = new(s.to.OOMs - s.from.OOMs)
	}
	return pressure
}

func rise(from, to *uint64) (uint64, bool) {
	if from == nil || to == nil || *to < *from {
		return 0, false
	}
	return *to - *from, true
}

// ratio is between 0 and 1: its two counts are not read at the same instant.
func ratio(part, whole float64) *float64 {
	return new(math.Round(min(max(part/whole, 0), 1)*1000) / 1000)
}
