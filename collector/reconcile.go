package collector

import (
	"time"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/event"
)

const (
	reconcileTicks = 5
	// graceTime lets a kill that the kernel has counted reach its source.
	graceTime = 2 * time.Second
	// longestGrace ends the wait for a source that always holds something.
	longestGrace = 15 * time.Second
	// No kill is on its way at this many checks in a row, short of being lost.
	standingChecks = 10
)

// reconciler compares the kernel's count of kills with what events explain. Both
// count the chosen victim of a group kill twice.
type reconciler struct {
	accounted uint64
	// catchingUp says that old kills are still arriving, and may yet explain everything.
	catchingUp bool
	// whileDown is the most that can have been missed before this run.
	whileDown uint64
	// doubted is a total that was above accounted at doubtedAt.
	doubted   uint64
	doubtedAt time.Duration
	// standing is the least shortfall of the last checks with nothing held. Steady
	// kills cover each doubted total, so only this shows a loss among them.
	standing uint64
	checks   int
}

func (r *reconciler) start(total uint64) { r.whileDown = total - min(total, r.accounted) }

func (r *reconciler) urgent() bool { return r.doubted > 0 || r.whileDown > 0 }

// check takes the kernel's total, read after the sources were polled, and
// returns the kills that are now known to have no event.
func (r *reconciler) check(total uint64, holding bool, now time.Duration) (whileDown, unattributed uint64) {
	// A hook can count a second visit that the kernel then skips.
	r.accounted = min(r.accounted, total)
	r.whileDown = min(r.whileDown, total-r.accounted)
	if holding && r.catchingUp {
		r.doubtedAt = now
	}
	r.catchingUp = false
	missing := r.standingShortfall(total, holding)
	waited := now - r.doubtedAt
	if r.doubted > r.accounted && waited >= graceTime && (!holding || waited >= longestGrace) {
		missing = max(missing, r.doubted-r.accounted)
	}
	if missing > 0 {
		whileDown = min(missing, r.whileDown)
		r.accounted, r.whileDown, r.checks = r.accounted+missing, r.whileDown-whileDown, 0
	}
	if r.doubted <= r.accounted {
		if r.doubted = 0; total > r.accounted {
			r.doubted, r.doubtedAt = total, now
		}
	}
	return whileDown, missing - whileDown
}

func (r *reconciler) standingShortfall(total uint64, holding bool) uint64 {
	switch shortfall := total - r.accounted; {
	case shortfall == 0:
		r.checks = 0
	case holding:
	case r.checks == 0:
		r.standing, r.checks = shortfall, 1
	default:
		if r.standing, r.checks = min(r.standing, shortfall), r.checks+1; r.checks >= standingChecks {
			return r.standing
		}
	}
	return 0
}

func (c *Collector) reconcile() {
	if !c.reconciler.urgent() && c.ticks%reconcileTicks != 0 {
		return
	}
	host, err := cgroupfs.ReadHostEvents(c.options.Procfs)
	if c.reconcileErr = err; err != nil {
		return
	}
	whileDown, unattributed := c.reconciler.check(host.Kills, c.sources.Kills.Holding(), c.now())
	c.emitGap(event.GapDaemonDown, whileDown)
	c.emitGap(event.GapUnattributed, unattributed)
}
