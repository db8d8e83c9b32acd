package diagnose

import (
	"math"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
)

const (
	historyWindow = time.Minute
	// A spike brings spikeShare of the memory within spikeTime, at spikeSpeedup times the
	// pace of the calm before it. That calm is looked at for between leastCalm and mostCalm.
	spikeTime, leastCalm, mostCalm = 3 * time.Second, 2 * time.Second, 10 * time.Second
	spikeShare, spikeSpeedup       = 0.1, 5
	// A program that merely starts can take a few seconds to fill its limit, and must not be told of a leak.
	// Steady growth lasts leastGrowthTime and brings leastGrowthShare of the memory, and each third of it brings leastThird of the rise.
	leastGrowthTime              = 5 * time.Second
	leastGrowthShare, leastThird = 0.02, 0.15
	// A climb may give back up to 1/riseToFall of its rise. Memory that falls by more is being freed again, which a leak's is not.
	riseToFall = 4
	// Flat memory stays within flatShare for leastFlatTime.
	leastFlatTime, flatShare = 10 * time.Second, 0.05
	// A climb can end in a stall of up to longestStall, in which it holds fullShare of the limit and the kernel evicts its code.
	longestStall, fullShare = 10 * time.Minute, 0.9
	// A level that was kept for leastLevelTime before a climb was no warm-up.
	leastLevelTime = 5 * time.Minute
)

// movement is a trend with its figures.
type movement struct {
	trend    event.Trend
	from, to float64
	took     time.Duration
	// stalled is how long it stood at the limit after a climb.
	stalled time.Duration
	// level is what it had kept for levelTime before a climb, or 0.
	level     float64
	levelTime time.Duration
}

// steps is memory as a step function: each level holds until the next.
type steps []step

type step struct {
	time  time.Time
	level float64
}

func movementOf(history []event.Sample, end time.Time) movement {
	s := stepsOf(history, end)
	if len(s) == 0 {
		return movement{}
	}
	for _, rule := range []func(time.Time) movement{s.spike, s.growth, s.flat} {
		if m := rule(end); m.trend != "" {
			return m
		}
	}
	return movement{}
}

// course is the holder's memory as far back as the event goes.
func (h *holder) course(end time.Time) (s steps) {
	minute := stepsOf(h.history, end)
	for _, sample := range h.earlier {
		if len(minute) > 0 && sample.Time.Before(minute[0].time) && (len(s) == 0 || sample.Time.After(s[len(s)-1].time)) {
			s = append(s, step{sample.Time, float64(sample.Need())})
		}
	}
	return append(s, minute...)
}

// movement is the last minute's, unless that was only the stall at the end of a climb to a limit. A limit of 0 is unknown.
func (h *holder) movement(end time.Time, limit float64) movement {
	m, course := movementOf(h.history, end), h.course(end)
	if len(course) == 0 {
		return m
	}
	if since := course.restingSince(end); m.trend != event.TrendSpike && m.trend != event.TrendSteadyGrowth &&
		limit > 0 && course.at(end) >= limit*fullShare && end.Sub(since) <= longestStall {
		// What lies between two coarse samples is not known, so a climb needs several.
		if climb := course.until(since).growth(since); climb.trend != "" && climb.to-climb.from >= limit*spikeShare {
			m = climb
			m.stalled = end.Sub(since)
		}
	}
	if m.trend == event.TrendSteadyGrowth {
		m.level, m.levelTime = course.levelKept(m.to * (1 - spikeShare))
	}
	return m
}

// restingSince is the time from which it stayed about as it was at the end.
func (s steps) restingSince(end time.Time) time.Time {
	last, first := s.at(end), len(s)-1
	for first > 0 && math.Abs(s[first-1].level-last) <= last*flatShare {
		first--
	}
	return s[first].time
}

func (s steps) until(t time.Time) steps {
	return slices.DeleteFunc(slices.Clone(s), func(x step) bool { return x.time.After(t) })
}

