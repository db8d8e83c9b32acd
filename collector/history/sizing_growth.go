package history

import (
	"cmp"
	"slices"
	"sort"
	"time"
)

const (
	// Growth counts from this length, size and share of the need. Less cannot be told from noise.
	shortestGrowth = 10 * time.Minute
	leastGrowth    = 8 * mib
	leastShare     = 0.05
	// leastStep is how much of the mean step each step of a steady rise must make.
	leastStep = 0.4
	// restartTime is the longest pause after which a new run is a restart. A nightly job, which grows and ends, has none.
	restartTime = 10 * time.Minute
	// longRun is more than most warm-ups take.
	longRun = 3 * time.Hour
	// One run that grew may have been a warm-up. It takes this many that ended in a kill, or this many long ones, to show a leak.
	killedRunsOfALeak, longRunsOfALeak = 2, 3
)

// Growth is a steady rise of the lowest need. The zero Growth is none.
type Growth struct {
	BytesPerHour uint64
	// Level is the need, at the time At, of the running replica that holds the most.
	Level uint64
	At    time.Time
}

// FullAt returns when the growth reaches a limit. It is zero if that is unknown.
func (g Growth) FullAt(limit uint64) time.Time {
	const mostHours = 10 * 365 * 24
	if g.BytesPerHour == 0 || limit == 0 {
		return time.Time{}
	}
	hours := float64(limit-min(limit, g.Level)) / float64(g.BytesPerHour)
	return g.At.Add(time.Duration(min(hours, mostHours) * float64(time.Hour)))
}

// findGrowth returns Leaking, Growing or Unknown.
func findGrowth(replicas [][]Point) (Growth, Verdict) {
	var runs []run
	for _, points := range replicas {
		runs = append(runs, runsOf(points)...)
	}
	if len(runs) == 0 {
		return Growth{}, Unknown
	}
	slices.SortFunc(runs, func(a, b run) int { return cmp.Compare(a.end(), b.end()) })
	latest := runs[len(runs)-1].end()
	current := runs[sort.Search(len(runs), func(i int) bool { return runs[i].end() >= latest-int64(Step.Seconds()) }):]
	if alive := slices.DeleteFunc(slices.Clone(current), func(r run) bool { return r.killed }); len(alive) > 0 {
		current = alive
	}
	fullest := slices.MaxFunc(current, func(a, b run) int { return cmp.Compare(a.level(), b.level()) })
	found := func(rate uint64, verdict Verdict) (Growth, Verdict) {
		last := fullest.points[len(fullest.points)-1]
		return Growth{BytesPerHour: rate, Level: fullest.level(), At: time.Unix((last.Start+last.End())/2, 0)}, verdict
	}
	if rate := fullest.lastingRate(); rate > 0 {
		return found(rate, Leaking)
	}
	if rate, verdict := repeatedRate(runs, fullest); verdict != Unknown {
		return found(rate, verdict)
	}
	if rate := fullest.newRate(runs); rate > 0 {
		return found(rate, Growing)
	}
	return Growth{}, Unknown
}

// lastingRate is the rate of a growth that has gone on for a day or more, which no daily cycle does.
func (r run) lastingRate() uint64 {
	if r.length() < day {
		return 0
	}
	if rate := r.rate(); rate > 0 {
		return rate
	}
	for _, length := range []time.Duration{7 * day, 4 * day, 2 * day, day} {
		if rate := r.rateToNewHigh(length, nil); rate > 0 {
			return rate
		}
	}
	return 0
}

// newRate is the rate of a shorter growth, if it has passed all that the workload held before.
func (r run) newRate(all []run) uint64 {
	if !r.killed && r.points[len(r.points)-1].Flags&Ended != 0 {
		// A job may grow until it is done.
		return 0
	}
	earlier := slices.DeleteFunc(slices.Clone(all), func(other run) bool { return other.end() > r.start() })
	for _, length := range []time.Duration{day, 12 * time.Hour, 6 * time.Hour, longRun, time.Hour} {
		if rate := r.rateToNewHigh(length, earlier); rate > 0 {
			return rate
		}
	}
	return 0
}

