package collector

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/collector/workload"
)

// Status returns the node as it is now. It fails until the collector is ready.
func (c *Collector) Status(ctx context.Context) (*event.Status, error) { return ask(ctx, c, c.status) }

// Snapshot returns what a scrape needs, from memory. It fails until the collector is ready.
func (c *Collector) Snapshot(ctx context.Context) (*event.Snapshot, error) {
	return ask(ctx, c, c.snapshot)
}

// Health is the sources and warnings of Status, without the cost of its workloads.
func (c *Collector) Health(ctx context.Context) (*event.Status, error) { return ask(ctx, c, c.health) }

// ask runs a function on the loop.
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

func (c *Collector) sourceStatus() (all source.Status) {
	all.Drops = map[string]uint64{"path_too_long": c.tree.TooLong(), "names": c.options.Names.Drops(), "episode_check": c.deferredLooks}
	for _, s := range c.polled {
		status := s.Status()
		all.Signals, all.Warnings = append(all.Signals, status.Signals...), append(all.Warnings, status.Warnings...)
		all.PressureSource = cmp.Or(all.PressureSource, status.PressureSource)
		maps.Copy(all.Drops, status.Drops)
	}
	slices.SortFunc(all.Signals, func(a, b event.SourceStatus) int { return cmp.Compare(a.Signal, b.Signal) })
	return all
}

func (c *Collector) learnSources() {
	status := c.sourceStatus()
	c.pressureCounts = status.PressureSource
	for _, signal := range status.Signals {
		switch signal.Signal {
		case event.SignalOOMKill:
			c.killSource = signal.Source
		case event.SignalPressure:
			c.pressureSource = signal.Source
		}
	}
}

func (c *Collector) warnings() (warnings []string) {
	if count, cause := c.tree.Polling(); count > 0 {
		warnings = append(warnings, fmt.Sprintf("polling %d cgroups for new ones: %s", count, source.OneLine(cause)))
	}
	if h := c.options.Hierarchy; h.Partial {
		warnings = append(warnings, h.Dir+" is only a part of the cgroup tree; mount the host's and name it with --path.cgroupfs")
	}
	if c.reconcileErr != nil {
		warnings = append(warnings, "lost kills cannot be counted: "+source.OneLine(c.reconcileErr))
	}
	return warnings
}

func (c *Collector) health() *event.Status {
	sources := c.sourceStatus()
	return &event.Status{Node: c.options.Node, Sources: sources.Signals, Warnings: append(sources.Warnings, c.warnings()...), Workloads: []event.WorkloadStatus{}}
}

func (c *Collector) status() *event.Status {
	// A person who asks wants what is true now, down to a cgroup made just before.
	c.pass(false)
	status := c.health()
	budget := statsPerTick
	for _, n := range c.live {
		if !n.listed() {
			continue
		}
		if n.recent != nil && c.now()-n.statAt > time.Second/4 && budget > 0 {
			budget--
			c.readUsage(n)
			c.readStat(n)
		}
		status.Workloads = append(status.Workloads, c.workloadStatus(n))
	}
	for _, record := range c.ledger.Dead() {
		dead := event.WorkloadStatus{Workload: record.Workload, Gone: true}
		// A group, such as the root, can have had a kill without being listed.
		if n := c.byPath[record.Workload.Cgroup]; n != nil && !n.removed() {
			dead.Gone = false
		}
		dead.OOMEvents, dead.Limitation, dead.LastKillSeq, dead.LastKillTime = record.OOMEvents, record.Limitation, record.LastKillSeq, record.LastKillTime
		status.Workloads = append(status.Workloads, dead)
	}
	slices.SortStableFunc(status.Workloads, func(a, b event.WorkloadStatus) int { return cmp.Compare(a.Workload.Cgroup, b.Workload.Cgroup) })
	return status
}

func (c *Collector) workloadStatus(n *node) event.WorkloadStatus {
	details := c.describe(n)
	status := event.WorkloadStatus{Workload: details.Workload, Memory: c.memoryOf(n, details), GrowthBytesPerSecond: n.growth(c.now())}
	if record, ok := c.ledger.Record(details.Labels()); ok {
		status.OOMEvents, status.Limitation, status.LastKillSeq, status.LastKillTime = record.OOMEvents, record.Limitation, record.LastKillSeq, record.LastKillTime
	}
	if c.sources.Pressure != nil {
		err := n.listenerErr()
		status.Pressure = &event.PressureStatus{Source: c.pressureCounts, Error: source.OneLine(err), State: n.state()}
		if err == nil {
			status.Pressure.Levels = new(n.pressure)
		}
	}
	return status
}

func (n *node) state() event.PressureState {
	if n.episode == nil {
		return ""
	}
	return n.episode.tracker.State()
}

// memoryOf is a workload's memory as last sampled.
func (c *Collector) memoryOf(n *node, details workload.Details) *event.Memory {
	memory := configuredMemory(n)
	memory.Request = c.requestOf(details, n.request, n.limit, nil)
	if n.hasUsage {
		memory.UsageBytes = new(n.usage)
	}
	if n.hasUsage && n.hasStat {
		memory.WorkingSetBytes = new(n.workingSet())
	}
	if n.ID == cgroupfs.RootID {
		memory.LimitBytes = new(c.nodeBytes)
	}
	return &memory
}

func (c *Collector) snapshot() *event.Snapshot {
	sources := c.sourceStatus()
	snapshot := &event.Snapshot{Sources: sources.Signals, Drops: sources.Drops, Gauges: make([]event.Gauges, 0, len(c.live))}
	for _, n := range c.live {
		if !n.listed() {
			continue
		}
		request := c.requestOf(c.describe(n), n.request, n.limit, nil)
		snapshot.Gauges = append(snapshot.Gauges, event.Gauges{
			Labels: n.labels, State: n.state(), Limit: readingOf(n.limit), Request: readingOf(request.RequestBytes),
			Usage: event.Reading{Bytes: n.usage, Known: n.hasUsage}, WorkingSet: event.Reading{Bytes: n.workingSet(), Known: n.hasUsage && n.hasStat},
		})
	}
	snapshot.Totals, snapshot.Series = c.ledger.Totals(), c.ledger.Series()
	return snapshot
}

func readingOf(size *uint64) event.Reading {
	if size == nil {
		return event.Reading{}
	}
	return event.Reading{Bytes: *size, Known: true}
}
