package notify

import (
	"cmp"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source/oomlog"
	"github.com/oomwhy/oomwhy/internal/cgrouppath"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// match pairs the log's decisions with the rises of the counters, and reports
// those whose evidence has had time to arrive.
func (m *Matcher) match(now time.Time) {
	if !m.isDue(now) {
		return
	}
	// Read once more, since the daemon itself may have been stalled all this time.
	m.ReadLog(now)
	m.readHost(now)
	m.locate(now)
	if !m.isDue(now) {
		return
	}
	quiet, lastKill := m.isQuiet(now), m.evidenceAt
	waited := func(since time.Time) bool { return quiet || now.Sub(since) >= longestHold }

	if quiet {
		m.learnRoot()
	}
	m.enterNode(waited)
	m.splitGroups(now)
	unplaced := m.matchLogged(waited, now)
	m.matchCounted(unplaced, waited, now)
	if quiet {
		for domain := range m.usedDomains {
			domain.useUpOOMs(lastKill)
		}
	}
	clear(m.usedDomains)
}

func (m *Matcher) isDue(now time.Time) bool {
	overdue := len(m.log.held) > 0 && now.Sub(m.log.held[0].readAt) >= longestHold
	for _, rise := range m.counted {
		overdue = overdue || now.Sub(rise.since) >= longestHold
	}
	return overdue && m.UnderWay() == 0 || m.isQuiet(now)
}

// UnderWay is how many lines a group kill has had so far, if it is all that is held and its group's
// counters are still rising. It can take a minute, and reported sooner it would lack most of its victims.
func (m *Matcher) UnderWay() uint64 {
	if len(m.log.held) != 1 || m.log.held[0].Decision != m.log.parser.Latest() || m.log.held[0].Group == "" {
		return 0
	}
	for c, rise := range m.counted {
		if d := m.log.held[0]; cgrouppath.Within(c.Path, d.Group) && m.evidenceAt.Sub(rise.latest) < groupQuietTime {
			return d.Kills
		}
	}
	return 0
}

func (m *Matcher) isQuiet(now time.Time) bool {
	wait := quietTime
	if latest := m.log.parser.Latest(); latest != nil && latest.IsGroup {
		wait = groupQuietTime
	}
	for _, rise := range m.counted {
		if len(rise.groups) > 0 {
			wait = groupQuietTime
		}
	}
	return now.Sub(m.evidenceAt) >= wait && m.host.unlocated <= 0
}

// splitGroups separates the lines that only looked like part of a group kill: those that the group's
// counters do not cover. If some of those counters may be gone, another counter must cover the lines.
func (m *Matcher) splitGroups(now time.Time) {
	for i := 0; i < len(m.log.held); i++ {
		d := m.log.held[i]
		if d.Group == "" || d.hasHostPaths {
			continue
		}
		m.readGroup(d, now)
		complete := m.readWholeGroup(d.Group, now)
		excess := int64(d.Kills) - int64(m.counted.within(d.Group))
		if !complete {
			excess = min(excess, m.spareOutside(d))
		}
		if excess > 0 {
			m.log.split(i, uint64(excess), now)
		}
	}
}

// spareOutside is how many kills outside a group have no line of their own.
// It can be too low, since a counter is read later than the log.
func (m *Matcher) spareOutside(d *decision) int64 {
	spare := int64(m.counted.within("/")) - int64(m.counted.within(d.Group))
	for _, other := range m.log.held {
		if other != d && !cgrouppath.Within(other.place(), d.Group) {
			spare -= int64(other.Kills)
		}
	}
	if m.log.ofHost {
		// The counters of other nodes cannot be read, but lines beyond this node's total must be theirs.
		spare = max(spare, int64(d.Kills)-int64(m.host.room()))
	}
	return spare
}

// matchLogged reports the complete decisions whose cgroup is known, and returns the other complete ones.
func (m *Matcher) matchLogged(waited func(time.Time) bool, now time.Time) (unplaced []*decision) {
	var held []*decision
	for _, d := range m.log.held {
		if !d.hasHostPaths {
			m.marked.applyByPID(d)
		}
		// In a storm, a decision with a cgroup is complete once the next has begun.
		if !waited(d.readAt) && (d.place() == "" || d.Decision == m.log.parser.Latest()) {
			held = append(held, d)
			continue
		}
		m.log.parser.Finish(d.Decision)
		switch {
		case d.Continues:
			m.reportRest(d, now)
		case d.place() != "":
			m.matchPlaced(d, now)
		default:
			unplaced = append(unplaced, d)
		}
	}
	m.log.held = held
	return unplaced
}

func (m *Matcher) matchPlaced(d *decision, now time.Time) {
	live := m.readPath(d.place(), now)
	m.readGroup(d, now)
	owner, taken := m.counted.take(d)
	if taken == 0 && live != nil && live.reportedUnlogged > 0 {
		// The line came late, and this kill was already reported from the counter.
		live.reportedUnlogged--
		return
	}
	if owner != nil && (d.Cgroup == "" || !d.IsGroup) {
		d.Cgroup = owner.Path
	}
	d.Cgroup = d.place()
	m.report(d, cmp.Or(owner, live), now)
}

// matchCounted reports the kills that only counters can place. They get the
// log's names only where one cgroup accounts for exactly the lines left over.
func (m *Matcher) matchCounted(unplaced []*decision, waited func(time.Time) bool, now time.Time) {
	var lines uint64
	var cause mem.Cause
	for i, d := range unplaced {
		lines += d.Kills
		if i == 0 {
			cause = d.Cause
		} else if d.Cause != cause {
			cause = mem.CauseUnknown
		}
	}
	// A decision that is still held may be the one that a rise belongs to.
	noneHeld := len(m.log.held) == 0
	alone := len(m.counted) == 1 && noneHeld
	for c, rise := range m.counted {
		switch {
		case alone && rise.kills == lines:
			delete(m.counted, c)
			for _, d := range unplaced {
				d.Cgroup = c.Path
				m.report(d, c, now)
			}
		case waited(rise.since) && noneHeld, now.Sub(rise.since) >= evidenceLifetime:
			m.matchUnlogged(c, rise, cause, now)
		}
	}
}

// matchUnlogged makes decisions out of a counter's rise that no line of the log explains.
func (m *Matcher) matchUnlogged(c *countedCgroup, rise *counterRise, cause mem.Cause, now time.Time) {
	var group string
	if len(rise.groups) > 0 {
		group = rise.groupWithin(m.domainPath(c, cause, rise.since, now))
	}
	decisions, kills, victims := rise.kills, uint64(1), uint64(1)
	if group != "" {
		decisions, kills = 1, m.counted.within(group)
		// The chosen victim is counted twice.
		victims = max(kills-1, 1)
	}
	for range decisions {
		d := &decision{readAt: rise.since, killedAt: rise.since, Decision: &oomlog.Decision{
			Cause: cause, Cgroup: c.Path, IsGroup: group != "", Group: group,
			Kills: kills, Victims: []event.Victim{{}}, Omitted: int(victims - 1),
		}}
		m.marked.applyByCgroup(d)
		m.counted.take(d)
		c.reportedUnlogged++
		m.report(d, c, now)
	}
}
