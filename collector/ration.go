package collector

import (
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
)

const (
	// The journal is there for kills. Sigkills may take sigkillShare of it over the time that it keeps events, and half as much again at once.
	sigkillShare, sigkillBytes = 1.0 / 8, 1200
	// One workload may have nameBurst events of a kind at once, and then one after each pause. A loop of restarts stays below that for errors.
	nameBurst                = 20
	errorPause, sigkillPause = 2 * time.Second, 5 * time.Minute
	maxNames                 = 1024
)

// bucket is a token bucket, kept as the time at which it will be full again.
type bucket struct{ fullAt time.Duration }

func (b *bucket) take(now, pause time.Duration, burst float64) bool {
	next := max(b.fullAt, now) + pause
	if float64(next-now) > burst*float64(pause) {
		return false
	}
	b.fullAt = next
	return true
}

// rations bounds the events that a workload can make as often as it likes, so that a flood of them pushes no kill out of the journal.
type rations struct {
	// journalBytes and journalAge are the journal's bounds.
	journalBytes int64
	journalAge   time.Duration
	sigkills     bucket
	byName       map[string]*bucket
	dropped      uint64
}

// allow takes the time since the collector began.
func (r *rations) allow(e *event.Event, now time.Duration) bool {
	name := string(e.Kind) + " " + e.Workload.Labels().Workload
	if r.byName == nil || len(r.byName) == maxNames {
		r.byName = map[string]*bucket{}
	}
	if r.byName[name] == nil {
		r.byName[name] = &bucket{}
	}
	var allowed bool
	if e.Kind == event.KindSigkill {
		inAll := max(float64(r.journalBytes)*sigkillShare/sigkillBytes, 2)
		allowed = r.byName[name].take(now, sigkillPause, nameBurst) && r.sigkills.take(now, time.Duration(float64(r.journalAge)/inAll), inAll/2)
	} else {
		allowed = r.byName[name].take(now, errorPause, nameBurst)
	}
	if !allowed {
		r.dropped++
	}
	return allowed
}
