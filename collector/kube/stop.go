package kube

import (
	"fmt"
	"strings"
)

// stopReason is "" for a container that failed a probe: the kubelet says that only in an Event.
func (o *podObject) stopReason() (reason string) {
	switch condition, grace := o.disruption(), o.Metadata.DeletionGracePeriodSeconds; {
	case o.Status.Reason != "":
		reason = o.Status.Reason + ": " + o.Status.Message
	case condition != nil && condition.Status == "True":
		reason = condition.Reason + ": " + condition.Message
	case grace != nil && *grace > 0:
		return fmt.Sprintf("The pod was deleted, with a grace period of %d s.", *grace)
	case grace != nil:
		// The kubelet sets it to 0 itself once the containers have stopped.
		return "The pod was deleted."
	}
	return strings.Clone(strings.TrimRight(reason[:min(len(reason), maxMessageBytes)], ": "))
}

// StoppedForMemory says that the kubelet has evicted the pod for memory, or has begun to.
func (p *Pod) StoppedForMemory() bool {
	return p.Eviction != nil || strings.Contains(p.StopReason, lowOnMemory)
}
