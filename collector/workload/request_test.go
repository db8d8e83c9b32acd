package workload

import (
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/oomwhy/oomwhy/collector/event"
)

func TestRequest(t *testing.T) {
	class := func(qos event.QoS) Details { return Details{Workload: event.Workload{QoS: qos}} }
	size := func(n uint64) *uint64 { return &n }
	score := func(n int) Evidence { return Evidence{OOMScoreAdj: &n, NodeBytes: 1_000_000} }
	span := func(least, most uint64) event.Request {
		return event.Request{RequestMinBytes: &least, RequestMaxBytes: &most, RequestSource: "oom_score_adj"}
	}
	burstable, unknown := class(event.QoSBurstable), event.Request{}
	all := Evidence{CgroupRequest: size(2), Limit: size(3)}
	for name, test := range map[string]struct {
		details  Details
		evidence Evidence
		want     event.Request
	}{
		"the spec first":       {Details{podRequest: size(0)}, all, exactly(0, "kubernetes")},
		"then the cgroup":      {class(event.QoSGuaranteed), all, exactly(2, "cgroup")},
		"Guaranteed":           {class(event.QoSGuaranteed), Evidence{CgroupRequest: size(0), Limit: size(3)}, exactly(3, "qos")},
		"Guaranteed, no limit": {class(event.QoSGuaranteed), score(-997), unknown},
		"BestEffort":           {class(event.QoSBestEffort), Evidence{}, exactly(0, "qos")},
		"Burstable":            {burstable, score(980), span(20_000, 20_999)},
		"clamped at the top":   {burstable, score(999), span(0, 1_999)},
		"clamped at the foot":  {burstable, score(3), span(997_000, 1_000_000)},
		"node-critical":        {burstable, score(-997), unknown},
		"set by the process":   {burstable, score(1000), unknown},
		"no score":             {burstable, Evidence{NodeBytes: 1}, unknown},
		"no node size":         {burstable, Evidence{OOMScoreAdj: new(980)}, unknown},
		"within the limit":     {burstable, Evidence{OOMScoreAdj: new(980), NodeBytes: 1_000_000, Limit: size(20_500)}, span(20_000, 20_500)},
		"above the limit":      {burstable, Evidence{OOMScoreAdj: new(980), NodeBytes: 1_000_000, Limit: size(5)}, unknown},
		"the runtime's score":  {Details{Workload: burstable.Workload, oomScoreAdj: new(980)}, score(500), span(20_000, 20_999)},
		"not a pod":            {Details{}, score(980), unknown},
		"sandbox":              {Details{Workload: event.Workload{QoS: event.QoSBestEffort}, sandbox: true}, all, unknown},
		"conmon":               {Details{Workload: Identify("/kubepods/besteffort/pod1/crio-conmon-" + idA).Workload}, Evidence{}, unknown},
	} {
		if diff := cmp.Diff(test.want, Request(test.details, test.evidence)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestTheRangeHoldsTheRequestThatTheKubeletScored(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		node := 1 + random.Uint64N(1<<(10+random.UintN(34)))
		request := random.Uint64N(node + 1)
		score := min(max(1000-int(1000*request/node), 3), 999)
		got := fromScore(&score, Evidence{NodeBytes: node})
		if got.RequestMinBytes == nil || request < *got.RequestMinBytes || request > *got.RequestMaxBytes {
			t.Fatalf("%d of %d scores %d, and is outside %s", request, node, score, cmp.Diff(event.Request{}, got))
		}
	}
}
