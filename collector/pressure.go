package collector

import (
	"github.com/oomwhy/oomwhy/collector/classify"
	"github.com/oomwhy/oomwhy/collector/source"
)

func (c *Collector) countPressure(p *source.Pressure) {
	n := c.byID[p.CgroupID]
	if n == nil || n.removed() {
		return
	}
	if n.pressureErr = p.Err; p.Windows.Low == 0 {
		return
	}
	if c.watch(n); c.watches[n] != nil {
		c.watches[n].due = true
	}
	counted := n.owner
	if sole := soleTenant(n); sole != nil {
		counted = sole
	}
	counted.pressure = counted.pressure.Plus(p.Windows)
	c.describe(counted)
	c.ledger.AddPressure(counted.labels, c.pressureCounts, p.Windows)
}

// listenerErr is the failure of a listener on any of a workload's cgroups.
func (n *node) listenerErr() error {
	err := n.pressureErr
	for child := range n.children {
		if err == nil && child.owner == n.owner {
			err = child.listenerErr()
		}
	}
	return err
}

// soleTenant is the workload whose own limit a group's limit amounts to, as in
// a pod of one container. The verdict on a kill follows the same rule.
func soleTenant(group *node) *node {
	if group.owner.isWorkload() || group.limit == nil {
		return nil
	}
	n := largestBelow(group)
	if n == nil || n.limit == nil || *n.limit > *group.limit || !classify.HoldsNearlyAll(n.usage, group.usage) {
		return nil
	}
	return n
}
