package explain

import (
	"slices"

	"github.com/oomwhy/oomwhy/collector/event"
)

// kubernetes gives the kubelet's figures for an eviction, and the pod's for a kill whose verdict weighed them.
func (p page) kubernetes(e *event.Event) (rows []row) {
	if v := e.Eviction; v != nil {
		rows = ranked(useful, p.field("Kubelet", formatSize("%s available", v.AvailableBytes), formatSize("threshold %s", v.ThresholdBytes)))
	}
	if m := e.PodMemory; m != nil {
		rows = slices.Concat(rows, ranked(useful, p.field("Pod", formatSize("%s used", m.UsageBytes), request(m.Request))))
	}
	return rows
}
