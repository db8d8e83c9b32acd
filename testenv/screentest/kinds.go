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
	return events
}
