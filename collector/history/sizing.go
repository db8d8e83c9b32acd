package history

import (
	"cmp"
	"slices"
	"time"
)

const (
	mib = 1 << 20

	// A limit is this much above the peak. Less than a day may have missed the busy hours.
	margin, provisionalMargin = 1.2, 1.5
	// leastHeadroom is for small workloads, where a share of the peak is next to nothing.
	leastHeadroom = 16 * mib
	// raise is the first step up from a limit that was too low, by an unknown amount.
	raise = 1.5
	// A request covers the need and the reused cache for this share of the time, with usualMargin on top.
	// The limit covers the rare peaks, so that the scheduler need not reserve them. The cache counts so that the workload does not thrash.
	usualShare, usualMargin = 0.95, 1.1
	// A setting wastes memory if it is this many times the suggestion, and leastWaste above it. Less is not worth a change.
	wasteRatio = 1.3
	leastWaste = 32 * mib
	// A peak above this many tenths of the limit leaves too little room for a slightly busier day.
	nearLimitTenths = 9
)

// This file says, from a workload's stored need, whether it leaks and what
// its request and limit should be. It is pure. docs/report.md says how to read the result.

// SizingEvidence is what is known of one workload, with all its replicas. A size of 0 is unknown or not set.
type SizingEvidence struct {
	// Replicas holds the points of each.
	Replicas       [][]Point
	Limit, Request uint64
	// LeastLimit and LeastRequest are what the workload is known to need, whatever its history shows.
	LeastLimit, LeastRequest uint64
	// BriefPeak is the highest of the descriptions'.
	BriefPeak uint64
	// FixedHeap is that of the latest description.
	FixedHeap uint64
	// Exceeded is the highest limit of its own at which events show it killed or thrashing, and ExceededAt the last time.
	Exceeded   uint64
	ExceededAt time.Time
	// RanOutAt is the time of its last oom_error.
	RanOutAt time.Time
}

// Verdict says how a workload's settings fit its need.
type Verdict string

// The verdicts.
const (
	// Unknown means that the workload was not watched.
	Unknown Verdict = ""
	// Leaking and Growing get no size. Growing has gone on for less than a day, and may yet be a warm-up or a daily cycle.
	Leaking Verdict = "leaking"
	Growing Verdict = "growing"
	// TooSmall means that the limit was exceeded or nearly reached, and RequestTooSmall that the usual use is above the request.
	TooSmall        Verdict = "too_small"
	RequestTooSmall Verdict = "request_too_small"
	Wasteful        Verdict = "wasteful"
	// NeedsFix means that a limit was exceeded, and that the advice is not a size. Advise gives it only for an oom_error.
	NeedsFix Verdict = "needs_fix"
	// Unset means that there is neither a request nor a limit.
	Unset Verdict = "unset"
	Fits  Verdict = "fits"
)

// Advice is the result. A size of 0 is unknown.
type Advice struct {
	Verdict Verdict
	// Watched is the time in which some replica was seen.
	Watched     time.Duration
	Provisional bool
	// Peak is the highest need, and Cache the most page cache that was reused.
	Peak, Cache    uint64
	Request, Limit uint64
	// Above, if set, is all that is known of the need: that it is more than this. Limit is then only a first step.
	Above uint64
	// Refaulted says that the limit is not lowered because the workload reads its cache back in.
	Refaulted bool
	// HeapMayGrow says that the limit is higher than the peak asks for, because a fixed heap has room to grow.
	HeapMayGrow bool
	// RanOut says that there are no sizes because of an oom_error.
	RanOut bool
	// SpareRequest and SpareLimit are what a wasteful replica could give up.
	SpareRequest, SpareLimit uint64
	Growth                   Growth
}

// Advise applies the rules.
func Advise(e SizingEvidence) Advice {
	s := summarize(e)
	a := Advice{Watched: s.watched, Provisional: s.watched < day, Peak: s.peak, Cache: s.cache}
	// A program that stops at its own limit uses little, and only a day without that shows what it needs.
	if s.ranOutAt > 0 && watchedSince(e.Replicas, s.ranOutAt) < day {
		a.Verdict, a.RanOut = NeedsFix, true
		return a
	}
	a.Growth, a.Verdict = findGrowth(e.Replicas)
	if a.Verdict != Unknown {
		a.Provisional = a.Provisional || a.Verdict == Growing
		return a
	}
	// A day without trouble under a higher limit shows the whole need.
	if s.exceeded > 0 && (e.Limit != 0 && e.Limit <= s.exceeded || watchedSince(e.Replicas, s.exceededAt) < day) {
		a.Above = s.exceeded
	}
	if s.watched == 0 && a.Above == 0 {
		return a
	}
	a.size(e, s)
	a.judge(e, s)
	return a
}

