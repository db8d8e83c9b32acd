package kube

import (
	"cmp"
	"slices"
)

func (o *podObject) hasOneContainer() bool {
	return len(o.Spec.Containers)+len(o.Spec.InitContainers) == 1
}

// request prefers the status to the spec: during an in-place resize the spec
// holds what is wanted, which the kubelet may defer or refuse.
func (o *podObject) request(spec *containerSpec, status *containerStatus) *uint64 {
	quantity := cmp.Or(status.Resources.Requests, status.AllocatedResources, spec.Resources.Requests).memory()
	if shared := o.Spec.Resources.Requests.memory(); quantity == "" && shared != "" {
		if !o.hasOneContainer() {
			return nil
		}
		quantity = shared
	}
	return optionalQuantity(cmp.Or(quantity, "0"))
}

// wholeRequest is the pod's own request, or else that of the containers that run together. It is nil if one cannot be read.
func (o *podObject) wholeRequest(containers []Container) *uint64 {
	if shared := o.Spec.Resources.Requests.memory(); shared != "" {
		return optionalQuantity(shared)
	}
	sum := optionalQuantity(cmp.Or(o.Spec.Overhead.memory(), "0"))
	for _, container := range containers {
		hasEnded := func(spec containerSpec) bool { return spec.Name == container.Name && spec.RestartPolicy != "Always" }
		switch {
		case slices.ContainsFunc(o.Spec.InitContainers, hasEnded):
		case sum == nil || container.Request == nil:
			return nil
		default:
			*sum += *container.Request
		}
	}
	return sum
}

func optionalQuantity(text string) *uint64 {
	if bytes, ok := parseQuantity(text); ok {
		return &bytes
	}
	return nil
}
