package event

import "testing"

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
