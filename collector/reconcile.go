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
)

// reconciler compares the kernel's count of kills with what events explain. Both
// count the chosen victim of a group kill twice.
type reconciler struct {
	accounted uint64
	// whileDown is the most that can have been missed before this run.
	whileDown uint64
	// doubted is a total that was above accounted at doubtedAt.
	doubted   uint64
	doubtedAt time.Duration
}

func (r *reconciler) start(total uint64) { r.whileDown = total - min(total, r.accounted) }

func (r *reconciler) urgent() bool { return r.doubted > 0 || r.whileDown > 0 }

// check takes the kernel's total, read after the sources were polled, and
// returns the kills that are now known to have no event.
func (r *reconciler) check(total uint64, holding bool, now time.Duration) (whileDown, unattributed uint64) {
	// A hook can count a second visit that the kernel then skips.
	r.accounted = min(r.accounted, total)
	r.whileDown = min(r.whileDown, total-r.accounted)
	if waited := now - r.doubtedAt; r.doubted > r.accounted {
		if waited < graceTime || (holding && waited < longestGrace) {
			return 0, 0
		}
		missing := r.doubted - r.accounted
		whileDown = min(missing, r.whileDown)
		unattributed = missing - whileDown
		r.accounted, r.whileDown = r.doubted, r.whileDown-whileDown
	}
	if r.doubted = 0; total > r.accounted {
		r.doubted, r.doubtedAt = total, now
	}
	return whileDown, unattributed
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
