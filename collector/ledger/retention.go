package ledger

import (
	"hash/maphash"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/age"
)

// Hold notes one more live workload with these labels. It returns false, and
// holds nothing, if they are new and MaxLive label sets are held already. The
// overflow labels can always be held and take no place.
func (l *Ledger) Hold(labels event.Labels) bool {
	if labels == event.OverflowLabels() {
		return true
	}
	labels = canonical(labels)
	key := l.key(labels)
	count := l.holds.entries[key]
	if count == 0 && len(l.holds.entries) >= l.limits.MaxLive {
		return false
	}
	l.holds.put(key, count+1)
	if s := l.series.entries[labels]; s != nil && s.place != nil {
		l.dead.Remove(s.place)
		s.place, s.Since = nil, time.Time{}
	}
	return true
}

// Release undoes one successful Hold. After the last, a series that has had an
// event stays for Retention, and any other goes at once.
func (l *Ledger) Release(labels event.Labels, now time.Time) {
	labels = canonical(labels)
	key := l.key(labels)
	switch count := l.holds.entries[key]; {
	case count == 0:
		return
	case count > 1:
		l.holds.put(key, count-1)
		return
	}
	l.holds.remove(key)
	switch s := l.series.entries[labels]; {
	case s == nil:
	case s.Latest == nil:
		l.forget(s)
	default:
		l.retire(s, now)
	}
}

// FollowClock moves the start of each retention by as much as the wall clock was stepped since
// the last call, so that a step neither ends one nor prolongs it. Call it before passing on a new time.
func (l *Ledger) FollowClock(now age.Reading) {
	last := l.clock
	l.clock = now
	step := now.Time.Sub(last.Time.Add(now.Since(last, l.limits.Retention)))
	// The two clocks of a reading are not read at one instant.
	if last.Time.IsZero() || step.Abs() < 2*time.Second {
		return
	}
	for _, s := range l.series.entries {
		if !s.Since.IsZero() {
			s.Since = s.Since.Add(step)
		}
		s.Members = s.members()
		for i, m := range s.Members {
			if !m.At.IsZero() {
				s.Members[i].At = m.At.Add(step)
			}
		}
	}
}

// Expire drops the unheld series whose retention is over. It looks at those
// only, and allocates nothing unless it drops some.
func (l *Ledger) Expire(now time.Time) {
	for element := l.dead.Front(); element != nil; {
		s := element.Value.(*series)
		element = element.Next()
		// Zero: it was held when it was stored. Later than now: the clock went back.
		if s.Since.IsZero() || s.Since.After(now) {
			s.Since = now
		}
		if s.Latest == nil || now.Sub(s.Since) >= l.limits.Retention {
			l.forget(s)
		}
	}
	l.restoring = false
	l.evict()
}

func (l *Ledger) key(labels event.Labels) uint64 { return maphash.Comparable(l.seed, labels) }

func (l *Ledger) held(labels event.Labels) bool {
	return labels == event.OverflowLabels() || l.holds.entries[l.key(labels)] > 0
}

// retire starts or renews the retention of an unheld series. An event that
// arrives late does not shorten it.
func (l *Ledger) retire(s *series, at time.Time) {
	if at.After(s.Since) {
		s.Since = at
	}
	if s.place != nil {
		l.dead.MoveToBack(s.place)
		return
	}
	s.place = l.dead.PushBack(s)
	l.evict()
}

func (l *Ledger) evict() {
	for !l.restoring && l.dead.Len() > max(l.limits.MaxDead, 0) {
		oldest := l.dead.Front().Value.(*series)
		l.forget(oldest)
		l.seriesFor(event.OverflowLabels()).absorb(oldest)
	}
}

func (l *Ledger) forget(s *series) {
	if s.place != nil {
		l.dead.Remove(s.place)
	}
	l.series.remove(s.Labels)
}
