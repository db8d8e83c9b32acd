// Package ledger keeps oomwhy's counters. A Ledger is a fold over events, with no
// clock, I/O or logging, so that replaying the journal restores it. A Tally ties
// it to the live cgroups.
package ledger

import (
	"container/list"
	"hash/maphash"
	"maps"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/age"
)

// Limits bound a Ledger. Zero means none are kept, not unlimited. The overflow
// series is outside all three.
type Limits struct {
	// MaxLive is how many distinct label sets may be held.
	MaxLive int
	// MaxDead is how many series are kept that no live workload holds.
	MaxDead int
	// Retention is how long such a series outlives its last event or release.
	Retention time.Duration
}

// Ledger holds the node's totals and a series for each set of labels that has
// something to remember. It is not safe for concurrent use.
type Ledger struct {
	limits Limits
	totals event.Totals
	// holds is keyed by a hash, an eighth of the size of the labels' headers
	// alone. The seed is random, and a collision only keeps a series for longer.
	holds  table[uint64, uint32]
	seed   maphash.Seed
	series table[event.Labels, *series]
	// dead lists the unheld series, the one longest left alone first.
	dead list.List
	// restoring suspends eviction while the live workloads take their holds again.
	restoring bool
	// clock is the last reading that FollowClock was given.
	clock age.Reading
}

// New returns an empty Ledger.
func New(limits Limits) *Ledger {
	return &Ledger{limits: limits, seed: maphash.MakeSeed()}
}

// Apply counts an event, which it does not keep. One without a workload counts
// in the node's totals only.
func (l *Ledger) Apply(e *event.Event) {
	switch e.Kind {
	case event.KindOOMKill:
		add(&l.totals.OOMEvents, reasonOf(e), 1)
		if e.Diagnosis != nil {
			add(&l.totals.OOMCauses, e.Diagnosis.Cause, 1)
		}
	case event.KindUserspaceKill:
		l.totals.UserspaceKills++
	case event.KindEviction:
		l.totals.Evictions++
	case event.KindOOMError:
		if e.OOMError == nil {
			return
		}
		add(&l.totals.OOMErrors, e.OOMError.Limit, 1)
	case event.KindPressure:
	case event.KindGap:
		if e.Gap != nil && e.Gap.Lost > 0 {
			add(&l.totals.Lost, e.Gap.Cause, e.Gap.Lost)
		}
		return
	default:
		return
	}
	if e.Workload == nil {
		return
	}
	s := l.seriesFor(canonical(e.Workload.Labels()))
	s.apply(e)
	if !l.held(s.Labels) {
		l.retire(s, e.Time)
	}
}

// AddPressure adds to a series' pressure counters. It makes a series only for
// labels that are held, since pressure alone keeps none past its release.
func (l *Ledger) AddPressure(labels event.Labels, source event.PressureSource, delta event.Levels) {
	if delta == (event.Levels{}) {
		return
	}
	labels = canonical(labels)
	if l.series.entries[labels] != nil || l.held(labels) {
		l.seriesFor(labels).addPressure(source, delta)
	}
}

// ResetPressure sets every pressure counter to zero. Use it on restored counts
// that may be out of date: to Prometheus, any fall is a restart from zero.
func (l *Ledger) ResetPressure() {
	for _, s := range l.series.entries {
		s.Pressure = nil
	}
}

// Totals returns a copy of the node's counters.
func (l *Ledger) Totals() event.Totals {
	totals := l.totals
	totals.OOMEvents = maps.Clone(totals.OOMEvents)
	totals.OOMCauses = maps.Clone(totals.OOMCauses)
	totals.OOMErrors = maps.Clone(totals.OOMErrors)
	totals.Lost = maps.Clone(totals.Lost)
	return totals
}

// Series returns a copy of each series that has something to count, in no
// particular order. Bytes in labels that are not UTF-8 appear as U+FFFD.
func (l *Ledger) Series() []event.Series {
	all := make([]event.Series, 0, len(l.series.entries))
	for _, s := range l.series.entries {
		if s.counts() {
			all = append(all, s.counters())
		}
	}
	return all
}

// Record returns what is remembered of the workloads with these labels, and
// false if they have had no event.
func (l *Ledger) Record(labels event.Labels) (Record, bool) {
	s := l.series.entries[canonical(labels)]
	if s == nil || s.Latest == nil {
		return Record{}, false
	}
	return s.record(), true
}

func (l *Ledger) seriesFor(labels event.Labels) *series {
	s := l.series.entries[labels]
	if s == nil {
		s = &series{Series: event.Series{Labels: labels}}
		l.series.put(labels, s)
	}
	return s
}

func add[K comparable](counts *map[K]uint64, key K, n uint64) {
	if *counts == nil {
		*counts = map[K]uint64{}
	}
	(*counts)[key] += n
}
