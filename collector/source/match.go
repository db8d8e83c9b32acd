package source

// This file works out whose limit ran out from cgroup counters alone. It
// does no I/O and reads no clock, so the fallback and exec share it.

import (
	"time"

	"github.com/oomwhy/oomwhy/internal/mem"
)

// LimitLevel is what is known of one cgroup. A zero time means never.
type LimitLevel struct {
	// OOMAt is when its own limit last ran out.
	OOMAt time.Time
	// LimitHitAt is when it last hit its limit. Reclaim usually gets over that,
	// so set it only for a cgroup whose OOMs nothing was counting.
	LimitHitAt time.Time
}

// LimitEvidence is what the counters showed around one kill.
type LimitEvidence struct {
	// Levels has the victim's cgroup first, and then each ancestor.
	Levels []LimitLevel
	// Since is the earliest time that can have to do with the kill.
	Since time.Time
	// SeesEveryKill says that the caller follows the whole host, and leaves out
	// the OOMs that it has matched with earlier kills. Any other caller must
	// expect that an ancestor's OOM ended with a kill elsewhere.
	SeesEveryKill bool
	// OtherKillAt is when the host last counted a kill elsewhere, for a caller that does not see every kill.
	OtherKillAt time.Time
	// TrustLimitHits says that nothing but a limit can explain the kill, so that one hit is enough.
	TrustLimitHits bool
	// HostPossible says that the host ran out if no level shows any sign.
	HostPossible bool
}

// WhoseLimit says what ran out: CauseLimit with an index into Levels, CauseHost,
// or CauseUnknown where the evidence fits several answers or none.
func WhoseLimit(e LimitEvidence) (cause mem.Cause, level int) {
	var ranOut, hitLimit []int
	for i, l := range e.Levels {
		if e.isRecent(l.OOMAt) {
			ranOut = append(ranOut, i)
		}
		if e.isRecent(l.LimitHitAt) {
			hitLimit = append(hitLimit, i)
		}
	}
	switch {
	case len(ranOut) > 0:
		return e.choose(ranOut)
	case len(hitLimit) == 1 && e.TrustLimitHits:
		return mem.CauseLimit, hitLimit[0]
	case len(hitLimit) == 0 && e.HostPossible:
		return mem.CauseHost, 0
	}
	return mem.CauseUnknown, 0
}

func (e LimitEvidence) isRecent(t time.Time) bool { return !t.IsZero() && !t.Before(e.Since) }

// choose picks among the levels that ran out, which are given nearest first.
func (e LimitEvidence) choose(ranOut []int) (mem.Cause, int) {
	chosen := ranOut[0]
	switch {
	case e.SeesEveryKill:
		for _, i := range ranOut {
			if e.Levels[i].OOMAt.After(e.Levels[chosen].OOMAt) {
				chosen = i
			}
		}
	case chosen == 0:
		// The OOM of the victim's own cgroup cannot have ended with a kill elsewhere.
	case len(ranOut) > 1 || !e.OtherKillAt.Before(e.Levels[chosen].OOMAt):
		return mem.CauseUnknown, 0
	}
	return mem.CauseLimit, chosen
}
