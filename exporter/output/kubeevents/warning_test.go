package kubeevents

import (
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/oomwhy/oomwhy/collector/diagnose"
	"github.com/oomwhy/oomwhy/collector/event"
)

func TestAWarningHasTheDiagnosisWithoutCommandLinesOrOtherNamespaces(t *testing.T) {
	for namespace, want := range map[string]string{"shop": "indexer (pid 9) in shop/search/main held 90", "bank": "outside this namespace"} {
		own := event.Workload{Cgroup: "/pods/a/1", Namespace: "shop", Pod: "api", Name: "app"}
		other := event.Workload{Cgroup: "/pods/b/2", Namespace: namespace, Pod: "search", Name: "main"}
		e := &event.Event{
			Kind: event.KindOOMKill, Workload: &own, Allocation: &event.Allocation{},
			Memory: &event.Memory{UsageBytes: new(uint64(5 << 20))},
			Domain: &event.Domain{Cgroup: "/", Memory: &event.Memory{LimitBytes: new(uint64(100 << 20))}},
			Processes: []event.ProcessUsage{{
				Process: event.Process{PID: 9, Comm: "indexer", Cgroup: other.Cgroup}, Cmdline: "indexer --queue payroll",
				RSSBytes: 90 << 20, Footprint: event.Footprint{AnonBytes: new(uint64(90 << 20))},
			}},
			Consumers: []event.Consumer{{Workload: other, UsageBytes: 90 << 20}},
		}
		e.Diagnosis = diagnose.Diagnose(e)
		message := New(nil, nil, "n1", zerolog.Nop()).warning(e).Message
		namesOther := strings.Contains(message, "indexer") || strings.Contains(message, "search")
		if !strings.Contains(message, want) || strings.Contains(message, "payroll") || namesOther != (namespace == "shop") {
			t.Errorf("with a culprit in %s: %s", namespace, message)
		}
	}
}
