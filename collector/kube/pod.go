package kube

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Pod is the little that is kept of a pod. It never changes once it is handed out.
type Pod struct {
	Namespace, Name string
	// UID is the pod's in the API.
	UID string
	// Owner is the Deployment, StatefulSet or other controller, and OwnerKind says which. A bare pod has none.
	Owner, OwnerKind string
	// Request is the memory request of the whole pod, by which the kubelet ranks it for eviction.
	// PodLevelRequest says that the pod makes it, and not its containers.
	Request         *uint64
	PodLevelRequest bool
	// Eviction is set once the kubelet has evicted the pod for memory.
	Eviction *Eviction
	// StopReason is what its status says of why it is being stopped.
	StopReason string

	hash       string // a static pod's uid on its node
	containers []Container
}

// Container is a regular, init, sidecar or ephemeral container.
type Container struct {
	Name, Image string
	// Request is the memory request in force, 0 for a container that asks for
	// none. It is nil for one that shares a request made by the whole pod.
	Request *uint64

	id, lastID string
}

// Container finds a container by its name, or by the runtime's id of its
// present or previous run. Either may be empty. It returns nil if there is none.
func (p *Pod) Container(name, id string) *Container {
	for i := range p.containers {
		if c := &p.containers[i]; name != "" && c.Name == name || id != "" && (c.id == id || c.lastID == id) {
			return c
		}
	}
	return nil
}

// podObject has only the keys that are needed, so that a pod's environment and
// annotations are never decoded.
type podObject struct {
	Metadata struct {
		Namespace, Name, UID, ResourceVersion string
		Annotations                           struct {
			Mirror string `json:"kubernetes.io/config.mirror"`
			Hash   string `json:"kubernetes.io/config.hash"`
		}
		Labels                     podLabels
		OwnerReferences            []ownerReference
		DeletionGracePeriodSeconds *int64
	}
	Spec struct {
		Containers, InitContainers, EphemeralContainers []containerSpec
		Resources                                       resources
		Overhead                                        *amounts
	}
	Status struct {
		Phase, Reason, Message                                               string
		Resources                                                            resources
		AllocatedResources                                                   *amounts
		Conditions                                                           []podCondition
		ContainerStatuses, InitContainerStatuses, EphemeralContainerStatuses []containerStatus
	}
}

type containerSpec struct {
	Name, Image, RestartPolicy string
	Resources                  resources
}

type containerStatus struct {
	Name, ContainerID  string
	Resources          resources
	AllocatedResources *amounts
	State              struct {
		Terminated struct{ FinishedAt time.Time }
	}
	LastState struct{ Terminated struct{ ContainerID string } }
}

type resources struct{ Requests *amounts }

type amounts struct{ Memory string }

func (a *amounts) memory() string {
	if a == nil {
		return ""
	}
	return a.Memory
}

func (o *podObject) pod() *Pod {
	pod := &Pod{Namespace: o.Metadata.Namespace, Name: o.Metadata.Name, UID: o.Metadata.UID}
	pod.Owner, pod.OwnerKind = o.owner()
	if notes := o.Metadata.Annotations; notes.Mirror != "" {
		pod.hash = cmp.Or(notes.Hash, notes.Mirror)
	}
	specs := slices.Concat(o.Spec.Containers, o.Spec.InitContainers, o.Spec.EphemeralContainers)
	statuses := slices.Concat(o.Status.ContainerStatuses, o.Status.InitContainerStatuses, o.Status.EphemeralContainerStatuses)
	for _, spec := range specs {
		var status containerStatus
		if i := slices.IndexFunc(statuses, func(s containerStatus) bool { return s.Name == spec.Name }); i >= 0 {
			status = statuses[i]
		}
		pod.containers = append(pod.containers, Container{
			Name: spec.Name, Image: spec.Image, Request: o.request(&spec, &status),
			id: bareID(status.ContainerID), lastID: bareID(status.LastState.Terminated.ContainerID),
		})
	}
	pod.Request, pod.PodLevelRequest = o.wholeRequest(pod), o.hasPodLevelRequest()
	pod.Eviction, pod.StopReason = o.eviction(), o.stopReason()
	return pod
}

// bareID cuts the "containerd://" off an id.
func bareID(id string) string { return id[strings.LastIndex(id, "/")+1:] }
