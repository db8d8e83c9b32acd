package collector

import (
	"math/rand/v2"
	"testing"
	"time"
)

// kernelKill is one decision, which the kernel counts at once and a source reports later or never.
type kernelKill struct {
	counted, reported time.Duration
	count             uint64
	// held means that the source says it is holding the kill until it reports it.
	held, lost bool
}

const step = 100 * time.Millisecond

// simulate runs a reconciler as the loop does, from a total that is all
// accounted for but missed, until long after the last kill.
func simulate(kills []kernelKill, missed uint64) (events, whileDown, unattributed uint64) {
	r, total := Reconciler{Explained: 1000}, 1000+missed
	r.Start(total)
	for now := time.Duration(0); now < 2*time.Minute; now += step {
		holding := false
		for _, kill := range kills {
			if kill.counted == now {
				total += kill.count
			}
			if kill.reported == now && !kill.lost {
				r.Explained, events = r.Explained+kill.count, events+kill.count
			}
			holding = holding || (kill.held && kill.counted <= now && now < kill.reported)
		}
		if now%time.Second == 0 && r.Due(uint64(now/time.Second)) {
			down, other := r.Check(total, holding, now)
			whileDown, unattributed = whileDown+down, unattributed+other
		}
	}
	return events, whileDown, unattributed
}

// randomKills are each reported in time, or else lost.
func randomKills(random *rand.Rand, lossRate float64) (kills []kernelKill, total, lost uint64) {
	upTo := func(limit time.Duration) time.Duration {
		return time.Duration(random.Int64N(int64(limit/step)+1)) * step
	}
	for range random.IntN(40) {
		kill := kernelKill{counted: upTo(time.Minute), count: 1 + random.Uint64N(4), held: random.IntN(4) == 0, lost: random.Float64() < lossRate}
		kill.reported = kill.counted + upTo(graceTime)
		if kill.held {
			kill.reported = kill.counted + upTo(longestGrace)
		}
		kills, total = append(kills, kill), total+kill.count
		if kill.lost {
			lost += kill.count
		}
	}
	return kills, total, lost
}

func TestEventsPlusGapsEqualTheKernelsTotal(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		kills, total, lost := randomKills(random, random.Float64())
		missed := random.Uint64N(3)
		events, whileDown, unattributed := simulate(kills, missed)
		if events+whileDown+unattributed != total+missed || whileDown != missed || unattributed != lost {
			t.Fatalf("seed %d: %d kills, %d of them lost, and %d missed gave %d events, %d while down and %d unattributed",
				seed, total, lost, missed, events, whileDown, unattributed)
		}
	}
}

func TestKillsReportedInTimeNeverMakeAGap(t *testing.T) {
	for seed := range uint64(300) {
		kills, _, _ := randomKills(rand.New(rand.NewPCG(seed, 1)), 0)
		if _, whileDown, unattributed := simulate(kills, 0); whileDown+unattributed != 0 {
			t.Fatalf("seed %d: gaps of %d and %d", seed, whileDown, unattributed)
		}
	}
}

func TestReconcilerEdges(t *testing.T) {
	type gaps struct{ whileDown, unattributed uint64 }
	lostLater := kernelKill{counted: 30 * time.Second, count: 1, lost: true}
	for name, test := range map[string]struct {
		kills  []kernelKill
		missed uint64
		want   gaps
	}{
		// A kill that is counted before the run began is only reported in it.
		"a pinned ring explains part of the downtime": {[]kernelKill{{counted: -1, count: 2}}, 3, gaps{1, 0}},
		"a later loss is not blamed on the downtime":  {[]kernelKill{{counted: -1, count: 3}, lostLater}, 3, gaps{0, 1}},
		"a victim counted too often hides no loss":    {[]kernelKill{{counted: -1, count: 1}, lostLater}, 0, gaps{0, 1}},
		"a source that never lets go hides no loss":   {[]kernelKill{{reported: time.Hour, count: 1, held: true}}, 0, gaps{0, 1}},
	} {
		if _, whileDown, unattributed := simulate(test.kills, test.missed); (gaps{whileDown, unattributed}) != test.want {
			t.Errorf("%s: got %d while down and %d unattributed, want %+v", name, whileDown, unattributed, test.want)
		}
	}
}

func TestALossAmongSteadyKillsBecomesAGap(t *testing.T) {
	var r Reconciler
	total, gaps := uint64(1), uint64(0)
	for second := range 15 {
		total++
		r.Explained++
		_, unattributed := r.Check(total, false, time.Duration(second)*time.Second)
		gaps += unattributed
	}
	if gaps != 1 {
		t.Errorf("gaps add up to %d after 15 s, want 1", gaps)
	}
}

func TestALongGroupKillIsNoGapUnlessItsRecordNeverComes(t *testing.T) {
	const seconds, perSecond = 60, 100
	for _, recorded := range []bool{true, false} {
		var r Reconciler
		var missing uint64
		for second := range uint64(2 * seconds) {
			now, total := time.Duration(second)*time.Second, min(second, seconds)*perSecond
			underWay := total
			if recorded && second > seconds {
				r.Explained, underWay = total, 0
			}
			if !r.AwaitsDecision(underWay, now) {
				_, unattributed := r.Check(total, false, now)
				missing += unattributed
			}
		}
		if want := map[bool]uint64{false: seconds * perSecond}[recorded]; missing != want {
			t.Errorf("with a record: %t; %d kills are missing, want %d", recorded, missing, want)
		}
	}
}
