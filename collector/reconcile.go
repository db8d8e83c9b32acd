package collector

import "time"

// This file compares the kernel's count of OOM kills with what the events
// explain. Both count the chosen victim of a group kill twice. It has no clock or I/O.

const (
	// graceTime lets a kill that the kernel has counted reach its source.
	graceTime = 2 * time.Second
	// longestGrace ends the wait for a source that always holds something.
	longestGrace = 15 * time.Second
	// A shortfall that lasts through this many checks in a row is a loss, not a kill on its way.
	lastingChecks = 10
	// ticksPerCheck is how often to check while everything is explained.
	ticksPerCheck = 5
)

// Reconciler finds the kills that have no event.
type Reconciler struct {
	// Explained is how much of the kernel's total the events and gaps account for.
	Explained uint64
	// CatchingUp says that old kills are still arriving, and may yet explain everything.
	CatchingUp bool
	// whileDown is the most that can have been missed before this run.
	whileDown uint64
	// doubted is a total that was above Explained at doubtedAt.
	doubted   uint64
	doubtedAt time.Duration
	// lasting is the least shortfall of the last checks with nothing held. Steady
	// kills cover each doubted total, so only this shows a loss among them.
	lasting uint64
	checks  int
	// underWay is how far the last decision had got, as first seen at underWayAt.
	underWay   uint64
	underWayAt time.Duration
}

// Start takes the kernel's total once the sources are attached.
func (r *Reconciler) Start(total uint64) { r.whileDown = total - min(total, r.Explained) }

// Due says whether to Check in this tick.
func (r *Reconciler) Due(tick uint64) bool { return !r.Idle() || tick%ticksPerCheck == 0 }

// Idle says that no kill is known to be unexplained.
func (r *Reconciler) Idle() bool { return r.doubted == 0 && r.whileDown == 0 }

// AwaitsDecision takes how many kills the kernel's unfinished decision has made, and says whether Check must wait for its record.
// A decision that makes no progress is not waited for, since the hook that would end it may have been missed.
func (r *Reconciler) AwaitsDecision(underWay uint64, now time.Duration) bool {
	if underWay != r.underWay {
		r.underWay, r.underWayAt = underWay, now
	}
	if underWay == 0 || now-r.underWayAt >= longestGrace {
		return false
	}
	r.doubtedAt = now
	return true
}

// Check takes the kernel's total, read after the sources were polled, and whether a source
// holds a kill that it has not reported. It returns the kills that are now known to have no event.
func (r *Reconciler) Check(total uint64, holding bool, now time.Duration) (whileDown, unattributed uint64) {
	// A hook can count a victim a second time where the kernel then skips it.
	r.Explained = min(r.Explained, total)
	r.whileDown = min(r.whileDown, total-r.Explained)
	if holding && r.CatchingUp {
		r.doubtedAt = now
	}
	r.CatchingUp = false
	missing := r.lastingShortfall(total, holding)
	waited := now - r.doubtedAt
	if r.doubted > r.Explained && waited >= graceTime && (!holding || waited >= longestGrace) {
		missing = max(missing, r.doubted-r.Explained)
	}
	if missing > 0 {
		whileDown = min(missing, r.whileDown)
		r.Explained, r.whileDown, r.checks = r.Explained+missing, r.whileDown-whileDown, 0
	}
	if r.doubted <= r.Explained {
		r.doubted = 0
		if total > r.Explained {
			r.doubted, r.doubtedAt = total, now
		}
	}
	return whileDown, missing - whileDown
}

func (r *Reconciler) lastingShortfall(total uint64, holding bool) uint64 {
	switch shortfall := total - r.Explained; {
	case shortfall == 0:
		r.checks = 0
	case holding:
	case r.checks == 0:
		r.lasting, r.checks = shortfall, 1
	default:
		r.lasting, r.checks = min(r.lasting, shortfall), r.checks+1
		if r.checks >= lastingChecks {
			return r.lasting
		}
	}
	return 0
}
