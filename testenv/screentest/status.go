package screentest

import (
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
)

// Status is a node at Time with a workload in each condition.
func Status() *event.Status {
	memory := func(workingSet uint64, request, limit *uint64) *event.Memory {
		return &event.Memory{
			UsageBytes: MiB(workingSet + 4), WorkingSetBytes: MiB(workingSet), LimitBytes: limit,
			Request: event.Request{RequestBytes: request},
		}
	}
	estimated := memory(40, nil, MiB(1024))
	estimated.RequestMinBytes, estimated.RequestMaxBytes = MiB(62), MiB(64)
	return &event.Status{
		Node: "n1",
		Sources: []event.SourceStatus{
			{Signal: event.SignalOOMKill, Source: event.SourceEBPF, Up: true, Detail: "kprobe", Cause: "fentry: not supported"},
			{Signal: event.SignalPressure, Source: event.SourceFallback, Up: true, Detail: "eventfd"},
			{Signal: event.SignalUserspaceKill, Source: event.SourceEBPF, Detail: "tracepoint", Cause: "the kernel has no signal tracepoint"},
		},
		Warnings: []string{"the journal's disk is full"},
		Workloads: []event.WorkloadStatus{
			{Workload: *Bare().Workload, Gone: true, OOMEvents: 1, Limitation: Bare().Limitation, LastKillSeq: 3, LastKillTime: Time().Add(-time.Minute)},
			{Workload: *Pod("cart-0", "cart"), Memory: estimated, Pressure: &event.PressureStatus{Error: "too many open files"}},
			{Workload: event.Workload{Cgroup: "/docker/1", Name: "検索"}, Memory: memory(1536, MiB(0), nil)},
			{
				Workload: *Leak().Workload, Memory: memory(30, MiB(24), MiB(56)), GrowthBytesPerSecond: new(float64(2 << 20)),
				OOMEvents: 2, Limitation: Leak().Limitation, LastKillSeq: 1, LastKillTime: Time().Add(-12 * time.Minute),
				Pressure: &event.PressureStatus{Levels: &event.Levels{}},
			},
			{
				Workload: *Thrashing().Workload, Memory: memory(60, MiB(64), MiB(64)),
				Pressure: &event.PressureStatus{Levels: &event.Levels{Low: 229, Medium: 7, Critical: 4}, State: event.Thrashing},
			},
		},
	}
}

// HostileStatus has name wherever a workload chooses the text.
func HostileStatus(name string) *event.Status {
	s := Status()
	s.Node, s.Warnings, s.Sources[0].Cause = name, []string{name}, name
	for i := range s.Workloads {
		s.Workloads[i].Workload = event.Workload{Cgroup: "/" + name, CgroupCut: true}
	}
	s.Workloads[0].Limitation.Message, s.Workloads[1].Pressure.Error = name, name
	return s
}
