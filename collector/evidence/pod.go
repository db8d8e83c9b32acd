package evidence

import (
	"path"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/collector/workload"
	"github.com/oomwhy/oomwhy/internal/cgrouppath"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// podMemory is the usage and request of the victim's whole pod, where those are to
// be weighed in place of its container's. own is the container's memory.
func (b *Gatherer) podMemory(kill *source.Kill, s subject, own *event.Memory) *event.Memory {
	pod := workload.Identify(path.Dir(s.Cgroup))
	if !pod.IsPod() || kill.Cause == mem.CauseSysRq || kill.Cause == mem.CauseUnknown || cgrouppath.Within(kill.Domain, pod.Cgroup) {
		return nil
	}
	memory := &event.Memory{UsageBytes: kill.Memory[pod.Cgroup].UsageBytes}
	if memory.UsageBytes == nil {
		memory.UsageBytes = usageWithSiblings(s, own)
	}
	if request := s.PodLevelRequest(); request != nil {
		if own.RequestBytes != nil && *own.RequestBytes == *request {
			// The container is the whole pod.
			return nil
		}
		memory.Request = event.Request{RequestBytes: request, RequestSource: event.RequestFromKubernetes}
		return memory
	}
	// A score does not show whether it comes from the container's own request or from a share of the
	// pod's. So a container is over an estimated request only if its pod is over the sum of them.
	if own.RequestMaxBytes == nil || known(own.UsageBytes) <= *own.RequestMaxBytes || memory.UsageBytes == nil {
		return nil
	}
	memory.Request = b.estimateWithSiblings(s, own)
	if *memory.UsageBytes > *memory.RequestMaxBytes {
		return nil
	}
	return memory
}

func usageWithSiblings(s subject, own *event.Memory) *uint64 {
	if own.UsageBytes == nil || s.cgroup == nil {
		return nil
	}
	usage := *own.UsageBytes
	for _, sibling := range s.cgroup.Siblings() {
		usage += sibling.Usage
	}
	return &usage
}

func (b *Gatherer) estimateWithSiblings(s subject, own *event.Memory) event.Request {
	least, most := *own.RequestMinBytes, *own.RequestMaxBytes
	for _, sibling := range s.cgroup.Siblings() {
		request := b.cgroups.RequestOf(b.cgroups.Describe(sibling), nil, sibling.Limit, nil)
		least, most = least+known(request.RequestMinBytes), most+known(request.RequestMaxBytes)
	}
	return event.Request{RequestMinBytes: &least, RequestMaxBytes: &most, RequestSource: own.RequestSource}
}
