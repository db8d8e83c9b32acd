package classify

import (
	"testing"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/mem"
)

func TestAFullKubernetesNodeIsTheNode(t *testing.T) {
	gibibytes := func(n uint64) *uint64 { return new(n << 30) }
	using := func(usage, request uint64) event.Memory {
		return event.Memory{UsageBytes: gibibytes(usage), LimitBytes: gibibytes(8), Request: event.Request{RequestBytes: gibibytes(request)}}
	}
	const full = "The node ran out of memory for pods (8 GiB) and "
	for _, test := range []struct {
		domain  string
		memory  event.Memory
		pod     *event.Memory
		reason  event.Reason
		scope   event.Scope
		message string
	}{
		{"/kubepods", using(3, 4), nil, event.ReasonNodeExhausted, event.ScopeNode, full + "app was using 3 GiB, within its request of 4 GiB."},
		{"/kubepods.slice", using(8, 2), nil, event.ReasonRequestExceeded, event.ScopeNode, full + "app was using 8 GiB against a request of 2 GiB."},
		{"/kubepods", using(3, 1), new(using(3, 4)), event.ReasonNodeExhausted, event.ScopeNode, full + "the pod of app was using 3 GiB, within its request of 4 GiB."},
		{"/kubepods", using(1, 1), new(using(5, 4)), event.ReasonRequestExceeded, event.ScopeNode, full + "the pod of app was using 5 GiB against a request of 4 GiB."},
		{
			"/kubepods/burstable", using(3, 4), nil, event.ReasonParentExhausted, event.ScopeParent,
			"A parent cgroup reached its memory limit of 8 GiB and app was using 3 GiB, within its request of 4 GiB.",
		},
	} {
		got := Classify(Facts{
			Cause: mem.CauseLimit, Name: "app", Cgroup: test.domain + "/pod1/app", Memory: test.memory, PodMemory: test.pod,
			Domain: test.domain, DomainMemory: event.Memory{UsageBytes: gibibytes(8), LimitBytes: gibibytes(8)},
		})
		if got.Reason != test.reason || got.Scope != test.scope || got.Message != test.message {
			t.Errorf("got %+v, want %s, %s and %s", got, test.reason, test.scope, test.message)
		}
	}
}
