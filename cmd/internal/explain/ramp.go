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

func rampOf(history []event.Sample, end time.Time) ramp {
	var r ramp
	start := end.Add(-window)
	for _, sample := range history {
		switch {
		case sample.Time.After(end):
		case !sample.Time.After(start):
			sample.Time = start
			r = ramp{sample}
		case len(r) == 0 || !sample.Time.Before(r.last().Time):
			r = append(r, sample)
		}
	}
	if len(r) == 0 || !r[0].Time.Before(end) {
		return nil
	}
	final := r.last()
	final.Time = end
	return append(r, final)
}

func (r ramp) last() event.Sample { return r[len(r)-1] }

// at returns the sample that held at a time, or the first.
func (r ramp) at(t time.Time) event.Sample {
	held := r[0]
	for _, sample := range r {
		if !sample.Time.After(t) {
			held = sample
		}
	}
	return held
}

func (r ramp) span() time.Duration { return r.last().Time.Sub(r[0].Time) }

// level is a height on the chart: the usage, and the usage with its swap on top.
type level struct{ usage, withSwap uint64 }

// highest is the most that was held from one time to another.
func (r ramp) highest(from, to time.Time) (top level) {
	for i, sample := range r {
		l := level{sample.UsageBytes, max(sample.UsageBytes, sample.UsageBytes+sample.SwapBytes)}
		switch {
		case i == 0 || !sample.Time.After(from):
			top = l
		case !sample.Time.After(to):
			top = level{max(top.usage, l.usage), max(top.withSwap, l.withSwap)}
		}
	}
	return top
}

// seconds writes a length of time, in a larger unit from two of those.
func seconds(d time.Duration) string {
	switch {
	case d >= 48*time.Hour:
		return fmt.Sprintf("%.0f days", d.Hours()/24)
	case d >= 110*time.Minute:
		return fmt.Sprintf("%.0f h", d.Hours())
	case d >= 2*time.Minute:
		return fmt.Sprintf("%.0f min", d.Minutes())
	}
	return fmt.Sprintf("%.0f s", max(d.Seconds(), 1))
}
