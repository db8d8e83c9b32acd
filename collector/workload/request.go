package workload

import (
	"cmp"
	"math/bits"

	"github.com/oomwhy/oomwhy/collector/event"
)

// Evidence is what the kernel says about a workload. Nil or zero is unknown.
type Evidence struct {
	// CgroupRequest is memory.low, memory.min or the v1 soft limit.
	CgroupRequest *uint64
	// Limit is the workload's own limit.
	Limit *uint64
	// OOMScoreAdj is the victim's, if there is one.
	OOMScoreAdj *int
	// NodeBytes is the node's RAM.
	NodeBytes uint64
}

// Request returns the memory that a workload was promised, from the first of
// these that has it: the pod's spec, the cgroup files, the QoS class, the
// range that oom_score_adj allows. The result shares no memory with the arguments.
func Request(details Details, evidence Evidence) event.Request {
	switch {
	case details.sandbox:
		return event.Request{}
	case details.podRequest != nil:
		return exactly(*details.podRequest, event.RequestFromKubernetes)
	case details.podLevelRequest != nil:
		// The kubelet spreads the pod's request over its containers' scores, which then promise nothing.
		return event.Request{}
	case evidence.CgroupRequest != nil && *evidence.CgroupRequest > 0:
		return exactly(*evidence.CgroupRequest, event.RequestFromCgroup)
	case isMonitor(&details.Workload):
		return event.Request{}
	case details.QoS == event.QoSBestEffort:
		return exactly(0, event.RequestFromQoS)
	case details.QoS == event.QoSGuaranteed && evidence.Limit != nil:
		return exactly(*evidence.Limit, event.RequestFromQoS)
	case details.QoS == event.QoSBurstable:
		// A process can change its own score, so the runtime's record comes first.
		return fromScore(cmp.Or(details.oomScoreAdj, evidence.OOMScoreAdj), evidence)
	}
	return event.Request{}
}

func exactly(bytes uint64, source event.RequestSource) event.Request {
	return event.Request{RequestBytes: &bytes, RequestSource: source}
}

// The kubelet gives a Burstable container 1000 - 1000*request/RAM, held within
// these bounds. A score outside them, such as the -997 of a node-critical pod,
// says nothing about the request.
const (
	highestScore   = 999
	lowestScore    = 3
	lowestOldScore = 2 // of kubelets that gave Guaranteed pods -998
)

func fromScore(score *int, evidence Evidence) event.Request {
	if score == nil || *score < lowestOldScore || *score > highestScore || evidence.NodeBytes == 0 {
		return event.Request{}
	}
	share := uint64(1000 - *score)
	least, most := thousandths(share, evidence.NodeBytes), thousandths(share+1, evidence.NodeBytes)-1
	switch {
	case *score == highestScore:
		least = 0
	case *score <= lowestScore:
		most = evidence.NodeBytes
	}
	if evidence.Limit != nil {
		most = min(most, *evidence.Limit)
	}
	if least > most { // no request is above its limit, so the score has another origin
		return event.Request{}
	}
	return event.Request{RequestMinBytes: &least, RequestMaxBytes: &most, RequestSource: event.RequestFromOOMScoreAdj}
}

// thousandths returns n/1000 of total, rounded up, for n below 1000.
func thousandths(n, total uint64) uint64 {
	high, low := bits.Mul64(n, total)
	quotient, remainder := bits.Div64(high, low, 1000)
	return quotient + min(remainder, 1)
}
