package collector

import (
	"cmp"
	"context"
	"time"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/evidence"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
	"github.com/oomwhy/oomwhy/collector/source"
)

// observe hands an observation to the parts that it concerns.
func (c *Collector) observe(observation source.Observation) {
	p := &c.position
	switch o := observation.(type) {
	case *source.Kill:
		p.reconciler.Explained += o.Visits
		p.reconciler.CatchingUp = !evidence.Recent(o.Time)
		c.cgroups.ReadAround(c.cgroups.Find(o.Domain, o.CgroupID))
		e, victim := c.evidence.OOMKill(o)
		c.episodes.Killed(victim, o.Visits)
		c.emit(e)
	case *source.Signalled:
		c.cgroups.ReadAround(nil)
		for _, e := range c.evidence.UserspaceKills(o) {
			c.emit(e)
		}
	case *source.Sigkilled:
		c.emitRationed(c.sigkills.Take(o))
	case *source.Exit:
		c.observeExit(o)
	case *source.JVMStarted:
		c.jvms.Started(o.PID)
	case *source.Loss:
		p.reconciler.Explained += o.Visits
		p.moved = true
		c.emitGap(event.GapRingFull, o.Records)
	case *source.Pressure:
		c.observePressure(o)
	case *source.Progress:
		p.cursor, p.moved = o.Cursor, true
	}
}

func (c *Collector) observePressure(p *source.Pressure) {
	cgroup := c.cgroups.ByID(p.CgroupID)
	if cgroup == nil {
		return
	}
	cgroup.ListenerErr = p.Err
	if p.Windows.Low > 0 {
		c.cgroups.ReadAround(cgroup)
		c.cgroups.Reclaiming(cgroup)
		c.episodes.Reclaiming(cgroup)
		c.tally.CountPressure(cgroup, c.sources.role.PressureCounts, p.Windows)
	}
}

// reconcile reports the kills that the kernel counted and no source saw.
func (c *Collector) reconcile() {
	reconciler := &c.position.reconciler
	if err := c.host.CheckKillCount(); err != nil {
		c.reconcileErr = err
		return
	}
	if !reconciler.Due(c.ticks) {
		return
	}
	total, err := c.host.Events()
	c.reconcileErr = err
	if err != nil {
		return
	}
	if reconciler.AwaitsDecision(c.sources.kills.UnderWay(), c.now()) {
		return
	}
	whileDown, unattributed := reconciler.Check(total.Kills, c.sources.kills.Holding(), c.now())
	c.emitGap(event.GapDaemonDown, whileDown)
	c.emitGap(event.GapUnattributed, unattributed)
	if unattributed > 0 {
		c.sources.kills.Missed(unattributed)
	}
}

// emit is the one way of an event into the stream. For one about a whole pod, members are its containers.
func (c *Collector) emit(e *event.Event, members ...*registry.Cgroup) {
	e.Time, e.Node, e.BootID = e.Time.UTC(), c.options.Node, c.options.BootID
	c.position.batch = append(c.position.batch, e)
	c.recorder.Note(e, members...)
	if !e.IsKill() {
		return
	}
	if dead := e.Dead(); len(dead) > 0 {
		members = []*registry.Cgroup{cmp.Or(c.cgroups.Find(dead[0].Cgroup, 0), c.cgroups.Find(e.Workload.Cgroup, 0))}
	}
	for _, victim := range members {
		if victim != nil {
			victim.Owner.Series.ForgetHigh()
			c.leakWarner.Killed(victim)
		}
	}
}

func (c *Collector) emitEpisode(e *event.Event) {
	if e.Pressure.Phase == event.PhaseStart {
		c.evidence.AddEvidence(e, c.cgroups.Find(e.Domain.Cgroup, 0))
	}
	c.emit(e)
}

func (c *Collector) emitGap(cause event.GapCause, lost uint64) {
	if lost > 0 {
		c.emit(&event.Event{Time: time.Now(), Kind: event.KindGap, Source: c.sources.role.Kills, Gap: &event.Gap{Cause: cause, Lost: lost}})
	}
}

// listener hands the registry's changes to the other parts, and keeps its methods out of the Collector's API.
type listener struct{ *Collector }

func (c listener) Found(cgroup *registry.Cgroup, fresh bool) {
	c.beat()
	if cgroup.Identity != nil {
		cgroup.Pressure = c.position.pressure[cgroup.ID]
	}
	tracked := source.Cgroup{ID: cgroup.ID, Path: cgroup.Path}
	if cgroup.Parent != nil {
		tracked.ParentID = cgroup.Parent.ID
	}
	for _, s := range c.sources.all {
		s.Track(tracked, fresh)
	}
}

func (c listener) Added(cgroup *registry.Cgroup, fresh bool) {
	c.beat()
	c.tally.Add(cgroup)
	c.recorder.Add(cgroup, fresh)
}

func (c listener) Removing(cgroup *registry.Cgroup) {
	c.episodes.Forget(cgroup)
	c.evictions.Removing(cgroup)
	c.leakWarner.Forget(cgroup)
	c.profiler.armer.Forget(cgroup)
	if len(c.lives) > 0 && cgroup.IsWorkload() {
		c.lives.End(new(c.cgroups.Describe(cgroup).Workload), cgroup.ID, time.Now().UTC())
	}
	c.tally.Remove(cgroup)
	c.recorder.Remove(cgroup)
	for _, s := range c.sources.all {
		s.Forget(cgroup.ID)
	}
}

func (c listener) NearLimit(cgroup *registry.Cgroup) { c.episodes.Watch(cgroup) }

// untilStopped adds no more cgroups once ctx has ended, since adopting thousands takes long.
type untilStopped struct {
	cgroupfs.Follower
	ctx context.Context
}

func (f untilStopped) Added(cgroup cgroupfs.Cgroup) {
	if f.ctx.Err() == nil {
		f.Follower.Added(cgroup)
	}
}
