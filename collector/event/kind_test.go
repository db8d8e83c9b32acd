package event

import (
	"encoding/json"
	"os"
	"slices"
	"testing"
)

func TestEveryKindHasATitleOfItsOwn(t *testing.T) {
	seen := map[string]bool{"": true}
	for _, kind := range Kinds() {
		if seen[kind.Title()] {
			t.Errorf("%s has the title %q", kind, kind.Title())
		}
		seen[kind.Title()] = true
	}
}

func TestAKindFromALaterReleaseIsOnlyNamed(t *testing.T) {
	e := &Event{Kind: "later"}
	if e.Kind.Title() != "later" || e.Kind.PodReason() != "" || e.IsKill() || e.IsAlarming() {
		t.Errorf("got %+v", e.Kind.row())
	}
}

func TestOnlyTheStartOfAnEpisodeIsAlarming(t *testing.T) {
	for pressure, want := range map[*Pressure]bool{{Phase: PhaseStart}: true, {Phase: PhaseEnd}: false, nil: false} {
		if got := (&Event{Kind: KindPressure, Pressure: pressure}).IsAlarming(); got != want {
			t.Errorf("%+v: got %t", pressure, got)
		}
	}
}

func TestTheSchemaListsEveryKind(t *testing.T) {
	text, err := os.ReadFile("../../docs/event.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	var schema struct {
		Properties struct{ Kind struct{ Enum []Kind } }
	}
	if err := json.Unmarshal(text, &schema); err != nil || !slices.Equal(schema.Properties.Kind.Enum, Kinds()) {
		t.Errorf("the schema has %v, and the table %v: %v", schema.Properties.Kind.Enum, Kinds(), err)
	}
}
