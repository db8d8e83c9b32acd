package ledger

import (
	"encoding/json"
	"testing"

	"github.com/oomwhy/oomwhy/collector/event"
)

func TestCausesCountDiagnosedOOMKillsAndSurviveARestart(t *testing.T) {
	l, heap := New(Limits{}), &event.Diagnosis{Cause: event.CauseHeap}
	for _, kind := range []event.Kind{event.KindOOMKill, event.KindOOMKill, event.KindPressure, event.KindUserspaceKill} {
		l.Apply(&event.Event{Kind: kind, Diagnosis: heap, Pressure: &event.Pressure{}})
	}
	l.Apply(&event.Event{Kind: event.KindOOMKill})
	l.Totals().OOMCauses[event.CauseHeap] = 99

	stored, err := json.Marshal(l)
	if err != nil {
		t.Fatal(err)
	}
	restored := New(Limits{})
	if err := json.Unmarshal(stored, restored); err != nil {
		t.Fatal(err)
	}
	same(t, "causes", restored.Totals().OOMCauses, map[event.Cause]uint64{event.CauseHeap: 2})
}
