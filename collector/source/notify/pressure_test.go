package notify

import (
	"testing"

	"github.com/oomwhy/oomwhy/collector/event"
)

func TestWindowAt(t *testing.T) {
	low, medium, critical := event.Levels{Low: 1}, event.Levels{Low: 1, Medium: 1}, event.Levels{Low: 1, Medium: 1, Critical: 1}
	for stall, want := range map[float64]event.Levels{0: low, 0.099: low, 0.1: medium, 0.599: medium, 0.6: critical, 1.2: critical} {
		if got := windowAt(stall, false); got != want {
			t.Errorf("a stall of %v gives %+v, want %+v", stall, got, want)
		}
		if got := windowAt(stall, true); got != critical {
			t.Errorf("a stall of %v with an OOM gives %+v", stall, got)
		}
	}
}
