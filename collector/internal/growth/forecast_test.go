package growth

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

const (
	capacity   = 1 << 30
	warnBefore = 10 * time.Minute
	hour       = 3600
)

// shape gives the percent of the capacity that is needed at a second.
type shape func(second float64) float64

func leak(from, seconds float64) shape {
	return func(s float64) float64 { return from + (100-from)*s/seconds }
}

func sawtooth(low, high, period float64) shape {
	return func(s float64) float64 { return low + (high-low)*math.Mod(s, period)/period }
}

func warmUp(to, seconds float64) shape {
	return func(s float64) float64 { return to * min(s/seconds, 1) }
}

func (a shape) plus(b shape) shape { return func(s float64) float64 { return a(s) + b(s) } }

func (a shape) then(after float64, b shape) shape {
	return func(s float64) float64 {
		if s < after {
			return a(s)
		}
		return b(s - after)
	}
}

func flat(percent float64) shape { return func(float64) float64 { return percent } }

// run is a predictor on a simulated clock, with uneven ticks and a little noise.
type run struct {
	Predictor
	series   Series
	random   *rand.Rand
	now      time.Duration
	capacity uint64
}

func eachSeed(test func(*run)) {
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 0))
		test(&run{random: random, now: time.Duration(random.Int64N(int64(48 * time.Hour))), capacity: capacity})
	}
}

// play follows a shape for some seconds, or until it is full. It returns the warnings.
func (r *run) play(need shape, seconds float64) (warnings []Forecast) {
	for start := r.now; (r.now - start).Seconds() < seconds; r.now += time.Second + time.Duration(r.random.IntN(50))*time.Millisecond {
		size := uint64((need((r.now - start).Seconds()) + r.random.Float64()*0.3) / 100 * capacity)
		if size >= r.capacity {
			break
		}
		if f, ok := r.observe(Reading{r.now, size, r.capacity}); ok && r.Due(f, warnBefore) {
			r.Warn(f)
			warnings = append(warnings, f)
		}
	}
	return warnings
}

func TestALeakGetsOneWarningInTime(t *testing.T) {
	stairs := func(s float64) float64 { return 10 * math.Floor(s/30) }
	for name, test := range map[string]struct {
		need      shape
		leastLead time.Duration
	}{
		"35 s":                    {leak(0, 35), 5 * time.Second},
		"10 minutes":              {leak(0, 600), 100 * time.Second},
		"6 hours":                 {leak(20, 6*hour), 8 * time.Minute},
		"a day":                   {leak(50, 24*hour), 5 * time.Minute},
		"in steps":                {stairs, 30 * time.Second},
		"after a warm-up":         {warmUp(50, 20).then(20, leak(50, 300)), 90 * time.Second},
		"after a rest at 90%":     {flat(90).then(hour, leak(90, 60)), 30 * time.Second},
		"after a spike to 97%":    {flat(97).then(5, leak(30, hour/2)), 5 * time.Minute},
		"6 hours under a GC":      {leak(20, 6*hour).plus(sawtooth(0, 15, 20)), 5 * time.Minute},
		"an hour under a slow GC": {leak(20, hour).plus(sawtooth(0, 20, 120)), 30 * time.Second},
	} {
		eachSeed(func(r *run) {
			warnings := r.play(test.need, 25*hour)
			if len(warnings) != 1 {
				t.Errorf("%s: %d warnings: %+v", name, len(warnings), warnings)
			} else if lead := r.now - warnings[0].At; lead < test.leastLead || warnings[0].Left > warnBefore {
				t.Errorf("%s: warned %s before the limit: %+v", name, lead, warnings[0])
			}
		})
	}
}

func TestTheTimeLeftIsAboutRight(t *testing.T) {
	for _, seconds := range []float64{35, 600, 6 * hour} {
		eachSeed(func(r *run) {
			warning := r.play(leak(0, seconds), seconds)[0]
			if ratio := float64(warning.Left) / float64(r.now-warning.At); ratio < 0.7 || ratio > 1.3 {
				t.Errorf("a leak of %v s: %s were said to be left, and %s were", seconds, warning.Left, r.now-warning.At)
			}
		})
	}
}

func TestNearMissesGetNoWarning(t *testing.T) {
	for name, need := range map[string]shape{
		"a fast warm-up to half":     warmUp(50, 15),
		"a slow warm-up to half":     warmUp(50, 600),
		"a warm-up to 75%":           warmUp(75, 60),
		"a jump to 90%":              warmUp(90, 5),
		"a warm-up that levels off":  func(s float64) float64 { return 85 * (1 - math.Exp(-s/60)) },
		"a rest at 90%":              flat(90),
		"a rest at 98%":              flat(98),
		"one step from 70 to 90%":    flat(70).then(600, flat(90)),
		"a quick sawtooth up to 95%": sawtooth(50, 95, 7),
		"a slow sawtooth up to 78%":  sawtooth(30, 78, 90),
		"a tide around 85%":          func(s float64) float64 { return 85 + 2*math.Sin(s/20) },
		"growth that is hours off":   leak(85, 12*hour),
	} {
		eachSeed(func(r *run) {
			if warnings := r.play(need, 3*hour); len(warnings) > 0 {
				t.Errorf("%s: %+v", name, warnings)
			}
		})
	}
}

// Nothing tells the first slow tooth from a leak.
func TestASlowSawtoothNearTheLimitWarnsOnlyOnItsFirstTooth(t *testing.T) {
	for _, period := range []float64{15, 47, 100, 900} {
		eachSeed(func(r *run) {
			start := r.now
			for _, warning := range r.play(sawtooth(30, 92, period), 3*hour) {
				if (warning.At - start).Seconds() > period {
					t.Errorf("period %v: a warning after %s", period, warning.At-start)
				}
			}
		})
	}
}

func TestEachApproachGetsAWarning(t *testing.T) {
	for name, between := range map[string]func(*run){
		"a kill":                   func(r *run) { r.Ending(r.now) },
		"a kill that is told late": func(r *run) { r.play(flat(1), 2); r.Ending(r.now) },
		"a restart":                func(*run) {},
		"a higher limit":           func(r *run) { r.capacity *= 2; r.play(flat(86), 2) },
	} {
		eachSeed(func(r *run) {
			first := r.play(leak(0, 70), 60)
			between(r)
			if second := r.play(leak(0, 70), hour); len(first) != 1 || len(second) != 1 {
				t.Errorf("%s: %d warnings before, and %d after", name, len(first), len(second))
			}
		})
	}
}

func TestAPauseOrAnothersKillIsNoNewApproach(t *testing.T) {
	eachSeed(func(r *run) {
		warnings := r.play(leak(0, 100), 85)
		r.Ending(r.now)
		warnings = append(warnings, r.play(flat(85).then(120, leak(85, 30)), hour)...)
		if len(warnings) != 1 {
			t.Errorf("got %+v", warnings)
		}
	})
}

func TestGrowth(t *testing.T) {
	var s Series
	for second := range 61 {
		s.Add(time.Duration(second)*time.Second, 1000+uint64(second))
	}
	for _, test := range []struct {
		now, span time.Duration
		want      uint64
	}{{time.Minute, 12 * time.Second, 12}, {2 * time.Minute, 12 * time.Second, 0}, {time.Hour, time.Hour, 60}} {
		if got := s.Growth(test.now, test.span); got != test.want {
			t.Errorf("%+v: got %d", test, got)
		}
	}
}

func (r *run) observe(now Reading) (Forecast, bool) {
	r.series.Add(now.At, now.Need)
	return r.Observe(&r.series, now)
}
