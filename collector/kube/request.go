package kube

import (
	"cmp"
	"slices"
)

func (o *podObject) hasOneContainer() bool {
	return len(o.Spec.Containers)+len(o.Spec.InitContainers) == 1
}

// hasPodLevelRequest goes by the spec, since a kubelet gives every pod's total in its status.
func (o *podObject) hasPodLevelRequest() bool { return o.Spec.Resources.Requests.memory() != "" }

// request prefers the status to the spec: during an in-place resize the spec
// holds what is wanted, which the kubelet may defer or refuse.
func (o *podObject) request(spec *containerSpec, status *containerStatus) *uint64 {
	quantity := cmp.Or(status.Resources.Requests, status.AllocatedResources, spec.Resources.Requests).memory()
	switch {
	case quantity != "" || !o.hasPodLevelRequest():
		return optionalQuantity(cmp.Or(quantity, "0"))
	case o.hasOneContainer():
		return o.podLevelRequest()
	}
	return nil
}

// podLevelRequest is the one in force, without the overhead. The kubelet counts the overhead in the
// allocated figure always, and in the applied one only at times, when the two are therefore equal.
func (o *podObject) podLevelRequest() *uint64 {
	applied, allocated := optionalQuantity(o.Status.Resources.Requests.memory()), optionalQuantity(o.Status.AllocatedResources.memory())
	switch overhead := o.overhead(); {
	case applied != nil && (allocated == nil || *applied != *allocated):
		return applied
	case allocated == nil:
		return optionalQuantity(o.Spec.Resources.Requests.memory())
	case overhead == nil || *overhead > *allocated:
		return nil
	default:
		return new(*allocated - *overhead)
	}
}

func (o *podObject) overhead() *uint64 {
	return optionalQuantity(cmp.Or(o.Spec.Overhead.memory(), "0"))
}

// wholeRequest is nil if a part cannot be read. Like the kubelet, it gives no overhead to a pod that asks for nothing.
func (o *podObject) wholeRequest(pod *Pod) *uint64 {
	request, overhead := o.peakRequest(pod), o.overhead()
	if o.hasPodLevelRequest() {
		request = o.podLevelRequest()
	}
	switch {
	case request == nil || *request == 0:
		return request
	case overhead == nil:
		return nil
	}
	return new(*request + *overhead)
}

// peakRequest is the most that the containers ask for at one time. An init container runs beside
// only the sidecars before it, and the pod keeps its request after it has ended.
func (o *podObject) peakRequest(pod *Pod) *uint64 {
	var running, peak uint64
	for i, spec := range slices.Concat(o.Spec.InitContainers, o.Spec.Containers) {
		container := pod.Container(spec.Name, "")
		if container == nil || container.Request == nil {
			return nil
		}
		peak = max(peak, running+*container.Request)
		if i >= len(o.Spec.InitContainers) || spec.RestartPolicy == "Always" {
			running += *container.Request
		}
	}
	return &peak
}

func optionalQuantity(text string) *uint64 {
	if bytes, ok := parseQuantity(text); ok {
		return &bytes
	}
	return nil
}
