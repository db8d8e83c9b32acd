package explain

import (
	"fmt"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
)

// ramp is usage as a step function: each sample holds until the next, and the
// last is at the time of the event. It is empty or has two samples or more.
type ramp []event.Sample

// window is the most that is shown. An older sample gives the level at its start.
const window = time.Minute

func rampOf(e *event.Event) ramp {
	var r ramp
	start := e.Time.Add(-window)
	for _, sample := range e.History {
		switch {
		case sample.Time.After(e.Time):
		case !sample.Time.After(start):
			r = ramp{{Time: start, UsageBytes: sample.UsageBytes}}
		case len(r) == 0 || !sample.Time.Before(r.last().Time):
			r = append(r, sample)
		}
	}
	if len(r) == 0 || !r[0].Time.Before(e.Time) {
		return nil
	}
	final := r.last().UsageBytes
	// An inferred usage may have been read once the victim's memory was gone.
	inferred := e.Limitation != nil && e.Limitation.Certainty != event.Observed
	if usage := memoryOf(e).UsageBytes; usage != nil && (!inferred || *usage > final) {
		final = *usage
	}
	return append(r, event.Sample{Time: e.Time, UsageBytes: final})
}

func (r ramp) last() event.Sample { return r[len(r)-1] }

func (r ramp) span() time.Duration { return r.last().Time.Sub(r[0].Time) }

// between returns the least and the most usage from one time to another.
func (r ramp) between(from, to time.Time) (low, high uint64) {
	for i, sample := range r {
		switch {
		case i == 0 || !sample.Time.After(from):
			low, high = sample.UsageBytes, sample.UsageBytes
		case !sample.Time.After(to):
			low, high = min(low, sample.UsageBytes), max(high, sample.UsageBytes)
		}
	}
	return low, high
}

func (r ramp) extremes() (low, high uint64) { return r.between(r[0].Time, r.last().Time) }

// spike describes a last three seconds that brought a quarter of the usage and
// most of the growth.
func (r ramp) spike() string {
	end, recent := r.last(), min(3*time.Second, r.span())
	from := end.Time.Add(-recent)
	before, _ := r.between(from, from)
	low, _ := r.extremes()
	if end.UsageBytes <= before {
		return ""
	}
	if jump := end.UsageBytes - before; jump < end.UsageBytes/4 || jump < (end.UsageBytes-low)/3*2 {
		return ""
	}
	return fmt.Sprintf("A sudden spike, from %s to %s within %s: look at what it had just begun to do.",
		event.FormatBytes(before), event.FormatBytes(end.UsageBytes), seconds(recent))
}

// growth describes a climb, from the lowest point to the end, that came in
// several steps with little given back and had not stopped.
func (r ramp) growth() string {
	const leastSteps, leastRise, longestPause = 4, 1 << 20, 10 * time.Second
	climb := r.sinceLowest()
	var steps int
	var largest, fallen uint64
	var first, latest time.Time
	for i := 1; i < len(climb); i++ {
		before, after := climb[i-1].UsageBytes, climb[i].UsageBytes
		if after <= before {
			fallen += before - after
			continue
		}
		if steps++; steps == 1 {
			first = climb[i].Time
		}
		largest, latest = max(largest, after-before), climb[i].Time
	}
	end := r.last()
	rise := end.UsageBytes - climb[0].UsageBytes
	if steps < leastSteps || rise < max(leastRise, end.UsageBytes/50) || largest > rise/2 || fallen > rise/4 ||
		end.Time.Sub(latest) > longestPause {
		return ""
	}
	// The sample before the first step may be old, so that step gets the mean length.
	took := min(latest.Sub(first)/time.Duration(steps-1)*time.Duration(steps), climb.span())
	if took < time.Second {
		return ""
	}
	return fmt.Sprintf("Steady growth, %s/s for %s: if it is a leak, more memory only delays the next kill.",
		event.FormatBytes(uint64(float64(rise)/took.Seconds())), seconds(took))
}

func (r ramp) sinceLowest() ramp {
	lowest := 0
	for i, sample := range r {
		if sample.UsageBytes <= r[lowest].UsageBytes {
			lowest = i
		}
	}
	return r[lowest:]
}

// flat reports whether usage stayed within 5% for half a minute or more.
func (r ramp) flat() bool {
	low, high := r.extremes()
	return r.span() >= window/2 && high-low <= high/20
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.0f s", max(d.Seconds(), 1)) }
