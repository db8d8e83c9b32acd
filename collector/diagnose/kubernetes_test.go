package diagnose

import (
	"strings"
	"testing"

	"github.com/oomwhy/oomwhy/collector/event"
)

func TestNobodyIsToldToRaiseTheNodesLimitForPods(t *testing.T) {
	for domain, want := range map[string]string{"/kubepods.slice": "Move work off the node", "/kubepods/burstable": "Raise the shared limit"} {
		f := &finding{evidence: gather(&event.Event{Kind: event.KindOOMKill, Domain: &event.Domain{Cgroup: domain}})}
		if got := f.fixCrowding(); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s", domain, got)
		}
	}
}

func TestAContainerWithinItsPodsRequestIsNoCulprit(t *testing.T) {
	size := func(mebibytes uint64) *uint64 { return new(mebibytes << 20) }
	own, neighbour := event.Workload{Cgroup: "/kubepods/pod1/app"}, event.Workload{Cgroup: "/kubepods/pod2/app"}
	for request, want := range map[uint64]event.Workload{280: neighbour, 200: own} {
		d := Diagnose(&event.Event{
			Kind: event.KindOOMKill, Workload: &own, Memory: &event.Memory{UsageBytes: size(240)},
			PodMemory: &event.Memory{UsageBytes: size(245), Request: event.Request{RequestBytes: size(request)}},
			Domain:    &event.Domain{Cgroup: "/kubepods", Memory: &event.Memory{UsageBytes: size(400), LimitBytes: size(400)}},
			Consumers: []event.Consumer{{Workload: own, UsageBytes: *size(240)}, {Workload: neighbour, UsageBytes: *size(155), RequestBytes: size(16)}},
		})
		if d.Culprit == nil || *d.Culprit != want {
			t.Errorf("with a request of %d MiB: got %+v", request, d)
		}
	}
}
