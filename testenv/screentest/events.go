package screentest

import (
	"strings"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
)

// Time is when every sample event happened.
func Time() time.Time { return time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC) }

// MiB is n mebibytes, as a known figure.
func MiB(n uint64) *uint64 { return new(n << 20) }

// History has one sample a second, in MiB, the last half a second before Time.
func History(mebibytes ...uint64) []event.Sample {
	var samples []event.Sample
	for i, n := range mebibytes {
		ago := time.Duration(len(mebibytes)-i)*time.Second - time.Second/2
		samples = append(samples, event.Sample{Time: Time().Add(-ago), UsageBytes: n << 20})
	}
	return samples
}

// Pod is a Kubernetes container in the namespace "shop".
func Pod(pod, name string) *event.Workload {
	id := strings.Repeat("3f9c01ab", 8)
	return &event.Workload{
		Cgroup: "/kubepods/burstable/pod-" + pod + "/" + id, ContainerID: id, Runtime: "containerd",
		Namespace: "shop", Pod: pod, Name: name, Image: "shop/" + name + ":4", QoS: event.QoSBurstable,
	}
}

// Event has only the fields that every event has.
func Event(seq uint64, kind event.Kind) *event.Event {
	return &event.Event{Schema: event.Schema, StreamID: "s", Seq: seq, Time: Time(), Node: "n1", Kind: kind, Source: event.SourceEBPF}
}

// Leak is a container that grew for 13 seconds, up to its own limit.
func Leak() *event.Event {
	e := Event(1, event.KindOOMKill)
	e.Workload = Pod("api-0", "app")
	e.Limitation = &event.Limitation{
		Reason: event.ReasonLimitExceeded, Scope: event.ScopeOwn, Certainty: event.Observed,
		Message: "app reached its own limit of 56 MiB.",
	}
	e.Memory = &event.Memory{
		UsageBytes: MiB(56), PeakBytes: MiB(56), LimitBytes: MiB(56),
		Request: event.Request{RequestBytes: MiB(24), RequestSource: event.RequestFromKubernetes},
		Split:   event.Split{AnonBytes: MiB(55), FileBytes: MiB(0), ShmemBytes: MiB(0), KernelBytes: MiB(1), SplitRead: event.AtKill},
	}
	e.Domain = &event.Domain{Cgroup: e.Workload.Cgroup, Memory: e.Memory}
	e.Trigger = &event.Process{PID: 812, Comm: "api", Cgroup: e.Workload.Cgroup}
	e.Victims = []event.Victim{{Process: *e.Trigger, Main: new(true), RSSBytes: MiB(55), OOMScoreAdj: new(938)}}
	e.Victims[0].AnonBytes = MiB(54)
	e.History = History(4, 8, 12, 16, 20, 24, 28, 32, 36, 40, 44, 48, 52)
	return e
}

// Neighbour is a small, idle container killed when another filled the node.
func Neighbour() *event.Event {
	e := Event(2, event.KindOOMKill)
	e.Workload = Pod("cart-0", "cart")
	e.Limitation = &event.Limitation{
		Reason: event.ReasonNodeExhausted, Scope: event.ScopeNode, Certainty: event.Observed,
		Message: "The node ran out of memory; cart was within its request.",
	}
	e.Memory = &event.Memory{
		UsageBytes: MiB(40), LimitBytes: MiB(1024),
		Request: event.Request{RequestBytes: MiB(64), RequestSource: event.RequestFromKubernetes},
		Split:   event.Split{AnonBytes: MiB(38), FileBytes: MiB(2), SplitRead: event.BeforeKill},
	}
	e.Domain = &event.Domain{Cgroup: "/", Memory: &event.Memory{
		UsageBytes: MiB(1990), LimitBytes: MiB(2048), Split: event.Split{AnonBytes: MiB(1900), FileBytes: MiB(20)},
	}}
	indexer := event.Workload{Cgroup: "/system.slice/indexer.service", Unit: "indexer.service"}
	e.Trigger = &event.Process{PID: 640, Comm: "indexer", Cgroup: indexer.Cgroup}
	e.Victims = []event.Victim{{Process: event.Process{PID: 977, Comm: "cart"}, Main: new(true), RSSBytes: MiB(38), OOMScoreAdj: new(969)}}
	e.Consumers = []event.Consumer{
		{Workload: indexer, UsageBytes: 1700 << 20},
		{Workload: *Pod("db-0", "postgres"), UsageBytes: 200 << 20, RequestBytes: MiB(256)},
		{Workload: *e.Workload, UsageBytes: 40 << 20, RequestBytes: MiB(64)},
	}
	e.History = []event.Sample{{Time: Time().Add(-10 * time.Minute), UsageBytes: 40 << 20}}
	return e
}

