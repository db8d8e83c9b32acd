package source

import (
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/internal/mem"
)

func TestWhoseLimit(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	oom := func(second int64) LimitLevel { return LimitLevel{OOMAt: at(second)} }
	hit := func(second int64) LimitLevel { return LimitLevel{LimitHitAt: at(second)} }
	const limit, host, unknown = mem.CauseLimit, mem.CauseHost, mem.CauseUnknown
	for name, c := range map[string]struct {
		evidence LimitEvidence
		cause    mem.Cause
		level    int
	}{
		"own limit":                            {LimitEvidence{Levels: []LimitLevel{oom(10), {}}, HostPossible: true}, limit, 0},
		"own limit, and a kill elsewhere":      {LimitEvidence{Levels: []LimitLevel{oom(11), oom(12)}, OtherKillAt: at(12)}, limit, 0},
		"parent":                               {LimitEvidence{Levels: []LimitLevel{{}, oom(12)}, OtherKillAt: at(11)}, limit, 1},
		"parent, answered by a kill elsewhere": {LimitEvidence{Levels: []LimitLevel{{}, oom(12)}, OtherKillAt: at(12), HostPossible: true}, unknown, 0},
		"two ancestors":                        {LimitEvidence{Levels: []LimitLevel{{}, oom(11), oom(12)}}, unknown, 0},
		"the latest, seeing every kill":        {LimitEvidence{Levels: []LimitLevel{oom(11), oom(13), oom(12)}, SeesEveryKill: true}, limit, 1},
		"the nearest of equals":                {LimitEvidence{Levels: []LimitLevel{{}, oom(12), oom(12)}, SeesEveryKill: true}, limit, 1},
		"an old OOM and the host":              {LimitEvidence{Levels: []LimitLevel{oom(9), hit(9)}, HostPossible: true}, host, 0},
		"no sign at all":                       {LimitEvidence{Levels: []LimitLevel{{}}}, unknown, 0},
		"one limit hit":                        {LimitEvidence{Levels: []LimitLevel{{}, hit(11)}, TrustLimitHits: true}, limit, 1},
		"one limit hit, or the host":           {LimitEvidence{Levels: []LimitLevel{hit(11)}, HostPossible: true}, unknown, 0},
		"two limits hit":                       {LimitEvidence{Levels: []LimitLevel{hit(11), hit(12)}, TrustLimitHits: true, HostPossible: true}, unknown, 0},
		"an OOM outweighs a hit":               {LimitEvidence{Levels: []LimitLevel{hit(12), oom(11)}, TrustLimitHits: true}, limit, 1},
	} {
		c.evidence.Since = at(10)
		if cause, level := WhoseLimit(c.evidence); cause != c.cause || level != c.level {
			t.Errorf("%s: got cause %d at level %d, want %d at %d", name, cause, level, c.cause, c.level)
		}
	}
}
