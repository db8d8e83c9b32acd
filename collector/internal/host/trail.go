package host

import (
	"time"

	"github.com/oomwhy/oomwhy/internal/mem"
)

const (
	// Readings closer than this say nothing of whether a process grows.
	leastApart = 500 * time.Millisecond
	// A process that rests stays within one part in restingPart of its size.
	restingPart = 20
)

// Trail is what the readings of one process have shown.
type Trail struct {
	// last is the latest reading that came long enough after the one before it.
	latest, last reading
	// riseFrom is the reading since which the threads have been more at each.
	riseFrom reading
	// rested says that it was asleep at the last two, and did not grow between them.
	rested bool
}

type reading struct {
	at        time.Time
	threads   int
	anon, rss uint64
	asleep    bool
}

func (s status) anon() uint64 { return mem.OrZero(s.AnonBytes) + mem.OrZero(s.SwapBytes) }

func (t *Trail) add(seen status, now time.Time) {
	next := reading{now, seen.threads, seen.anon(), seen.RSSBytes, seen.asleep}
	if t.latest = next; now.Sub(t.last.at) < leastApart {
		return
	}
	// Near a limit a process can be held up, and then it gains neither threads nor memory.
	same := next.anon <= t.last.anon+t.last.anon/200
	stalled := next.threads == t.last.threads && same
	t.rested = same && next.asleep && t.last.asleep
	if t.last.threads == 0 || next.threads <= t.last.threads && !stalled {
		t.riseFrom = next
	}
	t.last = next
}

// Habits sums the readings up, for a process that had some size at an event.
func (t Trail) Habits(then mem.ProcessUsage) mem.Habits {
	h := mem.Habits{Threads: t.last.threads, NewThreads: t.last.threads - t.riseFrom.threads}
	if h.NewThreads > 0 {
		h.NewThreadBytes = mem.Less(t.last.anon, t.riseFrom.anon)
	}
	h.Asleep, h.Resting = t.latest.asleep && t.latest.sameSize(then), t.rested && t.last.sameSize(then)
	return h
}

func (r reading) sameSize(p mem.ProcessUsage) bool {
	if p.AnonBytes == nil {
		// A kernel log gives only the RSS of those who were not killed, and reclaim shrinks that.
		return p.RSSBytes <= r.rss+r.rss/restingPart
	}
	anon := *p.AnonBytes + mem.OrZero(p.SwapBytes)
	return max(anon, r.anon)-min(anon, r.anon) <= r.anon/restingPart
}
