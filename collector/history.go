package collector

import (
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/event"
)

const (
	historyTime = time.Minute
	// Samples closer than this replace each other, which bounds a history's size.
	closestSamples = 500 * time.Millisecond
	growthTime     = 10 * time.Second
)

type sample struct {
	at                time.Duration
	usage, workingSet uint64
}

// history is a cgroup's last minute: a step function, oldest first.
type history struct {
	samples []sample
	// stat is the last memory.stat, for a kill that takes the cgroup with it.
	stat   cgroupfs.Stat
	statAt time.Duration
}

func (h *history) add(s sample) {
	n := len(h.samples)
	switch {
	case n > 0 && s.at <= h.samples[n-1].at:
		return
	case n > 1 && s.at-h.samples[n-2].at < closestSamples:
		h.samples = h.samples[:n-1]
	}
	// One older sample stays, to say what the usage was when the minute began.
	if old := slices.IndexFunc(h.samples, func(kept sample) bool { return s.at-kept.at <= historyTime }); old > 1 {
		h.samples = slices.Delete(h.samples, 0, old-1)
	}
	h.samples = append(h.samples, s)
}

// addStat also corrects the last sample, whose working set was made with the stat before.
func (h *history) addStat(stat cgroupfs.Stat, at time.Duration, workingSet uint64) {
	if h.stat, h.statAt = stat, at; len(h.samples) > 0 {
		h.samples[len(h.samples)-1].workingSet = workingSet
	}
}

// samplesUntil returns a cgroup's samples up to a time. One that has not changed has its last reading.
func (n *node) samplesUntil(until time.Duration) []sample {
	var samples []sample
	if n.recent != nil {
		samples = n.recent.samples
	}
	if len(samples) == 0 && n.hasUsage {
		samples = []sample{{n.changedAt, n.usage, n.workingSet()}}
	}
	if after := slices.IndexFunc(samples, func(s sample) bool { return s.at > until }); after >= 0 {
		return samples[:after]
	}
	return samples
}

// historyUntil is the minute before a moment, ending with the usage then if that is known.
func (c *Collector) historyUntil(n *node, moment time.Time, usage *uint64) (series []event.Sample) {
	if n == nil {
		return nil
	}
	end := moment.Sub(c.epoch)
	for _, s := range n.samplesUntil(end) {
		point := event.Sample{Time: moment.Add(max(s.at-end, -historyTime)).UTC(), UsageBytes: s.usage}
		if len(series) > 0 && !point.Time.After(series[len(series)-1].Time) {
			series = series[:len(series)-1]
		}
		series = append(series, point)
	}
	if len(series) > 0 && usage != nil {
		series = append(series, event.Sample{Time: moment.UTC(), UsageBytes: *usage})
	}
	return series
}

// growth is the working set's change each second over the last few, nil if it is too early to say.
func (n *node) growth(now time.Duration) *float64 {
	if !n.hasStat {
		return nil
	}
	from, since := n.samplesUntil(now-growthTime), now-growthTime
	if len(from) == 0 {
		if from = n.samplesUntil(now); len(from) == 0 || now-from[0].at < 2*time.Second {
			return nil
		}
		from, since = from[:1], from[0].at
	}
	change := float64(n.workingSet()) - float64(from[len(from)-1].workingSet)
	return new(float64(int64(change / (now - since).Seconds())))
}