// Bare is a kill of which the fallback learned only the cgroup.
func Bare() *event.Event {
	e := Event(3, event.KindOOMKill)
	e.Source, e.Workload = event.SourceFallback, &event.Workload{Cgroup: "/batch/7"}
	e.Limitation = &event.Limitation{
		Reason: event.ReasonUnknown, Scope: event.ScopeUnknown, Certainty: event.Inferred,
		Message: "The evidence does not say whose memory ran out.",
	}
	e.Victims = []event.Victim{{Process: event.Process{Cgroup: "/batch/7"}}}
	return e
}

// Thrashing is the start of a pressure episode.
func Thrashing() *event.Event {
	e := Event(4, event.KindPressure)
	e.Workload = Pod("db-0", "postgres")
	e.Memory = &event.Memory{UsageBytes: MiB(64), LimitBytes: MiB(64), Split: event.Split{AnonBytes: MiB(48), FileBytes: MiB(15)}}
	e.Pressure = &event.Pressure{
		State: event.Thrashing, Phase: event.PhaseStart, Message: "postgres keeps reading back what was reclaimed.",
		Seconds: 5, StallRatio: new(0.31), RefaultRatio: new(0.94),
	}
	return e
}

// Oomd is a kill by a memory killer in userspace.
func Oomd() *event.Event {
	e := Event(5, event.KindUserspaceKill)
	e.Workload = &event.Workload{Cgroup: "/system.slice/build.service", Unit: "build.service"}
	e.Sender = &event.Process{PID: 301, Comm: "systemd-oomd", Cgroup: "/system.slice/systemd-oomd.service"}
	e.Signal = "SIGKILL"
	e.Victims, e.VictimsOmitted = []event.Victim{{Process: event.Process{PID: 4100, Comm: "ld"}}}, 4
	return e
}

// Gap stands for kills while the daemon was down.
func Gap() *event.Event {
	e := Event(6, event.KindGap)
	e.Gap = &event.Gap{Cause: event.GapDaemonDown, Lost: 3}
	return e
}

// Events is one of each sample, with seqs from 1.
func Events() []*event.Event {
	return []*event.Event{Leak(), Neighbour(), Bare(), Thrashing(), Oomd(), Gap()}
}

// HostileEvents has name wherever a workload chooses the text.
func HostileEvents(name string) []*event.Event {
	events := Events()[:5]
	task := event.Process{PID: 1, Comm: name, Cgroup: "/" + name, CgroupCut: true}
	for _, e := range events {
		e.Node, e.Trigger = name, &task
		e.Workload = &event.Workload{Cgroup: task.Cgroup, CgroupCut: true, Image: name}
		e.Victims = append(e.Victims, event.Victim{Process: task})
		e.Domain = &event.Domain{Cgroup: name}
		e.Consumers = []event.Consumer{{Workload: event.Workload{Name: name}, UsageBytes: 1 << 40}}
	}
	events[1].Diagnosis = &event.Diagnosis{Cause: event.Cause(name), Culprit: &event.Workload{Name: name}, Message: name, Fix: name}
	events[1].Processes = []event.ProcessUsage{{Process: task, Cmdline: name, RSSBytes: 1 << 30}, {Process: task, RSSBytes: 1 << 30}}
	events[0].ProcessGroups = []event.ProcessGroup{{Comm: name, Count: 2, Bytes: 1 << 30}}
	events[0].Victims[0].Cmdline, events[0].Victims[0].ParentComm, events[0].Victims[0].PPID = name, name, 1
	events[0].Limitation.Message, events[3].Pressure.Message, events[4].Sender = name, name, &task
	return events
}
