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

// Evictions makes their events. It is used by the collector's loop only.
type Evictions struct {
	*Gatherer
	// pods is nil without access to Kubernetes, and nothing is done then.
	pods     Pods
	reported *ReportedEvictions
	// stopped holds, by uid, the pods that have lost a container lately.
	stopped map[string]*stoppedPod
	ticks   int
}

// NewEvictions adds to the evictions that an earlier run has reported.
func NewEvictions(gatherer *Gatherer, pods Pods, reported *ReportedEvictions) *Evictions {
	if pods != nil && reported.Since.IsZero() {
		reported.Since = time.Now().Add(-lookBack).UTC()
	}
	return &Evictions{Gatherer: gatherer, pods: pods, reported: reported, stopped: map[string]*stoppedPod{}}
}

// Evicted is the event of an eviction, with those of the pod's containers that this run has seen.
type Evicted struct {
	*event.Event
	Containers []*registry.Cgroup
}

// Tick returns the evictions that were published since the last one.
func (w *Evictions) Tick() (events []Evicted) {
	if w.pods == nil {
		return nil
	}
	if now := time.Now(); w.reported.Since.After(now) {
		// A clock that was ahead set it, and it would hide every eviction until then.
		w.reported.Since = now.Add(-lookBack).UTC()
	}
	for _, pod := range w.pods.TakeEvicted() {
		stopTime := pod.Eviction.Time
		if w.reported.Pods[pod.UID] || !stopTime.IsZero() && stopTime.Before(w.reported.Since) {
			continue
		}
		seen := w.find(pod.UID)
		evicted := Evicted{Event: w.eventOf(pod, seen)}
		if seen != nil {
			for _, c := range seen.containers {
				evicted.Containers = append(evicted.Containers, c.Cgroup)
			}
		}
		w.reported.Apply(evicted.Event)
		events = append(events, evicted)
	}
	w.ticks++
	if w.ticks%ticksPerPrune == 0 {
		maps.DeleteFunc(w.reported.Pods, func(uid string, _ bool) bool { return w.pods.Gone(uid) })
		maps.DeleteFunc(w.stopped, func(_ string, pod *stoppedPod) bool { return time.Since(pod.at) > keepStopped })
	}
	return events
}

func (w *Evictions) eventOf(pod *kube.Pod, seen *stoppedPod) *event.Event {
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
		live := w.cgroups.Live()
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
