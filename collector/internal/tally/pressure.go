package tally

import (
	"github.com/oomwhy/oomwhy/collector/classify"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
)

// CountPressure counts the windows of reclaim that a cgroup's limit caused.
func (t *Tally) CountPressure(c *registry.Cgroup, from event.PressureSource, windows event.Levels) {
	counted := c.Owner
	if sole := soleTenant(c); sole != nil {
		counted = sole
	}
	counted.Pressure = counted.Pressure.Plus(windows)
	t.hold(counted)
	if labels := t.held[counted]; labels != nil {
		t.ledger.AddPressure(*labels, from, windows)
	}
}

// soleTenant is the workload whose own limit a group's limit amounts to, as in
// a pod of one container. The verdict on a kill follows the same rule.
func soleTenant(group *registry.Cgroup) *registry.Cgroup {
	if group.Owner.IsWorkload() || group.Limit == nil {
		return nil
	}
	c := group.Largest()
	if c == nil || c.Limit == nil || *c.Limit > *group.Limit || !classify.HoldsNearlyAll(c.Usage, group.Usage) {
		return nil
	}
	return c
}
