package registry

import (
	"cmp"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/mem"
)

const (
	historyTime = time.Minute
	// Samples closer than this replace each other, which bounds a history's size.
	closestSamples = 500 * time.Millisecond
	growthTime     = 10 * time.Second
)

type sample struct {
	at                                   time.Duration
	usage, workingSet, cache, slab, swap uint64
}

// history is a cgroup's last minute: a step function, oldest first.
type history struct {
	samples []sample
	// stat is the last memory.stat, for a kill that takes the cgroup with it.
	stat   mem.Stat
	statAt time.Duration
	// beforeFall is the memory.stat from before the heap fell, if it has not grown since.
	beforeFall *mem.Stat
	// largeChangeUsage is the usage at the last large change, from which the next is measured. The first change counts as large.
	largeChangeUsage uint64
	largeChangeAt    time.Duration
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

// addStat takes a memory.stat, and the sample that it gives. If the usage was read just
// before, that sample was made with the stat before, and is corrected.
func (h *history) addStat(stat mem.Stat, s sample) {
	h.noteFall(stat)
	h.stat, h.statAt = stat, s.at
	if len(h.samples) == 0 {
		return
	}
	last := &h.samples[len(h.samples)-1]
	switch {
	case s.at-last.at < closestSamples:
		s.at = last.at
		*last = s
	case s.cache != last.cache || s.slab != last.slab || s.swap != last.swap:
		h.add(s)
	default:
		last.workingSet = s.workingSet
	}
}

// samplesUntil returns a cgroup's samples up to a time. One that has not changed has its last reading.
func (c *Cgroup) samplesUntil(until time.Duration) []sample {
	var samples []sample
	if c.recent != nil {
		samples = c.recent.samples
	}
	if len(samples) == 0 && c.HasUsage {
		samples = []sample{c.asSample(c.changedAt)}
	}
	if after := slices.IndexFunc(samples, func(s sample) bool { return s.at > until }); after >= 0 {
		return samples[:after]
	}
	return samples
}

// UsageBefore is the last usage that was sampled up to a time, or 0.
func (c *Cgroup) UsageBefore(until time.Duration) uint64 {
	samples := c.samplesUntil(until)
	if len(samples) == 0 {
		return 0
	}
	return samples[len(samples)-1].usage
}

// StatBefore is the last memory.stat of a cgroup that changed lately, unless that was read after a time.
func (c *Cgroup) StatBefore(until time.Duration) (mem.Stat, bool) {
	if c.recent == nil || c.recent.statAt > until {
		return mem.Stat{}, false
	}
	return c.recent.stat, true
}

// History is the minute before a moment, ending with the memory then if its usage is known.
func (r *Registry) History(c *Cgroup, moment time.Time, final *event.Memory) (series []event.Sample) {
	if c == nil {
		return nil
	}
	// A kill shows that the kernel could not drop what slab was left, so that much was need all along.
	atKill := final != nil && final.SplitRead != "" && final.FileBytes != nil
	var pinnedSlab uint64
	if atKill {
		pinnedSlab = mem.OrZero(cmp.Or(final.SlabBytes, final.KernelBytes))
	}
	end := r.At(moment)
	for _, s := range c.samplesUntil(end) {
		point := event.Sample{Time: moment.Add(max(s.at-end, -historyTime)).UTC(), UsageBytes: s.usage, SwapBytes: s.swap}
		point.CacheBytes = min(s.cache+mem.Less(s.slab, pinnedSlab), s.usage)
		if len(series) > 0 && !point.Time.After(series[len(series)-1].Time) {
			series = series[:len(series)-1]
		}
		series = append(series, point)
	}
	if len(series) == 0 || final == nil || final.UsageBytes == nil {
		return series
	}
	last := series[len(series)-1]
	last.Time, last.UsageBytes = moment.UTC(), *final.UsageBytes
	if atKill {
		last.CacheBytes = final.Cache()
	}
	if final.SwapBytes != nil && final.SplitRead != event.AfterKill {
		last.SwapBytes = *final.SwapBytes
	}
	last.CacheBytes = min(last.CacheBytes, last.UsageBytes)
	return append(series, last)
}

// Earlier returns a few samples of a workload's need from before the minute that ends at a moment, oldest first.
func (r *Registry) Earlier(c *Cgroup, moment time.Time) (series []event.Sample) {
	if c == nil || c.Parent == nil || c.Series == nil {
		return nil
	}
	end := r.At(moment)
	for _, p := range c.Series.Before(end - historyTime) {
		series = append(series, event.Sample{Time: moment.Add(p.At - end).UTC().Truncate(100 * time.Millisecond), UsageBytes: p.Need})
	}
	return series
}

// Risen is by how much the need is above what it was a minute ago, or at the first sample since.
func (c *Cgroup) Risen(now time.Duration) uint64 {
	if !c.ChangedWithin(historyTime, now) || len(c.recent.samples) == 0 {
		return 0
	}
	first := c.recent.samples[max(len(c.samplesUntil(now-historyTime))-1, 0)]
	return mem.Less(c.Need(), mem.Need(first.usage, first.cache+first.slab, first.swap))
}

// Growth is the working set's change each second over the last few, nil if it is too early to say.
func (c *Cgroup) Growth(now time.Duration) *float64 {
	if !c.HasStat {
		return nil
	}
	from, since := c.samplesUntil(now-growthTime), now-growthTime
	if len(from) == 0 {
		from = c.samplesUntil(now)
		if len(from) == 0 || now-from[0].at < 2*time.Second {
			return nil
		}
		from, since = from[:1], from[0].at
	}
	change := float64(c.WorkingSet()) - float64(from[len(from)-1].workingSet)
	return new(float64(int64(change / (now - since).Seconds())))
}