func (a *Advice) size(e SizingEvidence, s summary) {
	factor := margin
	if a.Provisional {
		factor = provisionalMargin
	}
	a.Limit = roundUp(max(times(s.peak, factor), s.peak+leastHeadroom, times(s.withCache, usualMargin), times(a.Above, raise), e.LeastLimit))
	// A JVM fills its heap with garbage whenever the load asks for it. How much of the peak lay outside the heap is not known, so all of it counts.
	if full := roundUp(e.FixedHeap + s.peak); e.FixedHeap > 0 && a.Limit < min(full, cmp.Or(e.Limit, full)) {
		a.Limit, a.HeapMayGrow = min(full, cmp.Or(e.Limit, full)), true
	}
	if s.refaulted && a.Limit < e.Limit {
		a.Limit, a.Refaulted = e.Limit, true
	}
	if a.Above > 0 || a.Provisional {
		// Less than a day may have missed the busy hours, and so may less than a day since a limit was raised.
		a.Limit = max(a.Limit, e.Limit)
	}
	switch {
	case e.Request != 0 && e.Request == e.Limit:
		// A Guaranteed pod stays one.
		a.Request = a.Limit
	case s.watched > 0:
		a.Request = min(roundUp(times(s.usual, usualMargin)), a.Limit)
	}
	if a.Above > 0 && a.Request != 0 {
		// What it used between kills says little.
		a.Request = min(max(a.Request, e.Request, roundUp(a.Above)), a.Limit)
	}
	a.Request = max(a.Request, e.LeastRequest)
	if a.Provisional {
		a.Request = max(a.Request, e.Request)
		if e.Limit == 0 {
			// Any limit is lower than none.
			a.Limit = 0
		}
	}
}

func (a *Advice) judge(e SizingEvidence, s summary) {
	spare := func(present, suggested uint64) uint64 {
		if suggested == 0 || present < max(times(suggested, wasteRatio), suggested+leastWaste) {
			return 0
		}
		return present - suggested
	}
	spareRequest, spareLimit := spare(e.Request, a.Request), spare(e.Limit, a.Limit)
	switch {
	case e.Limit != 0 && a.Limit > e.Limit && (a.Above >= e.Limit || s.peak > e.Limit/10*nearLimitTenths):
		a.Verdict = TooSmall
	case e.Request != 0 && a.Request > e.Request && s.usualNeed > times(e.Request, usualMargin):
		a.Verdict = RequestTooSmall
	case spareRequest > 0 || spareLimit > 0:
		a.Verdict, a.SpareRequest, a.SpareLimit = Wasteful, spareRequest, spareLimit
	case e.Limit == 0 && e.Request == 0:
		a.Verdict = Unset
	default:
		a.Verdict = Fits
	}
}

// summary is all replicas' points in a few figures, in bytes.
type summary struct {
	watched time.Duration
	// withCache is the highest mean need with its reused cache. A peak may push the cache out for a moment.
	peak, cache, withCache uint64
	// usual is with the reused cache, and usualNeed without.
	usual, usualNeed     uint64
	exceeded             uint64
	exceededAt, ranOutAt int64
	refaulted            bool
}

func summarize(e SizingEvidence) summary {
	s := summary{watched: watchedSince(e.Replicas, 0), peak: e.BriefPeak, exceeded: e.Exceeded, exceededAt: max(e.ExceededAt.Unix(), 0), ranOutAt: max(e.RanOutAt.Unix(), 0)}
	var withCache, without []level
	for _, points := range e.Replicas {
		for _, p := range points {
			held := p.Mean.Bytes() + p.Cache.Bytes()
			s.peak, s.cache, s.withCache = max(s.peak, p.Peak.Bytes()), max(s.cache, p.Cache.Bytes()), max(s.withCache, held)
			s.refaulted = s.refaulted || p.Flags&Refaulted != 0
			if p.Flags&KilledAtLimit != 0 {
				s.exceeded, s.exceededAt = max(s.exceeded, p.Peak.Bytes()), max(s.exceededAt, p.End())
			}
			if p.Flags&RanOut != 0 {
				s.ranOutAt = max(s.ranOutAt, p.End())
			}
			withCache, without = append(withCache, level{held, p.Watched}), append(without, level{p.Mean.Bytes(), p.Watched})
		}
	}
	s.usual, s.usualNeed = usual(withCache), usual(without)
	return s
}

// level is a size, and for how many seconds it was held.
type level struct {
	bytes   uint64
	seconds uint16
}

func usual(levels []level) uint64 {
	slices.SortFunc(levels, func(a, b level) int { return cmp.Compare(a.bytes, b.bytes) })
	var total, below float64
	for _, l := range levels {
		total += float64(l.seconds)
	}
	for _, l := range levels {
		below += float64(l.seconds)
		if below >= total*usualShare {
			return l.bytes
		}
	}
	return 0
}

// watchedSince counts each second after from once, however many replicas ran in it.
func watchedSince(replicas [][]Point, from int64) time.Duration {
	points := slices.Concat(replicas...)
	if len(replicas) > 1 {
		slices.SortFunc(points, func(a, b Point) int { return cmp.Compare(a.Start, b.Start) })
	}
	var seconds int64
	for _, p := range points {
		if fresh := p.End() - max(p.Start, from); fresh > 0 && p.Watched > 0 {
			seconds, from = seconds+min(fresh, int64(p.Watched)), p.End()
		}
	}
	return time.Duration(seconds) * time.Second
}

func times(bytes uint64, factor float64) uint64 { return uint64(float64(bytes) * factor) }

// roundUp gives a figure that people would write: whole MiB, in steps of at most a sixteenth.
func roundUp(bytes uint64) uint64 {
	step := uint64(mib)
	for step*32 <= bytes {
		step *= 2
	}
	return max((bytes+step-1)/step, 1) * step
}