// levelKept finds the latest level below a size that stood for long. The time between two samples counts only if both are at it.
func (s steps) levelKept(below float64) (level float64, kept time.Duration) {
	for i := len(s) - 1; i > 0; i-- {
		if kept = s[i].time.Sub(s[:i+1].restingSince(s[i].time)); s[i].level < below && kept >= leastLevelTime {
			return s[i].level, kept
		}
	}
	return 0, 0
}

func stepsOf(history []event.Sample, end time.Time) (s steps) {
	start := end.Add(-historyWindow)
	for _, sample := range history {
		next := step{sample.Time, float64(sample.Need())}
		switch {
		case next.time.After(end):
		case !next.time.After(start):
			s = steps{{start, next.level}}
		case len(s) == 0 || !next.time.Before(s[len(s)-1].time):
			s = append(s, next)
		}
	}
	if n := len(s); n > 1 && s[n-1].level < s[n-2].level/2 && end.Sub(s[n-1].time) < time.Second {
		// It was read once the victim's memory was gone.
		return s[:n-1]
	}
	return s
}

func (s steps) at(t time.Time) float64 {
	later := slices.IndexFunc(s, func(x step) bool { return x.time.After(t) })
	if later < 0 {
		later = len(s)
	}
	return s[max(later-1, 0)].level
}

// between returns the least and the most that was held from one time to another.
func (s steps) between(from, to time.Time) (low, high float64) {
	low, high = s.at(from), s.at(from)
	for _, x := range s {
		if x.time.After(from) && !x.time.After(to) {
			low, high = min(low, x.level), max(high, x.level)
		}
	}
	return low, high
}

func (s steps) spike(end time.Time) movement {
	began := end.Add(-spikeTime)
	calm := min(began.Sub(s[0].time), mostCalm)
	if calm < leastCalm {
		return movement{}
	}
	before, after := s.at(began), s.at(end)
	low, high := s.between(began.Add(-calm), began)
	jump := after - before
	if jump < max(after*spikeShare, mebibyte) || jump/spikeTime.Seconds() < spikeSpeedup*(high-low)/calm.Seconds() {
		return movement{}
	}
	return movement{trend: event.TrendSpike, from: before, to: after, took: spikeTime}
}

// growth looks for a steady climb since the lowest point. It may begin as late as
// half way from there, so that a quick warm-up does not hide a slow leak after it.
func (s steps) growth(end time.Time) movement {
	lowest := 0
	for i, x := range s {
		if x.level <= s[lowest].level {
			lowest = i
		}
	}
	climb := slices.Clone(s[lowest:])
	if len(climb) < 4 {
		return movement{}
	}
	// The sample before the first step may be old, so that step gets the length of the second.
	if began := climb[1].time.Add(-climb[2].time.Sub(climb[1].time)); began.After(climb[0].time) {
		climb[0].time = began
	}
	for i := 0; i <= len(climb)-4 && end.Sub(climb[i].time) >= end.Sub(climb[0].time)/2; i++ {
		if rest := climb[i:]; rest.risesSteadily(end) {
			return movement{trend: event.TrendSteadyGrowth, from: rest[0].level, to: s.at(end), took: end.Sub(rest[0].time)}
		}
	}
	return movement{}
}

func (s steps) risesSteadily(end time.Time) bool {
	start, took := s[0].time, end.Sub(s[0].time)
	rise := s.at(end) - s[0].level
	var fallen float64
	for i := 1; i < len(s); i++ {
		fallen += less(s[i-1].level, s[i].level)
	}
	if took < leastGrowthTime || rise < max(mebibyte, s.at(end)*leastGrowthShare) || fallen > rise/riseToFall {
		return false
	}
	for third := range time.Duration(3) {
		if s.at(start.Add(took*(third+1)/3))-s.at(start.Add(took*third/3)) < rise*leastThird {
			return false
		}
	}
	return true
}

// flat looks at the later half of the history, so that a warm-up does not count.
func (s steps) flat(end time.Time) movement {
	span := end.Sub(s[0].time)
	took := max(span/2, leastFlatTime)
	low, high := s.between(end.Add(-took), end)
	if span < took || high-low > high*flatShare {
		return movement{}
	}
	return movement{trend: event.TrendFlat, from: low, to: high, took: took}
}
