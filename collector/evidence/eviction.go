package evidence

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
	"github.com/oomwhy/oomwhy/collector/kube"
)

// This file makes one event of each pod that the kubelet evicts for memory.
//
// The kubelet publishes an eviction only after the pod's containers have stopped, so
// the evidence comes from what the registry had sampled of cgroups that are gone.

const (
	// lookBack is how old an eviction may be when evictions are first watched on a node.
	// Evicted pods stay in the API for months, and the old ones would pass for news.
	lookBack      = time.Hour
	ticksPerPrune = 60
)

// Pods is the part of kube.Pods that is needed.
type Pods interface {
	TakeEvicted() []*kube.Pod
	Gone(uid string) bool
}

// ReportedEvictions is what keeps an eviction from being reported twice. Its JSON is stored state.
type ReportedEvictions struct {
	// Since is the time before which evictions are not reported.
	Since time.Time `json:"since,omitzero"`
	// Pods holds the uids of the reported pods that the API server may still have.
	Pods map[string]bool `json:"pods,omitempty"`
}

// Apply notes an event, so that replaying the journal restores what a checkpoint lacks.
func (r *ReportedEvictions) Apply(e *event.Event) {
	if e.Kind != event.KindEviction || e.Workload == nil {
		return
	}
	if r.Pods == nil {
		r.Pods = map[string]bool{}
	}
	r.Pods[e.Workload.PodUID] = true
}

// EvictionOptions configure a Watcher.
type EvictionOptions struct {
	Cgroups *registry.Registry
	// Pods is nil without access to Kubernetes, and the Watcher then does nothing.
	Pods     Pods
	Reported *ReportedEvictions
	// AddProcesses gives an event the processes that are in its domain now.
	AddProcesses func(*event.Event)
}

// Evictions is used by the collector's loop only.
type Evictions struct {
	EvictionOptions
	// stopped holds, by uid, the pods that have lost a container lately.
	stopped map[string]*stoppedPod
	ticks   int
}

// NewEvictions returns a Watcher.
func NewEvictions(options EvictionOptions) *Evictions {
	if options.Pods != nil && options.Reported.Since.IsZero() {
		options.Reported.Since = time.Now().Add(-lookBack).UTC()
	}
	return &Evictions{EvictionOptions: options, stopped: map[string]*stoppedPod{}}
}

// Tick returns the events of the evictions that were published since the last one.
func (w *Evictions) Tick() (events []*event.Event) {
	if w.Pods == nil {
		return nil
	}
	if now := time.Now(); w.Reported.Since.After(now) {
		// A clock that was ahead set it, and it would hide every eviction until then.
		w.Reported.Since = now.Add(-lookBack).UTC()
	}
	for _, pod := range w.Pods.TakeEvicted() {
		stopTime := pod.Eviction.Time
		if w.Reported.Pods[pod.UID] || !stopTime.IsZero() && stopTime.Before(w.Reported.Since) {
			continue
		}
		e := w.eventOf(pod)
		w.Reported.Apply(e)
		events = append(events, e)
	}
	w.ticks++
	if w.ticks%ticksPerPrune == 0 {
		maps.DeleteFunc(w.Reported.Pods, func(uid string, _ bool) bool { return w.Pods.Gone(uid) })
		maps.DeleteFunc(w.stopped, func(_ string, pod *stoppedPod) bool { return time.Since(pod.at) > keepStopped })
	}
	return events
}

func (w *Evictions) eventOf(pod *kube.Pod) *event.Event {
	said := pod.Eviction
	e := &event.Event{
		Time: cmp.Or(said.Time, time.Now()), Kind: event.KindEviction, Source: event.SourceKubernetes,
		Workload: &event.Workload{Runtime: "kubernetes", PodUID: pod.UID},
		Memory:   &event.Memory{WorkingSetBytes: said.WorkingSet},
		Eviction: &event.Eviction{
			Signal: event.EvictionSignalMemory, ThresholdBytes: said.Threshold, AvailableBytes: said.Available, KubeletMessage: said.Message,
		},
	}
	if pod.Request != nil {
		e.Memory.Request = event.Request{RequestBytes: pod.Request, RequestSource: event.RequestFromKubernetes}
	}
	seen := w.find(pod.UID)
	if seen != nil {
		*e.Workload = seen.cgroup.Identity.Workload
	}
	own := e.Workload
	own.Namespace, own.Pod, own.Owner, own.OwnerKind = pod.Namespace, pod.Name, pod.Owner, pod.OwnerKind
	if seen != nil && w.addRamp(e, seen) {
		w.addNeighbours(e, seen.cgroup)
	}
	e.Eviction.Message = message(e)
	return e
}

// message gives the working set where that is known, since the kubelet weighs that against the request.
func message(e *event.Event) string {
	text := fmt.Sprintf("The kubelet evicted %s because the node was low on memory", e.Workload.DisplayName())
	if e.Domain != nil && e.Domain.Cgroup != "/" {
		text += " for pods"
	}
	used, request := cmp.Or(e.Memory.WorkingSetBytes, e.Memory.UsageBytes), e.Memory.RequestBytes
	if used == nil {
		return text + "."
	}
	text += "; it was using " + event.FormatBytes(*used)
	switch {
	case request == nil:
		return text + "."
	case *request == 0:
		return text + " and had no request."
	case *used > *request:
		return text + " against a request of " + event.FormatBytes(*request) + "."
	}
	return text + ", within its request of " + event.FormatBytes(*request) + "."
}

// find returns what is known of a pod's cgroups, or nil if this run never saw them.
func (w *Evictions) find(uid string) *stoppedPod {
	pod := w.stopped[uid]
	delete(w.stopped, uid)
	if pod == nil {
		live := w.Cgroups.Live()
		i := slices.IndexFunc(live, func(c *registry.Cgroup) bool { return c.IsPod() && c.Identity.PodUID == uid })
		if i < 0 {
			return nil
		}
		pod = &stoppedPod{cgroup: live[i], at: time.Now()}
	}
	for _, c := range pod.cgroup.Nested() {
		w.addContainer(pod, c)
	}
	return pod
}
