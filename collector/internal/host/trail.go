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
	last reading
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
	if now.Sub(t.last.at) < leastApart {
		return
	}
	next := reading{now, seen.threads, seen.anon(), seen.RSSBytes, seen.asleep}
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
	// A kernel log gives only the RSS of those who were not killed.
	before, after := t.last.rss, then.RSSBytes
	if then.AnonBytes != nil {
		before, after = t.last.anon, *then.AnonBytes+mem.OrZero(then.SwapBytes)
	}
	h.Resting = t.rested && after <= before+before/restingPart
	return h
}
