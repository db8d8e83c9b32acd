package diagnose

import (
	"fmt"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/program"
	"github.com/oomwhy/oomwhy/collector/workload"
)

// fixEviction is for an eviction that no neighbour caused. The pod's processes are
// gone before the kubelet reports it, so it goes by the pod's size and trend alone.
func (f *finding) fixEviction() (string, []event.Change) {
	h := f.culprit
	if f.movement.trend == event.TrendSteadyGrowth {
		return fmt.Sprintf("Either %s leaks, or it may only need more. Raise its request well above %s once: a need levels off, and a leak does not.", h.name(), formatBytes(h.held)), nil
	}
	size := program.RoundUp(h.held)
	fix := fmt.Sprintf("Make %s use less, or raise its request to %s: pods over their request are evicted first.", h.name(), formatBytes(size))
	if f.movement.trend != event.TrendFlat {
		// It may have been on its way to more.
		return fix, nil
	}
	return fix, sizeChange(event.SettingRequest, size)
}

// isNodeLimit says that the domain's limit is the node's size, or its size for pods, which nobody can simply raise.
func (v *evidence) isNodeLimit() bool { return v.onNode() || workload.IsPodsRoot(v.domain) }
