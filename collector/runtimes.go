package collector

import (
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
	"github.com/oomwhy/oomwhy/collector/internal/runtimes"
	"github.com/oomwhy/oomwhy/collector/ledger"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/internal/proc"
)

// This file has the loop's part in the deaths that are no OOM kills.

func (c *Collector) watchRuntimes(exits runtimes.Exits) *runtimes.Watcher {
	return runtimes.NewWatcher(runtimes.Options{
		Procfs: c.options.Procfs, Exits: exits, WarnBefore: c.options.WarnBefore, Uptime: c.host.Uptime(), CgroupOf: c.evidence.CgroupOf, Wake: c.Wake,
		FixedHeap: func(path string, bytes uint64) {
			if cgroup := c.cgroups.Find(path, 0); cgroup != nil {
				c.recorder.NoteFixedHeap(cgroup.Owner, bytes)
			}
		},
		Changing: func() map[string]bool {
			paths, now := map[string]bool{}, c.cgroups.Now()
			for cgroup := range c.cgroups.Changing() {
				paths[cgroup.Path] = cgroup.Parent != nil && cgroup.ChangedWithin(registry.SettleTime, now)
			}
			return paths
		},
	})
}

func (c *Collector) observeExit(exit *source.Exit) {
	said := c.jvms.Ended(exit.Victims[0], exit.Ending)
	if said != nil || exit.Refusal != nil {
		c.emitRationed(c.evidence.Exit(exit, said, proc.ReadPromises(c.options.Procfs)))
	}
}

// ranOut also knows the events of this pass, which have no seq yet.
func (c *Collector) ranOut(w *event.Workload) ledger.Shortage {
	for _, e := range slices.Backward(c.position.batch) {
		if e.IsKill() && e.Workload != nil && e.Workload.Cgroup == w.Cgroup {
			return ledger.Shortage{Kind: e.Kind, Time: e.Time}
		}
	}
	return c.lives.RanOut(w)
}

func (c *Collector) emitFindings(findings []*runtimes.Finding) {
	for _, found := range findings {
		c.emitRationed(c.evidence.Runtime(found, c.sources.role.Kills, proc.ReadPromises(c.options.Procfs)))
	}
}

// emitRationed passes over nil.
func (c *Collector) emitRationed(events ...*event.Event) {
	for _, e := range events {
		if e != nil && c.rations.allow(e, time.Since(c.epoch)) {
			c.emit(e)
		}
	}
}

// timesLeft is how long each workload has until its cgroup or its heap is full.
func (c *Collector) timesLeft() map[*registry.Cgroup]time.Duration {
	times := c.leakWarner.TimesLeft()
	for path, left := range c.jvms.TimesLeft() {
		if cgroup := c.cgroups.Find(path, 0); cgroup != nil {
			if other, found := times[cgroup.Owner]; !found || left < other {
				times[cgroup.Owner] = left
			}
		}
	}
	return times
}

func (c *Collector) unseenDeaths() []string {
	if c.jvms.Exits == nil {
		return append(c.jvms.Unseen(), "who sent a SIGKILL, and every oom_error but that of a JVM which lives on: these take eBPF")
	}
	return append(c.jvms.Unseen(), c.sources.status().Unseen...)
}
