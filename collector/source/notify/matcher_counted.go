package notify

import (
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/internal/cgrouppath"
)

// countedKills holds the rises of cgroups' oom_kill counters that no reported kill has used.
type countedKills map[*countedCgroup]*counterRise

type counterRise struct {
	kills uint64
	// since and latest are when it first and last rose.
	since, latest time.Time
	// groups are the paths at and above the cgroup that have memory.oom.group set,
	// nearest first. They are read at once, since the cgroup may soon be gone.
	groups []string
}

func (k countedKills) add(c *countedCgroup, kills uint64, now time.Time) {
	if k[c] == nil {
		k[c] = &counterRise{since: now}
		for at := c; at != nil; at = at.parent {
			if at.counters.KillsGroup() {
				k[c].groups = append(k[c].groups, at.Path)
			}
		}
	}
	k[c].kills, k[c].latest = k[c].kills+kills, now
}

func (k countedKills) within(path string) (kills uint64) {
	for c, rise := range k {
		if cgrouppath.Within(c.Path, path) {
			kills += rise.kills
		}
	}
	return kills
}

// take uses up the rises that a decision caused. owner is the chosen victim's
// cgroup or, where a group kill does not name it, the one that lost most.
func (k countedKills) take(d *decision) (owner *countedCgroup, taken uint64) {
	var most uint64
	for c, rise := range k {
		if taken == d.Kills || (c.Path != d.Cgroup && !cgrouppath.Within(c.Path, d.Group)) {
			continue
		}
		kills := min(rise.kills, d.Kills-taken)
		if c.Path == d.Cgroup || (d.Cgroup == "" && kills > most) {
			owner, most = c, kills
		}
		taken += kills
		rise.kills -= kills
		if rise.kills == 0 {
			delete(k, c)
		}
	}
	return owner, taken
}

// groupWithin returns the cgroup that an OOM of the domain kills whole, or "".
// The kernel takes the highest with memory.oom.group set, but never looks above the domain.
func (r *counterRise) groupWithin(domain string) string {
	for _, group := range slices.Backward(r.groups) {
		if cgrouppath.Within(group, domain) {
			return group
		}
	}
	return ""
}
