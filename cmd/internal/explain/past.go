package explain

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/collector/diagnose"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/history"
)

// Past is what is known of the time before an event, and after a warning. The zero Past is nothing.
type Past struct {
	// Kills are the earlier ones of the same workload, oldest first. More says that there were others before them.
	Kills []*event.Event
	More  bool
	// Points are the stored need of the workload that Charted names.
	Points []history.Point
	// Profile is the event that holds the profile of the time up to a kill, or nil.
	Profile *event.Event
	// Next is the kill that followed a warning. Without one, Now is its workload as it is now. Either may be nil.
	Next *event.Event
	Now  *event.WorkloadDetail
	// linesAbove is how much of the screen is taken already.
	linesAbove int
}

// Charted returns the workload whose memory the chart shows: the culprit if its history is in the event. It may be nil.
func Charted(e *event.Event) *event.Workload {
	if d := diagnose.Of(e); plotOf(e, d).whose == theCulprit {
		return d.Culprit
	}
	return e.Workload
}

// sentence says how often the workload has been killed, if more than once.
func (p Past) sentence(e *event.Event) string {
	const day = 24 * time.Hour
	if len(p.Kills) == 0 {
		return ""
	}
	kills, more := append(slices.Clone(p.Kills), e), p.More
	var earlier string
	// A series of kills today is not stretched out to one that came last week.
	if today := slices.IndexFunc(kills, func(k *event.Event) bool { return e.Time.Sub(k.Time) <= day }); today > 0 && today < len(kills)-1 {
		earlier = fmt.Sprintf(" %d more came in the %s before.", today, seconds(kills[today].Time.Sub(kills[0].Time)))
		if more {
			earlier = " At least" + earlier
		}
		kills, more = kills[today:], false
	}
	what := " kill"
	if slices.ContainsFunc(kills, func(k *event.Event) bool { return k.Kind == event.KindOOMError }) {
		what = " time out of memory"
	}
	text := "The " + ordinal(len(kills)) + what
	if more {
		text = "At least the " + ordinal(len(kills)) + what
	}
	if !e.Time.IsZero() && !kills[0].Time.IsZero() {
		text += " in " + seconds(e.Time.Sub(kills[0].Time))
	}
	if age, regular := p.usualAge(kills); regular {
		text += ", each about " + seconds(age) + " after a start"
	}
	return text + "." + earlier
}

// refilled says so if the workload grew steadily into a lower limit before, and has now done the same with a higher one.
func (p Past) refilled(e *event.Event, d *event.Diagnosis) string {
	// A cache, a heap setting or a pool also fills any limit below its own size, and is no leak.
	mayLeak := []event.Cause{event.CauseHeap, event.CauseNativeMemory, event.CauseThreads, event.CauseUnknown}
	if d == nil || !slices.Contains(mayLeak, d.Cause) {
		return ""
	}
	lowest := uint64(math.MaxUint64)
	for _, kill := range append(slices.Clone(p.Kills), e) {
		limit, d := memoryOf(kill).LimitBytes, diagnose.Of(kill)
		if limit == nil || kill.Limitation == nil || kill.Limitation.Reason != event.ReasonLimitExceeded || d == nil || d.Trend != event.TrendSteadyGrowth {
			return ""
		}
		lowest = min(lowest, *limit)
	}
	// A limit that is higher by no more than 1/barelyHigher shows nothing.
	const barelyHigher = 10
	if limit := *e.Memory.LimitBytes; limit-lowest > lowest/barelyHigher {
		return fmt.Sprintf("Each came after steady growth, under %s and now %s: that a higher limit filled too points to a leak.",
			event.FormatBytes(lowest), event.FormatBytes(limit))
	}
	return ""
}

func ordinal(n int) string {
	words := []string{"second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth"}
	switch {
	case n-2 < len(words):
		return words[n-2]
	case n%100/10 != 1 && n%10 >= 1 && n%10 <= 3:
		return fmt.Sprint(n, []string{"st", "nd", "rd"}[n%10-1])
	}
	return fmt.Sprint(n, "th")
}

