package daemon

import (
	"context"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
)

// Status adds the troubles of the parts around the collector.
func (d *daemon) Status(ctx context.Context) (*event.Status, error) {
	status, err := d.Collector.Status(ctx)
	if err != nil {
		return nil, err
	}
	status.Warnings = append(status.Warnings, d.healthProblems()...)
	return status, nil
}

func (d *daemon) healthProblems() (healthProblems []string) {
	warn := func(subject string, err error) {
		if err != nil {
			healthProblems = append(healthProblems, subject+": "+source.OneLine(err))
		}
	}
	warn("cgroups", d.hostErr)
	warn("the daemon can freeze when the node runs short of memory", d.residentErr)
	warn("journal", d.journal.Err())
	warn("history", d.history.Err())
	if d.pods != nil {
		warn("Kubernetes", d.pods.Err())
	}
	if err := d.webErr.Load(); err != nil {
		warn("metrics are not served", *err)
	}
	for _, o := range d.outputs.list() {
		warn(o.subject, o.err())
	}
	return healthProblems
}

// Snapshot adds the losses of the parts around the collector.
func (d *daemon) Snapshot(ctx context.Context) (*event.Snapshot, error) {
	snapshot, err := d.Collector.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	stats := d.journal.Stats()
	if snapshot.Totals.Lost == nil {
		snapshot.Totals.Lost = map[event.GapCause]uint64{}
	}
	for cause, lost := range stats.Lost {
		snapshot.Totals.Lost[cause] += lost
	}
	drops := snapshot.Drops
	drops["journal_write"], drops["stdout"], drops["log"] = stats.WriteFailures, 0, d.log.drops.Load()
	drops["history_write"] = d.history.Drops()
	snapshot.Backlogs, snapshot.Blocked = map[string]uint64{}, map[string]bool{}
	for _, o := range d.outputs.list() {
		drops[o.name] = o.drops()
		snapshot.Backlogs[o.name] = o.follower.Backlog(d.journal.Released())
		snapshot.Blocked[o.name] = o.remote != nil && o.remote.Blocked()
	}
	return snapshot, nil
}
