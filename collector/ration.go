package collector

import (
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
)

const (
	// The journal is there for kills. Sigkills may take sigkillShare of it over the time that it keeps events, and half as much again at once.
	sigkillShare, sigkillBytes = 1.0 / 8, 1200
	// The errors and warnings of runtimes have a share in the same way. Once that is used up, a workload still gets
	// one after each quietPause, so that another's loop of restarts cannot hide its first error.
	errorShare, errorBytes = 1.0 / 4, 4000
	quietPause             = time.Hour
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

// ration is one workload's, for one kind of event.
type ration struct{ burst, quiet bucket }

// rations bounds the events that a workload can make as often as it likes, so that a flood of them pushes no kill out of the journal.
type rations struct {
	// journalBytes and journalAge are the journal's bounds.
	journalBytes     int64
	journalAge       time.Duration
	sigkills, errors bucket
	byName           map[string]*ration
	dropped          uint64
}

// allow takes the time since the collector began.
func (r *rations) allow(e *event.Event, now time.Duration) bool {
	name := string(e.Kind) + " " + e.Workload.Labels().Workload
	if r.byName == nil || len(r.byName) == maxNames {
		r.byName = map[string]*ration{}
	}
	if r.byName[name] == nil {
		r.byName[name] = &ration{}
	}
	var allowed bool
	if own := r.byName[name]; e.Kind == event.KindSigkill {
		allowed = own.burst.take(now, sigkillPause, nameBurst) && r.takeShare(&r.sigkills, now, sigkillShare/sigkillBytes)
	} else {
		allowed = own.burst.take(now, errorPause, nameBurst) && (own.quiet.take(now, quietPause, 1) || r.takeShare(&r.errors, now, errorShare/errorBytes))
	}
	if !allowed {
		r.dropped++
	}
	return allowed
}

// takeShare takes one event from a kind's share, which is that many events for each byte of the journal.
func (r *rations) takeShare(share *bucket, now time.Duration, eventsPerByte float64) bool {
	inAll := max(float64(r.journalBytes)*eventsPerByte, 2)
	return share.take(now, time.Duration(float64(r.journalAge)/inAll), inAll/2)
}
