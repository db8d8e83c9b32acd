package notify

import (
	"path"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
)

// report makes an observation of a placed decision, if the host's total has room
// for it. c is the victim's cgroup, nil if it was never tracked or is gone.
func (w *Watcher) report(d *decision, c *cgroup, now time.Time) {
	kill := &source.Kill{
		Time: d.seen, Source: event.SourceFallback, Certainty: event.Inferred, Cause: d.cause, Domain: d.domain,
		Victims: d.processes(), Omitted: d.omitted, Trigger: d.trigger, Memory: d.marked, AnonBytes: d.space.anonBytes,
	}
	if kill.Visits = w.spend(d.visits, now); kill.Visits == 0 {
		return
	}
	if !d.killed.IsZero() {
		kill.Time = d.killed
	}
	if w.options.Marks != nil {
		kill.Source = event.SourceEBPF
	}
	kill.Victims[0].Cgroup = d.cgroup
	if c != nil && c.Path == d.cgroup {
		kill.CgroupID = c.ID
		w.procs.findMain(&kill.Victims[0], c, d.isGroup, source.Uptime()-time.Since(kill.Time))
	}
	if d.cause == source.CauseUnknown || d.cause == source.CauseLimit {
		w.findDomain(kill, c, now)
	}
	if _, known := kill.Memory[d.domain]; !known && d.domain != "" && d.domainMemory.UsageBytes != nil {
		kill.Memory = map[string]event.Memory{d.domain: d.domainMemory}
	}
	w.seen = append(w.seen, kill)
}

// findDomain works out whose limit was hit, where the log did not say.
func (w *Watcher) findDomain(kill *source.Kill, c *cgroup, now time.Time) {
	lost := c == nil
	for at := kill.Victims[0].Cgroup; c == nil && at != "/" && path.IsAbs(at); {
		at = path.Dir(at)
		c = w.readPath(at, now)
	}
	domain, suspects := w.evidenceAbove(c, kill.Time, now)
	hostShort := kill.Time.Sub(w.shortAt) < freshTime
	switch {
	case domain != nil && (kill.Domain == "" || kill.Domain == domain.Path):
		kill.Cause, kill.Domain = source.CauseLimit, domain.Path
		w.usedDomains = append(w.usedDomains, domain)
	case kill.Domain != "":
	case lost && len(suspects) == 0 && kill.Cause == source.CauseLimit && kill.Memory[kill.Victims[0].Cgroup].LimitBytes != nil:
		// No ancestor that is left had an OOM, and the tracepoint saw a limit on the one that is gone.
		kill.Domain = kill.Victims[0].Cgroup
	case lost:
	case len(suspects) == 1 && (kill.Cause == source.CauseLimit || !hostShort):
		kill.Cause, kill.Domain = source.CauseLimit, suspects[0].Path
	case len(suspects) == 0 && kill.Cause == source.CauseUnknown:
		kill.Cause = source.CauseHost
	}
}

// evidenceAbove returns the cgroup at or above c that last had an OOM, if one
// did lately. Failing that, suspects are those that hit their limit while
// nothing could hear of an OOM there.
func (w *Watcher) evidenceAbove(c *cgroup, killed, now time.Time) (domain *cgroup, suspects []*cgroup) {
	lately := func(at time.Time) bool { return killed.Sub(at) < freshTime }
	for ; c != nil; c = c.parent {
		w.read(c, now)
		if lately(c.oomAt) && (domain == nil || c.oomAt.After(domain.oomAt)) {
			domain = c
		}
		deaf := !w.options.Hierarchy.Unified() && (c.oom == nil || lately(c.heardFrom))
		if deaf && lately(c.limitAt) {
			suspects = append(suspects, c)
		}
	}
	return domain, suspects
}
