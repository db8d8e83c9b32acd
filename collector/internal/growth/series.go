package growth

import (
	"math"
	"time"
)

// A series is kept at several time scales, each twice as coarse as the one before.
// The finest spans 12 s and the coarsest over a day.
const (
	scales         = 14
	steps          = 4
	finestInterval = 3 * time.Second
	unknown        = -1
	// A rise is a new high by this part of the need, and by more than two of the kernel's batches.
	riseShare, leastRise = 200, 512 << 10
	// highMemory is how long a high counts once the need is below it.
	highMemory = 10 * time.Minute
)

// Series is a need over time, in constant space. It keeps the lowest value of each
// interval, because garbage and spikes come and go while a leak raises the floor.
// The zero value is empty.
type Series struct {
	// floors holds, for each scale, the last few intervals, oldest first. The last one is still open.
	floors  [scales][steps + 1]float32
	last    uint64
	at      time.Duration
	started bool
	// high is the most that was needed lately, at highAt. The latest sample passed the high before it by risen, after took.
	high, risen  uint64
	highAt, took time.Duration
	climb        climb
}

func intervalOf(scale int) time.Duration { return finestInterval << scale }

// Add takes the next sample. The size is taken to have stood still since the one before.
func (s *Series) Add(at time.Duration, size uint64) {
	for scale := range s.floors {
		floors, interval := &s.floors[scale], intervalOf(scale)
		passed, between := int(min(at/interval-s.at/interval, steps+1)), float32(s.last)
		if !s.started {
			passed, between = steps+1, unknown
		}
		for range passed {
			copy(floors[:], floors[1:])
			floors[steps] = between
		}
		if passed > 0 || float32(size) < floors[steps] {
			floors[steps] = float32(size)
		}
	}
	s.risen = 0
	switch {
	case !s.started, size < s.high/2, size < s.high && at-s.highAt > highMemory:
		s.high, s.highAt = size, at
	case size > s.high+max(size/riseShare, leastRise):
		s.risen, s.took = size-s.high, max(at-s.highAt, time.Second)
		s.high, s.highAt = size, at
	}
	s.climb.add(at, size)
	s.last, s.at, s.started = size, at, true
}

// ForgetHigh is for a kill, since what replaces the victim grows from below the old high. A nil series has none.
func (s *Series) ForgetHigh() {
	if s != nil {
		s.high = math.MaxUint64
	}
}

// At is the time of the last sample.
func (s *Series) At() time.Duration { return s.at }

// Rise returns by how much the last sample passed the high before it, if it did, and how long that took. It shows
// growth sooner than the floors do, and a heap that is collected again and again still has none.
func (s *Series) Rise() (risen uint64, took time.Duration) { return s.risen, s.took }

// Growth is by how much the floor rose in about the span before now, or since the first sample. A fall is 0, as is a nil series.
func (s *Series) Growth(now, span time.Duration) uint64 {
	if s == nil {
		return 0
	}
	scale := 0
	for scale < scales-1 && steps*intervalOf(scale) < span {
		scale++
	}
	upToNow := *s
	upToNow.Add(now, s.last)
	floors := upToNow.floors[scale]
	for _, floor := range floors {
		if floor != unknown {
			return uint64(max(floors[steps]-floor, 0))
		}
	}
	return 0
}

// floor is the lowest value so far in the open interval of a scale.
func (s *Series) floor(scale int) uint64 { return uint64(s.floors[scale][steps]) }

// rises returns how much the floor rose in each step of a scale. It is false until the series is that old.
func (s *Series) rises(scale int) (rises [steps]float64, ok bool) {
	floors := s.floors[scale]
	for i := range rises {
		rises[i] = float64(floors[i+1] - floors[i])
	}
	return rises, s.started && floors[0] != unknown
}

// steadyRate is the growth each second at a scale, or 0 unless every step has had its share and it still goes on.
func (s *Series) steadyRate(scale int) float64 {
	rises, ok := s.rises(scale)
	floors, interval := s.floors[scale], intervalOf(scale)
	mean := float64(floors[steps]-floors[0]) / steps
	for _, rise := range rises {
		// Each step must make a third of the mean, so that one jump is not a trend.
		if !ok || rise <= 0 || rise < mean/3 {
			return 0
		}
	}
	rate := mean / interval.Seconds()
	if float64(float32(s.last)-floors[steps]) < rate*(s.at%interval-finestInterval).Seconds()/2 {
		return 0
	}
	return rate
}

// levellingOff says whether, at some scale, each step rose clearly less than the one before, as in a warm-up.
func (s *Series) levellingOff() bool {
	for scale := range scales {
		rises, slowing := s.rises(scale)
		for i := 1; i < steps; i++ {
			slowing = slowing && rises[i] > 0 && rises[i] < rises[i-1]*0.85
		}
		if slowing {
			return true
		}
	}
	return false
}
