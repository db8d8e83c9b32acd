package job

import (
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/internal/mem"
)

// at is a reading, some seconds in, of a job with two ancestors.
func at(seconds int64, r reading) reading {
	r.at, r.ranOut = time.Unix(1000+seconds, 0), append(r.ranOut, 0, 0, 0)[:3]
	return r
}

func gather(readings ...reading) *readings {
	e := newReadings(at(0, reading{}))
	for _, r := range readings {
		e.add(r)
	}
	return e
}

func TestCause(t *testing.T) {
	parent := []uint64{0, 1}
	for name, c := range map[string]struct {
		readings []reading
		hidden   bool
		cause    mem.Cause
		level    int
	}{
		"own limit":           {readings: []reading{at(1, reading{ranOut: []uint64{1, 1}, kills: 1})}, cause: mem.CauseLimit},
		"a parent, then kill": {readings: []reading{at(1, reading{ranOut: parent}), at(2, reading{ranOut: parent, kills: 1})}, cause: mem.CauseLimit, level: 1},
		"two ancestors":       {readings: []reading{at(1, reading{ranOut: []uint64{0, 1, 1}, kills: 1})}},
		"host":                {readings: []reading{at(1, reading{stalls: 9, kills: 1})}, cause: mem.CauseHost},
		"host or hidden":      {readings: []reading{at(1, reading{stalls: 9, kills: 1})}, hidden: true},
		"no reclaim":          {readings: []reading{at(1, reading{kills: 1})}},
		"an old shortage": {
			readings: []reading{at(1, reading{ranOut: parent}), at(60, reading{ranOut: parent, stalls: 9, kills: 1})}, cause: mem.CauseHost,
		},
		"a shortage that a sibling paid for": {
			readings: []reading{at(1, reading{ranOut: parent, nodeKills: 1}), at(2, reading{ranOut: parent, nodeKills: 2, stalls: 9, kills: 1})},
		},
	} {
		e := gather(c.readings...)
		if cause, level := e.cause(!c.hidden); !e.killed || cause != c.cause || level != c.level {
			t.Errorf("%s: killed %v, cause %v at level %d", name, e.killed, cause, level)
		}
	}
}

func TestKillsBelowTheJob(t *testing.T) {
	if gather(at(1, reading{inner: 1, nodeKills: 1})).killed {
		t.Error("a kill for an inner limit ended the job")
	}
	if !gather(at(1, reading{inner: 1, ranOut: []uint64{1}})).killed {
		t.Error("a kill below for the job's limit did not end it")
	}
	for nodeKills, want := range []bool{false, true} {
		e := gather(at(1, reading{ranOut: []uint64{1}, nodeKills: uint64(nodeKills)}))
		if e.diedOfKill(); e.killed != want {
			t.Errorf("with %d kills in a cgroup that is gone, killed is %v", nodeKills, e.killed)
		}
	}
}

func TestOnlyANewPeakStandsForTheUsage(t *testing.T) {
	before := at(1, reading{usage: mib(10), peak: mib(90)})
	for peak, want := range map[uint64]uint64{90: 10, 95: 95} {
		if e := gather(before, at(2, reading{usage: mib(1), peak: mib(peak), kills: 1})); *e.usage != *mib(want) {
			t.Errorf("a peak of %d MiB gives a usage of %d", peak, *e.usage)
		}
	}
}
