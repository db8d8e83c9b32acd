package ledger

import (
	"slices"

	"github.com/oomwhy/oomwhy/collector/classify"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
)

// CountPressure counts the windows of reclaim that a cgroup's limit caused.
func (t *Tally) CountPressure(c *registry.Cgroup, from event.PressureSource, windows event.Levels) {
	counted := c.Owner
	if sole := soleTenant(c); sole != nil {
		counted = sole
	} else if labels, ok := t.lastTenant[c]; ok && len(limited(c)) == 0 {
		// Windows are collected once a second, so the last of them come after the kill that they led to.
		t.ledger.AddPressure(labels, from, windows)
		return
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
	// A container can fill its limit between two samples, so a pod is judged by its limits where those decide.
	if tenants := limited(group); group.IsPod() && len(tenants) == 1 && fillsPod(tenants[0]) {
		return tenants[0]
	}
	c := group.Largest()
	if c == nil || c.Limit == nil || *c.Limit > *group.Limit || !classify.HoldsNearlyAll(c.Usage, group.Usage) {
		return nil
	}
	return c
}

// limited returns the workloads of a group that have a limit, which a pause container has not.
func limited(group *registry.Cgroup) []*registry.Cgroup {
	return slices.DeleteFunc(group.Nested(), func(c *registry.Cgroup) bool { return c.Limit == nil })
}

// fillsPod says whether a container's limit is all of its pod's.
func fillsPod(c *registry.Cgroup) bool {
	return c.Parent.IsPod() && c.Limit != nil && c.Parent.Limit != nil && *c.Limit == *c.Parent.Limit
}
