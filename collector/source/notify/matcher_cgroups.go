package notify

import (
	"time"

	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/internal/cgrouppath"
)

// Counters reads one cgroup. It may still be called after the cgroup is forgotten.
type Counters interface {
	// Read returns what the counters have gained since the last call.
	Read() Reading
	// KillsGroup says whether memory.oom.group is set.
	KillsGroup() bool
}

// Reading is the change in one cgroup's counters.
type Reading struct {
	// Failed says that the counters could not be read, as when the cgroup has just been removed.
	Failed bool
	// Kills is the rise of oom_kill.
	Kills uint64
	// LimitHit says that its own limit was hit, and OOM that reclaim then failed.
	LimitHit, OOM bool
	// Signalled says that its v1 OOM eventfd fired, which an ancestor's OOM also does.
	Signalled bool
	// On v1 only an eventfd counts OOMs. OOMsUncounted says that there is none,
	// and OOMsCountedSince is when the present one was made.
	OOMsUncounted    bool
	OOMsCountedSince time.Time
}

// countedCgroup is what one cgroup's counters have lately shown.
type countedCgroup struct {
	source.Cgroup
	counters Counters
	parent   *countedCgroup
	removed  bool
	// limit is nil until its own limit is hit. Most never are, and a node can have tens of thousands.
	limit *limitTimes
	// reportedUnlogged counts the kills that were reported from its counter alone, whose lines may yet come.
	reportedUnlogged uint64
}

type limitTimes struct {
	// oomAt is when the limit last ran out, and hitAt when it was last hit.
	oomAt, hitAt time.Time
	// earlierOOMAt is what oomAt was before.
	earlierOOMAt time.Time
}

// Track follows a cgroup, after its parent. An id that was forgotten starts afresh.
func (m *Matcher) Track(tracked source.Cgroup, counters Counters) {
	m.Forget(tracked.ID)
	m.cgroups[tracked.ID] = &countedCgroup{Cgroup: tracked, counters: counters, parent: m.cgroups[tracked.ParentID]}
}

// Forget stops following a cgroup. The kills that it has counted are still reported.
func (m *Matcher) Forget(id uint64) {
	if c := m.cgroups[id]; c != nil {
		c.removed = true
		delete(m.cgroups, id)
	}
}

// ReadCgroup takes in whatever a cgroup's counters have gained.
func (m *Matcher) ReadCgroup(id uint64, now time.Time) {
	if c := m.cgroups[id]; c != nil {
		m.read(c, now)
	}
}

func (m *Matcher) read(c *countedCgroup, now time.Time) Reading {
	reading := c.counters.Read()
	if c.limit == nil && (reading.LimitHit || reading.OOM) {
		c.limit = &limitTimes{}
	}
	if reading.LimitHit {
		c.limit.hitAt = now
	}
	if reading.OOM {
		c.limit.earlierOOMAt, c.limit.oomAt = c.limit.oomAt, now
	}
	if reading.Signalled {
		m.signalled[c] = now
	}
	if reading.Kills > 0 {
		m.counted.add(c, reading.Kills, now)
		m.host.unlocated -= int64(reading.Kills)
		m.evidenceAt = now
	}
	return reading
}

// useUpOOMs keeps the OOMs that have had their kills from explaining the next one. The kernel
// counts an OOM before it kills, so a further one that came well after the last kill is left for its own.
func (c *countedCgroup) useUpOOMs(lastKill time.Time) {
	if c.limit == nil {
		return
	}
	further := lastKill.Sub(c.limit.earlierOOMAt) < evidenceLifetime && c.limit.oomAt.Sub(lastKill) >= quietTime/2
	if !further {
		c.limit.oomAt = time.Time{}
	}
	c.limit.earlierOOMAt = time.Time{}
}

// readPath reads and returns the cgroup that a path's memory is charged to. It is nil for a path that is gone.
func (m *Matcher) readPath(path string, now time.Time) *countedCgroup {
	if path == "" {
		return nil
	}
	c := m.cgroups[m.reader.ChargedTo(path)]
	if c != nil {
		m.read(c, now)
	}
	return c
}

// readGroup reads all the cgroups of a group kill, unless their counters already cover its lines.
func (m *Matcher) readGroup(d *decision, now time.Time) {
	if d.Group == "" || m.counted.within(d.Group) >= d.Kills {
		return
	}
	for _, c := range m.cgroups {
		if cgrouppath.Within(c.Path, d.Group) {
			m.read(c, now)
		}
	}
}

// readWholeGroup reads a group's own counter, and says whether that has every kill in the group. The kernel
// counts a kill before it logs it, and a cgroup that has processes has no children with counters.
func (m *Matcher) readWholeGroup(group string, now time.Time) bool {
	c := m.cgroups[m.reader.ChargedTo(group)]
	return c != nil && c.Path == group && !m.read(c, now).Failed && m.counted[c] != nil
}