// rateToNewHigh is the rate of the run's last stretch, if that ends above all before it. A cycle only comes back to where it was.
func (r run) rateToNewHigh(length time.Duration, earlier []run) uint64 {
	before, last := r.split(length)
	rate := last.rate()
	if rate == 0 {
		return 0
	}
	floor := last.points[len(last.points)-1].Low
	reaches := func(p Point) bool { return p.Low+p.Low/20 >= floor }
	if slices.ContainsFunc(before, reaches) || slices.ContainsFunc(earlier, func(other run) bool { return slices.ContainsFunc(other.points, reaches) }) {
		return 0
	}
	return rate
}

// repeatedRate is the rate of a leak that restarts keep cutting short. After only one kill it is Growing.
func repeatedRate(runs []run, current run) (uint64, Verdict) {
	// Older runs may be of a release that has been replaced.
	const mostRuns = 5
	var recent []run
	for _, r := range slices.Backward(runs) {
		if len(recent) < mostRuns && r.length() >= shortestGrowth && wasRestarted(r, runs) {
			recent = append(recent, r)
		}
	}
	if len(recent) == 0 {
		return 0, Unknown
	}
	previous := recent[0]
	rate := previous.rate()
	// A run that has had time to grow like the last one, and has not, shows that the leak was mended.
	if rate == 0 || current.length() >= max(previous.length()/2, 2*shortestGrowth) && current.rate() == 0 {
		return 0, Unknown
	}
	var grew, killed, long int
	for _, r := range recent {
		if r.rate() == 0 {
			continue
		}
		grew++
		if r.killed {
			killed++
		}
		if r.length() >= longRun {
			long++
		}
	}
	switch {
	case previous.length() >= day || grew*2 > len(recent) && (killed >= killedRunsOfALeak || long >= longRunsOfALeak):
		return rate, Leaking
	case previous.killed:
		return rate, Growing
	}
	return 0, Unknown
}

func wasRestarted(r run, runs []run) bool {
	pause := int64(restartTime.Seconds())
	if r.killed {
		// An hourly point that holds a kill belongs to neither run.
		pause += 3600
	}
	return slices.ContainsFunc(runs, func(next run) bool {
		return next.start() > r.start() && next.end() > r.end() && max(next.start()-r.end(), r.end()-next.start()) <= pause
	})
}

// rate returns the bytes per hour by which the run's floor rises, or 0 unless it
// rises all the way. The floor is the lowest need in each of a few equal parts of
// the run, which takes out a garbage collector's sawtooth and, where the parts
// are days, the daily cycle. A warm-up fails because its last steps are small.
func (r run) rate() uint64 {
	// The first point may hold the start, when there was next to nothing.
	points := r.points[1:]
	if len(points) < 4 || r.length() < shortestGrowth {
		return 0
	}
	from, seconds := points[0].Start, max(r.end()-points[0].Start, 1)
	parts := int64(min(max(len(points)/2, 4), 6))
	if days := seconds / int64(day.Seconds()); days >= 4 {
		parts = min(days, 7)
	}
	floors := make([]*Point, parts)
	for i, p := range points {
		part := min(((p.Start+p.End())/2-from)*parts/seconds, parts-1)
		if floors[part] == nil || p.Low < floors[part].Low {
			floors[part] = &points[i]
		}
	}
	// The daemon may have been down for a part.
	floors = slices.DeleteFunc(floors, func(p *Point) bool { return p == nil })
	if len(floors) < 4 {
		return 0
	}
	first, last := floors[0], floors[len(floors)-1]
	if last.Low.Bytes() < first.Low.Bytes()+max(leastGrowth, times(last.Low.Bytes(), leastShare)) {
		return 0
	}
	meanStep := float64(last.Low-first.Low) / float64(len(floors)-1)
	for i := 1; i < len(floors); i++ {
		if float64(floors[i].Low)-float64(floors[i-1].Low) < meanStep*leastStep {
			return 0
		}
	}
	// The last part's floor is at its start, and says nothing of a rise that ended within it.
	if r.length() < 4*day && float64(points[len(points)-1].Peak) < float64(last.Low)+meanStep*leastStep && last != &points[len(points)-1] {
		return 0
	}
	return (last.Low - first.Low).Bytes() * 3600 / uint64(max(last.Start-first.Start, 1))
}
