package screentest

import (
	"github.com/oomwhy/oomwhy/collector/diagnose"
	"github.com/oomwhy/oomwhy/collector/event"
)

// EveryKind is Events and one of each other kind that a daemon writes, with seqs from 1.
// Their diagnoses are given, so that they do not change with the rules.
func EveryKind() []*event.Event {
	warning, profile, eviction := Event(7, event.KindWarning), Event(8, event.KindProfile), Eviction()
	warning.Workload, profile.Workload, eviction.StreamID = Pod("api-0", "app"), Pod("api-0", "app"), "s"
	warning.Warning = &event.Warning{SecondsLeft: 7.5, Message: "app will reach its limit of 56 MiB in about 8 s."}
	profile.Profile = &event.Profile{
		KillSeq: 1, Seconds: 10, TotalBytes: 4 << 20, Message: "app took 4 MiB of new memory in 10 s.",
		Stacks: []event.Stack{
			{Bytes: 3 << 20, PID: 812, Comm: "api", Frames: []string{"cache.Put", "main.serve"}},
			{Bytes: 1 << 20, PID: 812, Comm: "api", Frames: []string{"Lshop/Cart;::add"}},
		},
	}
	events := append(Events(), warning, profile, eviction)
	for _, e := range events {
		if diagnose.Of(e) != nil {
			e.Diagnosis = &event.Diagnosis{Cause: event.CauseUnknown, Message: "The evidence does not decide."}
		}
	}
	events[0].Diagnosis = &event.Diagnosis{
		Cause: event.CauseHeap, Trend: event.TrendSteadyGrowth, Culprit: events[0].Workload,
		Message: "api held 55 of the 56 MiB.", Fix: "Look for a leak, or lower memory.high.",
	}
	events[1].Diagnosis = &event.Diagnosis{
		Cause: event.CauseHeap, Culprit: &events[1].Consumers[0].Workload,
		Message: "indexer.service held 1.7 of the 2 GiB.", Fix: "Give indexer.service a limit.",
	}
	return append(events, OOMError(), Sigkill())
}

// OOMError is a JVM whose heap is small beside its container.
func OOMError() *event.Event {
	e := Event(10, event.KindOOMError)
	e.Workload, e.Memory = Pod("search-0", "app"), &event.Memory{UsageBytes: MiB(101), LimitBytes: MiB(2048)}
	e.Program = &event.Program{Name: "java", PID: 812, HeapMaxBytes: MiB(64), HeapUsedBytes: MiB(63)}
	e.OOMError = &event.OOMError{
		Limit: event.LimitJavaHeap, LimitBytes: MiB(64), Ended: true, ExitStatus: new(1), NodeBytes: 8 << 30,
		Process: event.Victim{Process: event.Process{PID: 812, Comm: "java"}, Main: new(true), Cmdline: "java -Xmx64m -jar search.jar"},
		Message: "java (pid 812) ran out of Java heap at its limit of 64 MiB, and exited with status 1. The kernel killed nothing.",
	}
	e.Diagnosis = diagnose.Diagnose(e)
	return e
}

// Sigkill is a pod's container that was deleted, and did not stop in time.
func Sigkill() *event.Event {
	e := Event(11, event.KindSigkill)
	e.Workload, e.Sender, e.Signal = Pod("search-0", "app"), &event.Process{PID: 950, Comm: "runc"}, "SIGKILL"
	e.Victims = []event.Victim{{Process: event.Process{PID: 900, Comm: "java"}, Main: new(true)}}
	e.Sigkill = &event.Sigkill{
		AfterSigtermSeconds: new(30.0), KubeletReason: "The pod was deleted, with a grace period of 30 s.",
		Message: "This was not memory: a stop ran past its timeout, and runc (pid 950) sent SIGKILL 30s after its SIGTERM.",
	}
	return e
}
