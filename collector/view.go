package collector

import (
	"cmp"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
	"github.com/oomwhy/oomwhy/collector/ledger"
	"github.com/oomwhy/oomwhy/collector/source"
)

// This file answers for status and metrics. It only reads: asking changes nothing.

// freshReads bounds the changing workloads whose files one status reads. The rest are as last sampled.
const freshReads = 32

// view is used by the collector's loop only.
type view struct {
	Cgroups *registry.Registry
	Ledger  *ledger.Ledger
	Tally   *ledger.Tally
	// PressureCounts is empty if pressure is not watched.
	PressureCounts event.PressureSource
}

// Workloads lists the live workloads, and the dead ones that had an event, by cgroup.
func (v *view) Workloads() []event.WorkloadStatus {
	rows := []event.WorkloadStatus{}
	reads, now := freshReads, v.Cgroups.Now()
	for _, c := range v.Cgroups.Live() {
		if !c.Listed() {
			continue
		}
		row := v.row(c, now)
		if reads > 0 && c.ID != cgroupfs.RootID && c.ChangedWithin(time.Minute, now) {
			reads--
			readAfresh(c, row.Memory)
		}
		rows = append(rows, row)
	}
	rows = v.addRecords(rows)
	slices.SortStableFunc(rows, func(a, b event.WorkloadStatus) int { return cmp.Compare(a.Workload.Cgroup, b.Workload.Cgroup) })
	return rows
}

func (v *view) row(c *registry.Cgroup, now time.Duration) event.WorkloadStatus {
	details := v.Cgroups.Describe(c)
	row := event.WorkloadStatus{Workload: details.Workload, Memory: v.Cgroups.Memory(c, details), GrowthBytesPerSecond: c.Growth(now)}
	if v.PressureCounts != "" {
		err := listenerErr(c)
		row.Pressure = &event.PressureStatus{Source: v.PressureCounts, Error: source.OneLine(err), State: c.Episode}
		if err == nil {
			row.Pressure.Levels = new(c.Pressure)
		}
	}
	return row
}

// readAfresh gives a person who asks what is true now.
func readAfresh(c *registry.Cgroup, memory *event.Memory) {
	usage, usageErr := c.Files.Usage()
	stat, statErr := c.Files.Stat()
	if usageErr == nil && statErr == nil {
		memory.UsageBytes, memory.WorkingSetBytes = &usage, stat.WorkingSet(usage)
	}
}

// listenerErr is the failure of a pressure listener on any of a workload's cgroups.
func listenerErr(c *registry.Cgroup) error {
	err := c.ListenerErr
	for child := range c.Children() {
		if err == nil && child.Owner == c.Owner {
			err = listenerErr(child)
		}
	}
	return err
}
