package kube

import (
	"cmp"
	"slices"
	"strings"
)

// Pod is the little that is kept of a pod. It never changes once it is handed out.
type Pod struct {
	Namespace, Name string
	// Owner is the Deployment, StatefulSet or other controller, and OwnerKind says which. A bare pod has none.
	Owner, OwnerKind string

	uid        string // in the API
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
		Labels struct {
			TemplateHash string `json:"pod-template-hash"`
		}
		OwnerReferences []ownerReference
	}
	Spec struct {
		Containers, InitContainers, EphemeralContainers []containerSpec
		Resources                                       resources
	}
	Status struct {
		ContainerStatuses, InitContainerStatuses, EphemeralContainerStatuses []containerStatus
	}
}

type containerSpec struct {
	Name, Image string
	Resources   resources
}

type containerStatus struct {
	Name, ContainerID  string
	Resources          resources
	AllocatedResources *amounts
	LastState          struct{ Terminated struct{ ContainerID string } }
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
	pod := &Pod{Namespace: o.Metadata.Namespace, Name: o.Metadata.Name, uid: o.Metadata.UID}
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
	return pod
}

// request prefers the status to the spec: during an in-place resize the spec
// holds what is wanted, which the kubelet may defer or refuse.
func (o *podObject) request(spec *containerSpec, status *containerStatus) *uint64 {
	quantity := cmp.Or(status.Resources.Requests, status.AllocatedResources, spec.Resources.Requests).memory()
	if shared := o.Spec.Resources.Requests.memory(); quantity == "" && shared != "" {
		if len(o.Spec.Containers)+len(o.Spec.InitContainers) > 1 {
			return nil
		}
		quantity = shared
	}
	if bytes, ok := parseQuantity(cmp.Or(quantity, "0")); ok {
		return &bytes
	}
	return nil
}

// bareID cuts the "containerd://" off an id.
func bareID(id string) string { return id[strings.LastIndex(id, "/")+1:] }
