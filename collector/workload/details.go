package workload

import (
	"cmp"
	"strings"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/kube"
)

// Details is an Identity with what the runtime and Kubernetes add to it. What
// its pointers point to is shared and must not be changed.
type Details struct {
	event.Workload
	// sandbox marks a pod's pause container.
	sandbox bool
	// oomScoreAdj is the score that the runtime gave the container.
	oomScoreAdj *int
	// podRequest is the container's exact memory request, from Kubernetes.
	podRequest *uint64
	// podLevelRequest is the request that the container's pod makes as a whole.
	podLevelRequest *uint64
}

// sandboxName is what Kubernetes tools call a pause container. No other
// container of a pod can have it, since their names are lower-case.
const sandboxName = "POD"

// record is what a runtime's state on disk says about one container.
type record struct {
	runtime, id, name, image string
	namespace, pod, podUID   string
	swarmService             string
	sandbox                  bool
	oomScoreAdj              *int
}

// describe joins the three sources. Both state and pods may be nil.
func describe(id *Identity, state *record, pods *kube.Pods) Details {
	details := Details{Workload: id.Workload}
	if state != nil {
		details.addRecord(state)
	}
	if isContainer := details.ContainerID != "" && !isMonitor(&details.Workload); isContainer || id.Group {
		details.addPod(pods.Find(details.PodUID))
	}
	if details.Name != "" {
		details.Series = "" // it stood in for the name
	}
	if state != nil && state.swarmService != "" {
		details.addSwarmService(state.swarmService)
	}
	return details
}

func (d *Details) addRecord(state *record) {
	if d.Runtime == "" || d.Runtime == runtimeCRI || d.Runtime == runtimeUnknown {
		d.Runtime = cmp.Or(state.runtime, d.Runtime)
	}
	d.ContainerID, d.PodUID = cmp.Or(d.ContainerID, state.id), cmp.Or(d.PodUID, state.podUID)
	d.Name, d.Image, d.Namespace, d.Pod = state.name, state.image, state.namespace, state.pod
	d.sandbox, d.oomScoreAdj = state.sandbox, state.oomScoreAdj
	if d.sandbox {
		d.Name = sandboxName
	}
}

// addSwarmService drops the task's id, which is new at each restart, from a name of the form SERVICE.SLOT.TASK.
func (d *Details) addSwarmService(service string) {
	if slot, _ := cutLast(d.Name, "."); strings.HasPrefix(slot, service+".") {
		d.Series, d.Owner, d.OwnerKind = slot, service, "Service"
	}
}

func (d *Details) addPod(pod *kube.Pod) {
	if pod == nil {
		return
	}
	if d.Name != "" && d.Pod == "" {
		return // started by one of the pod's containers, and free to share its name
	}
	d.Namespace, d.Pod, d.Owner, d.OwnerKind = pod.Namespace, pod.Name, pod.Owner, pod.OwnerKind
	if container := pod.Container(d.Name, d.ContainerID); container != nil {
		d.Name, d.Image, d.podRequest = container.Name, cmp.Or(d.Image, container.Image), container.Request
		if pod.PodLevelRequest {
			d.podLevelRequest = pod.Request
		}
	}
}
