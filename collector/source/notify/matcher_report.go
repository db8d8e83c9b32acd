package notify

import (
	"maps"
	"path"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// report makes a kill of a decision whose cgroup is known, if the host's total has
// room for it. c is the victim's cgroup, nil if it was never tracked or is gone.
func (m *Matcher) report(d *decision, c *countedCgroup, now time.Time) {
	kills := m.takeFromHost(d.Kills, now)
	if kills == 0 {
		return
	}
	kill := d.Kill()
	logged := kill.Memory
	kill.Time, kill.Source, kill.Visits, kill.Memory = d.killedAt, m.source, kills, d.memory
	victim := &kill.Victims[0]
	if c != nil && c.Path == d.Cgroup {
		kill.CgroupID = c.ID
		if !d.IsGroup && !c.removed && !m.log.ofHost {
			m.processes.FindMain(victim, c.ID, kill.Time)
		}
	}
	if mayBeLimit(d.Cause) {
		m.findDomain(kill, c, now)
	}
	kill.Memory = withLogged(kill.Memory, logged, d.Domain)
	m.observations = append(m.observations, kill)
}

// withLogged joins what the tracepoint read with the log's figures. The log has the
// better split of the domain, since the kernel brings its sums up to date to print them.
func withLogged(traced, logged map[string]event.Memory, domain string) map[string]event.Memory {
	if logged == nil {
		return traced
	}
	memory, known := traced[domain]
	if !known {
		return logged
	}
	if fromLog := logged[domain]; fromLog.AnonBytes != nil {
		memory.Split, memory.WorkingSetBytes = fromLog.Split, fromLog.WorkingSetBytes
	}
	traced = maps.Clone(traced)
	traced[domain] = memory
	return traced
}

// reportRest accounts for the lines of a group kill that came after it was reported.
func (m *Matcher) reportRest(d *decision, now time.Time) {
	m.readGroup(d, now)
	m.counted.take(d)
	if kills := m.takeFromHost(d.Kills, now); kills > 0 {
		m.observations = append(m.observations, &source.Loss{Visits: kills})
	}
}

func mayBeLimit(cause mem.Cause) bool {
	return cause == mem.CauseUnknown || cause == mem.CauseLimit
}

// findDomain works out whose limit ran out, where the log did not say.
func (m *Matcher) findDomain(kill *source.Kill, c *countedCgroup, now time.Time) {
	victimPath, gone := kill.Victims[0].Cgroup, c == nil
	for at := victimPath; c == nil && at != "/" && path.IsAbs(at); {
		at = path.Dir(at)
		c = m.readPath(at, now)
	}
	hostReclaimed := kill.Time.Sub(m.host.reclaimedAt) < evidenceLifetime
	// A hit on an ancestor's limit proves little if the victim's own counters are gone, or if the host was short too.
	trustLimitHits := !gone && kill.Domain == "" && (kill.Cause == mem.CauseLimit || !hostReclaimed)
	cause, domain := m.whoseLimit(c, kill.Time, trustLimitHits, now)
	switch {
	case domain != nil && (kill.Domain == "" || kill.Domain == domain.Path):
		kill.Cause, kill.Domain = mem.CauseLimit, domain.Path
		m.usedDomains[domain] = struct{}{}
	case kill.Domain != "" || cause != mem.CauseHost:
	case gone && kill.Cause == mem.CauseLimit && kill.Memory[victimPath].LimitBytes != nil:
		// No ancestor that is left had an OOM, and the tracepoint saw a limit on the cgroup that is gone.
		kill.Domain = victimPath
	case m.log.ofHost && !hostReclaimed:
		// It may have been a limit above the node, whose counters cannot be read.
	case !gone && kill.Cause == mem.CauseUnknown:
		kill.Cause = mem.CauseHost
	}
}

// domainPath is the cgroup whose limit ran out for a kill in c, or the root if no limit is known to have.
func (m *Matcher) domainPath(c *countedCgroup, cause mem.Cause, killed, now time.Time) string {
	if mayBeLimit(cause) {
		if _, domain := m.whoseLimit(c, killed, false, now); domain != nil {
			return domain.Path
		}
	}
	return "/"
}

// whoseLimit reads c and its ancestors, and returns the one that ran out. The cause is CauseHost if none shows any sign.
func (m *Matcher) whoseLimit(c *countedCgroup, killed time.Time, trustLimitHits bool, now time.Time) (mem.Cause, *countedCgroup) {
	evidence := source.LimitEvidence{Since: killed.Add(-evidenceLifetime), SeesEveryKill: true, TrustLimitHits: trustLimitHits, HostPossible: true}
	var cgroups []*countedCgroup
	for ; c != nil; c = c.parent {
		reading := m.read(c, now)
		var level source.LimitLevel
		if c.limit != nil {
			level.OOMAt = c.limit.oomAt
			if reading.OOMsUncounted || reading.OOMsCountedSince.After(evidence.Since) {
				level.LimitHitAt = c.limit.hitAt
			}
		}
		cgroups, evidence.Levels = append(cgroups, c), append(evidence.Levels, level)
	}
	cause, level := source.WhoseLimit(evidence)
	if cause != mem.CauseLimit {
		return cause, nil
	}
	return cause, cgroups[level]
}
