package kube

import (
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	// lowOnMemory starts the message of an eviction for memory. Those for disk and
	// pids name another resource, and a refusal to admit a pod has other words.
	lowOnMemory     = "The node was low on resource: memory."
	maxMessageBytes = 1024
)

// The kubelet gives its figures only in the text of its message.
var (
	thresholdFigures = regexp.MustCompile(`Threshold quantity: (\S+), available: (\S+)\.(?: |$)`)
	usageFigure      = regexp.MustCompile(`(Container|Pod) \S+ was using (\S+), `)
)

// Eviction is what a pod's status says of its eviction for memory. What it does not say is nil or zero.
type Eviction struct {
	// Time is when the pod's containers stopped.
	Time                 time.Time
	Message              string
	Threshold, Available *uint64
	// WorkingSet is the whole pod's, as the kubelet saw it.
	WorkingSet *uint64
}

type podCondition struct {
	Type, Status, Reason, Message string
	LastTransitionTime            time.Time
}

// disruption returns the condition that says why the pod was stopped, or nil.
func (o *podObject) disruption() *podCondition {
	conditions := o.Status.Conditions
	if i := slices.IndexFunc(conditions, func(c podCondition) bool { return c.Type == "DisruptionTarget" }); i >= 0 {
		return &conditions[i]
	}
	return nil
}

// stopMessage returns the kubelet's words for why it stopped a pod that has ended, or "".
//
// An evicted pod can end without the reason "Evicted", and as "Succeeded" if it exited with 0.
// Only its condition then has the message. Kubelets before 1.26 do not set that condition.
func (o *podObject) stopMessage() string {
	status, condition := &o.Status, o.disruption()
	switch {
	case status.Phase != "Failed" && status.Phase != "Succeeded":
		return ""
	case status.Reason == "Evicted":
		return status.Message
	case condition != nil && condition.Status == "True" && condition.Reason == "TerminationByKubelet":
		return condition.Message
	}
	return ""
}

func (o *podObject) eviction() *Eviction {
	message := o.stopMessage()
	if !strings.HasPrefix(message, lowOnMemory) {
		return nil
	}
	message = strings.TrimSpace(message[:min(len(message), maxMessageBytes)])
	eviction := &Eviction{Time: o.stopTime(), Message: strings.Clone(message)}
	if figures := thresholdFigures.FindStringSubmatch(message); figures != nil {
		eviction.Threshold, eviction.Available = optionalQuantity(figures[1]), optionalQuantity(figures[2])
		if strings.HasPrefix(figures[2], "-") {
			eviction.Available = new(uint64(0))
		}
	}
	// Only the containers that are over their request are listed, so their sum is not the pod's.
	usage := usageFigure.FindStringSubmatch(message)
	if usage != nil && (usage[1] == "Pod" || o.hasOneContainer()) {
		eviction.WorkingSet = optionalQuantity(usage[2])
	}
	return eviction
}

func (o *podObject) stopTime() time.Time {
	if condition := o.disruption(); condition != nil {
		return condition.LastTransitionTime
	}
	var last time.Time
	for _, container := range o.Status.ContainerStatuses {
		if finished := container.State.Terminated.FinishedAt; finished.After(last) {
			last = finished
		}
	}
	return last
}

// TakeEvicted returns the pods that were found evicted for memory since the last
// call, the earliest first. The first list of each run gives every such pod again.
func (p *Pods) TakeEvicted() []*Pod {
	p.mu.Lock()
	evicted := p.evicted
	p.evicted = nil
	p.mu.Unlock()
	slices.SortStableFunc(evicted, func(a, b *Pod) int { return a.Eviction.Time.Compare(b.Eviction.Time) })
	return evicted
}

// noteEviction queues a pod, since its controller may delete it before anyone looks. The caller holds p.mu.
func (p *Pods) noteEviction(pod, old *Pod) {
	if pod.Eviction != nil && (old == nil || old.Eviction == nil) && len(p.evicted) < maxPods {
		p.evicted = append(p.evicted, pod)
	}
}

// Gone says that the API server has been read and no longer has the pod, nor had it lately.
func (p *Pods) Gone(uid string) bool {
	p.mu.RLock()
	listed := p.listed
	p.mu.RUnlock()
	return listed && p.Find(uid) == nil
}
