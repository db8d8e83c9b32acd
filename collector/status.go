package collector

import (
	"context"
	"fmt"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
)

// Status returns the node as it is now. It fails until the collector is ready.
func (c *Collector) Status(ctx context.Context) (*event.Status, error) { return ask(ctx, c, c.status) }

// Snapshot returns what a scrape needs, from memory. It fails until the collector is ready.
func (c *Collector) Snapshot(ctx context.Context) (*event.Snapshot, error) {
	return ask(ctx, c, c.snapshot)
}

// Health is the sources and warnings of Status, without the cost of its workloads.
func (c *Collector) Health(ctx context.Context) (*event.Status, error) { return ask(ctx, c, c.health) }

// ask has the loop run a function that only reads.
func ask[T any](ctx context.Context, c *Collector, answer func() *T) (*T, error) {
	if err := c.Ready(); err != nil {
		return nil, err
	}
	reply := make(chan *T, 1)
	select {
	case c.requests <- func() { reply <- answer() }:
		return <-reply, nil
	case <-c.stopped:
		return nil, c.Ready()
	case <-ctx.Done():
		return nil, fmt.Errorf("the collector is busy: %w", ctx.Err())
	}
}

func (c *Collector) view() *view {
	return &view{Cgroups: c.cgroups, Ledger: c.ledger, Tally: c.tally, PressureCounts: c.sources.role.PressureCounts}
}

func (c *Collector) healthProblems() (healthProblems []string) {
	if count, cause := c.tree.Polling(); count > 0 {
		healthProblems = append(healthProblems, fmt.Sprintf("polling %d cgroups for new ones: %s", count, source.OneLine(cause)))
	}
	if unread := c.cgroups.Unread(); unread > 0 {
		healthProblems = append(healthProblems, fmt.Sprintf("%d cgroups are still to be read, and are not listed yet; kills in them are reported all the same", unread))
	}
	if c.reconcileErr != nil {
		healthProblems = append(healthProblems, "lost kills cannot be counted: "+source.OneLine(c.reconcileErr))
	}
	return healthProblems
}

func (c *Collector) health() *event.Status {
	sources := c.sources.status()
	return &event.Status{Node: c.options.Node, Sources: sources.Signals, Warnings: append(sources.Warnings, c.healthProblems()...), Workloads: []event.WorkloadStatus{}}
}

func (c *Collector) status() *event.Status {
	status := c.health()
	status.Memory, status.Workloads = NodeMemory(c.host), c.view().Workloads()
	status.Unseen, status.Profiles, status.LaterLives = append(c.episodes.Unseen(), c.unseenDeaths()...), c.profiler.status(), c.lives.Later()
	if c.host.InContainer() {
		status.Unseen = append(status.Unseen, "kills on the rest of the host, because this node is a container")
	}
	return status
}

func (c *Collector) snapshot() *event.Snapshot {
	snapshot, sources := c.view().Snapshot(c.timesLeft()), c.sources.status()
	snapshot.Sources, snapshot.Drops = sources.Signals, sources.Drops
	snapshot.Drops["path_too_long"], snapshot.Drops["names"] = c.tree.TooLong(), c.options.Names.Drops()
	snapshot.Drops["episode_check"] = c.episodes.Deferred()
	snapshot.NodeState = c.episodes.NodeState()
	snapshot.Drops["history_churn"], snapshot.Drops["flood"] = c.recorder.Drops(), c.rations.dropped
	if c.profiler.sampler != nil {
		snapshot.Drops["profile"] = c.profiler.sampler.Drops()
	}
	return snapshot
}
