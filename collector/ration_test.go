package collector

import (
	"fmt"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
)

const month = 30 * 24 * time.Hour

func allowed(r *rations, kind event.Kind, name string, now time.Duration) int {
	if r.allow(&event.Event{Kind: kind, Workload: &event.Workload{Name: name}}, now) {
		return 1
	}
	return 0
}

func TestAFloodOfSigkillsTakesOnlyItsShareOfTheJournal(t *testing.T) {
	r := &rations{journalBytes: 64 << 20, journalAge: month}
	var ofOne, ofMany int
	for range 1000 {
		ofOne += allowed(r, event.KindSigkill, "one", 0)
	}
	for now := time.Duration(0); now < month; now += 30 * time.Second {
		ofMany += allowed(r, event.KindSigkill, fmt.Sprint(now), now)
	}
	if share := float64(ofMany*sigkillBytes) / float64(r.journalBytes); ofOne != nameBurst || share < 0.15 || share > 0.2 {
		t.Errorf("one workload got %d, and many got %.2f of the journal", ofOne, share)
	}
}

func TestALoopOfErrorsLeavesRoomForKillsAndForOthersErrors(t *testing.T) {
	r := &rations{journalBytes: 64 << 20, journalAge: month}
	var restarts, inTheFirstHour, others int
	var last, longestSilence time.Duration
	for now := time.Duration(0); now < month; now += 3 * time.Second {
		if allowed(r, event.KindOOMError, "loop", now) == 1 {
			restarts, longestSilence, last = restarts+1, max(longestSilence, now-last), now
		}
		if now < time.Hour {
			inTheFirstHour = restarts
		}
		if now%(24*time.Hour) == 0 {
			others += allowed(r, event.KindOOMError, "nightly", now)
		}
	}
	if share := float64(restarts*errorBytes) / float64(r.journalBytes); share > 0.45 || inTheFirstHour != 1200 || longestSilence > 15*time.Minute || others != 30 {
		t.Errorf("the loop got %.2f of the journal, %d events in its first hour and none for %s; a nightly error got %d", share, inTheFirstHour, longestSilence, others)
	}
}
