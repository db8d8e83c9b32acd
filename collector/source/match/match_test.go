package match

import (
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/collector/source"
)

func TestWhoseLimit(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	oom := func(second int64) Level { return Level{OOMAt: at(second)} }
	hit := func(second int64) Level { return Level{LimitHitAt: at(second)} }
	const limit, host, unknown = source.CauseLimit, source.CauseHost, source.CauseUnknown
	for name, c := range map[string]struct {
		evidence Evidence
		cause    source.Cause
		level    int
	}{
		"own limit":                            {Evidence{Levels: []Level{oom(10), {}}, HostPossible: true}, limit, 0},
		"own limit, and a kill elsewhere":      {Evidence{Levels: []Level{oom(11), oom(12)}, OtherKillAt: at(12)}, limit, 0},
		"parent":                               {Evidence{Levels: []Level{{}, oom(12)}, OtherKillAt: at(11)}, limit, 1},
		"parent, answered by a kill elsewhere": {Evidence{Levels: []Level{{}, oom(12)}, OtherKillAt: at(12), HostPossible: true}, unknown, 0},
		"two ancestors":                        {Evidence{Levels: []Level{{}, oom(11), oom(12)}}, unknown, 0},
		"the latest, seeing every kill":        {Evidence{Levels: []Level{oom(11), oom(13), oom(12)}, SeesEveryKill: true}, limit, 1},
		"the nearest of equals":                {Evidence{Levels: []Level{{}, oom(12), oom(12)}, SeesEveryKill: true}, limit, 1},
		"an old OOM and the host":              {Evidence{Levels: []Level{oom(9), hit(9)}, HostPossible: true}, host, 0},
		"no sign at all":                       {Evidence{Levels: []Level{{}}}, unknown, 0},
		"one limit hit":                        {Evidence{Levels: []Level{{}, hit(11)}, TrustLimitHits: true}, limit, 1},
		"one limit hit, or the host":           {Evidence{Levels: []Level{hit(11)}, HostPossible: true}, unknown, 0},
		"two limits hit":                       {Evidence{Levels: []Level{hit(11), hit(12)}, TrustLimitHits: true, HostPossible: true}, unknown, 0},
		"an OOM outweighs a hit":               {Evidence{Levels: []Level{hit(12), oom(11)}, TrustLimitHits: true}, limit, 1},
	} {
		c.evidence.Since = at(10)
		if cause, level := WhoseLimit(c.evidence); cause != c.cause || level != c.level {
			t.Errorf("%s: got cause %d at level %d, want %d at %d", name, cause, level, c.cause, c.level)
		}
	}
}