// usualAge returns how long after a start the kills came, if all are known and within a quarter of that.
func (p Past) usualAge(kills []*event.Event) (time.Duration, bool) {
	var ages []time.Duration
	for _, kill := range kills {
		started := p.startBefore(kill)
		if started.IsZero() || kill.Time.Before(started) {
			return 0, false
		}
		ages = append(ages, kill.Time.Sub(started))
	}
	slices.Sort(ages)
	median := ages[len(ages)/2]
	slack := max(median/4, time.Second)
	return median, median-ages[0] <= slack && ages[len(ages)-1]-median <= slack
}

// startBefore returns when the victim started, or else when its cgroup was made, or zero.
func (p Past) startBefore(kill *event.Event) time.Time {
	if v, _ := subjectProcess(kill); !v.StartTime.IsZero() {
		return v.StartTime
	}
	if kill.Workload == nil || Charted(kill) != kill.Workload {
		return time.Time{}
	}
	for _, point := range slices.Backward(p.Points) {
		// An hourly point says only in which hour the start was.
		if point.Flags&history.Started != 0 && point.Start < kill.Time.Unix() {
			if time.Duration(point.Seconds)*time.Second > history.Step+time.Minute {
				break
			}
			return time.Unix(point.Start, 0)
		}
	}
	return time.Time{}
}

// extend has the chart reach back to the start of the rise, if that was before the event's own minute.
// The longer chart shows the need, without the page cache that could be dropped.
func (p Past) extend(short plot, e *event.Event) plot {
	points := slices.DeleteFunc(slices.Clone(p.Points), func(point history.Point) bool { return point.Start >= e.Time.Unix() })
	if len(points) == 0 {
		return short
	}
	// The last point may run on past the event, to its kill and the start after it.
	last := &points[len(points)-1]
	if last.Flags&history.Killed != 0 && last.End() >= e.Time.Unix()-1 {
		last.Flags, last.Low = 0, last.Peak
	}
	start := history.StartOfRise(points)
	// Points that end long before the event, or with an earlier kill, show another rise than its own.
	stale := e.Time.Sub(time.Unix(last.End(), 0)) > 2*history.Step || last.Flags&history.Killed != 0
	if start.IsZero() || stale || e.Time.Sub(start) < 2*window || short.hasTheRise(points, start) {
		return short
	}
	long, end := short, e.Time.Add(-window)
	if short.ramp == nil {
		end = e.Time
	}
	long.ramp = nil
	for _, point := range points {
		if at := time.Unix(point.Start, 0); !at.Before(start) && at.Before(end) && point.Watched > 0 {
			// The point that holds the event has its peak in the event's own minute.
			level := point.Peak
			if point.End() > end.Unix() && short.ramp != nil {
				level = point.Mean
			}
			long.ramp = append(long.ramp, event.Sample{Time: at, UsageBytes: level.Bytes()})
		}
	}
	if len(long.ramp) == 0 {
		return short
	}
	for _, sample := range short.ramp {
		sample.UsageBytes -= min(sample.UsageBytes, sample.CacheBytes)
		long.ramp = append(long.ramp, sample)
	}
	if short.ramp == nil {
		long.ramp = append(long.ramp, event.Sample{Time: e.Time, UsageBytes: last.Peak.Bytes()})
	}
	return long
}

// hasTheRise says whether most of the rise is within the event's own minute, which a longer chart would squeeze into one column.
func (p plot) hasTheRise(points []history.Point, start time.Time) bool {
	if p.ramp == nil {
		return false
	}
	bottom := points[slices.IndexFunc(points, func(point history.Point) bool { return point.Start >= start.Unix() })].Low.Bytes()
	first, last := p.ramp[0].Need(), p.ramp.last().Need()
	return first < bottom+(last-min(last, bottom))/4
}
