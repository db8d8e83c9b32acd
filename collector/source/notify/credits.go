package notify

import (
	"time"

	"github.com/oomwhy/oomwhy/cgroupfs"
)

// credit is a rise of a cgroup's oom_kill counter that no report has used.
type credit struct {
	kills uint64
	since time.Time
	// group is the topmost cgroup above or at this one that is killed as a whole.
	group *cgroup
}

func (w *Watcher) credit(c *cgroup, kills uint64, now time.Time) {
	if w.credits[c] == nil {
		w.credits[c] = &credit{since: now}
		for at := c; at != nil; at = at.parent {
			if whole, _ := at.KillsGroup(); whole {
				w.credits[c].group = at
			}
		}
	}
	w.credits[c].kills += kills
	w.unlocated -= int64(kills)
	w.newsAt = now
}

func (w *Watcher) creditsWithin(path string) (kills uint64) {
	for c, credit := range w.credits {
		if cgroupfs.Within(c.Path, path) {
			kills += credit.kills
		}
	}
	return kills
}

// creditsFor is the rise of the counters in a group kill's cgroups, read again if it falls short.
func (w *Watcher) creditsFor(d *decision, now time.Time) uint64 {
	if w.creditsWithin(d.group) < d.visits {
		for _, c := range w.cgroups {
			if cgroupfs.Within(c.Path, d.group) {
				w.read(c, now)
			}
		}
	}
	return w.creditsWithin(d.group)
}

// takeCredits uses up the counters' rises that a decision caused. owner is the
// chosen victim's cgroup, or in a group kill the one that lost most.
func (w *Watcher) takeCredits(d *decision, now time.Time) (owner *cgroup, taken uint64) {
	if d.group != "" {
		w.creditsFor(d, now)
	}
	var most uint64
	for c, credit := range w.credits {
		if taken == d.visits || (c.Path != d.cgroup && !cgroupfs.Within(c.Path, d.group)) {
			continue
		}
		kills := min(credit.kills, d.visits-taken)
		if c.Path == d.cgroup || (d.cgroup == "" && kills > most) {
			owner, most = c, kills
		}
		if taken, credit.kills = taken+kills, credit.kills-kills; credit.kills == 0 {
			delete(w.credits, c)
		}
	}
	return owner, taken
}
