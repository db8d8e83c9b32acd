package diagnose

import (
	"fmt"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/workload"
)

// fixEviction is for an eviction that no neighbour caused. The pod's processes are
// gone before the kubelet reports it, so it goes by the pod's size and trend alone.
func (f *finding) fixEviction() string {
	switch h := f.culprit; {
	case h == nil:
		return ""
	case f.movement.trend == event.TrendSteadyGrowth:
		return fmt.Sprintf("Look for a leak in %s, or raise its request above %s if it needs that much.", h.name(), formatBytes(h.held))
	default:
		return fmt.Sprintf("Make %s use less, or raise its request to %s: pods over their request are evicted first.", h.name(), formatBytes(roundUp(h.held)))
	}
}

// isNodeLimit says that the domain's limit is the node's size, or its size for pods, which nobody can simply raise.
func (v *evidence) isNodeLimit() bool { return v.onNode() || workload.IsPodsRoot(v.domain) }
