package collector

import (
	"fmt"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
)

func TestAFloodTakesOnlyItsShareOfTheJournal(t *testing.T) {
	const month = 30 * 24 * time.Hour
	r := rations{journalBytes: 64 << 20, journalAge: month}
	allow := func(kind event.Kind, name string, now time.Duration) int {
		if r.allow(&event.Event{Kind: kind, Workload: &event.Workload{Name: name}}, now) {
			return 1
		}
		return 0
	}
	var ofOne, ofMany, restarts int
	for range 1000 {
		ofOne += allow(event.KindSigkill, "one", 0)
	}
	for now := time.Duration(0); now < month; now += 30 * time.Second {
		ofMany += allow(event.KindSigkill, fmt.Sprint(now), now)
		restarts += allow(event.KindOOMError, "loop", now)
	}
	if share := float64(ofMany*sigkillBytes) / float64(r.journalBytes); ofOne != nameBurst || share < 0.15 || share > 0.2 || restarts != int(month/(30*time.Second)) {
		t.Errorf("one workload got %d, many got %.2f of the journal, and a loop of restarts got %d", ofOne, share, restarts)
	}
}
