package diagnose

import (
	"slices"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
)

func TestTrends(t *testing.T) {
	longIdle := levels(ramp(10, 60, 12))
	longIdle[0].Time = killTime.Add(-time.Hour)
	cacheGrows := levels(ramp(20, 64, 30))
	for i := range cacheGrows {
		cacheGrows[i].CacheBytes = cacheGrows[i].UsageBytes - 20<<20
	}
	sparse := []event.Sample{{Time: killTime.Add(-25 * time.Second), UsageBytes: 80 << 20}, {Time: killTime, UsageBytes: 110 << 20}}
	for want, histories := range map[event.Trend]map[string][]event.Sample{
		event.TrendSteadyGrowth: {
			"a leak":                levels(ramp(0, 56, 13)),
			"a slow leak":           levels(ramp(500, 520, 60)),
			"after a long idle":     longIdle,
			"after a quick warm-up": levels(ramp(0, 80, 3), ramp(80, 110, 40)),
			"with a reading after":  levels(ramp(0, 56, 13), ramp(1, 1, 1)),
		},
		event.TrendSpike: {
			"after a plateau":            levels(ramp(0, 80, 8), ramp(80, 80, 20), ramp(80, 110, 2)),
			"with no samples in between": sparse,
		},
		event.TrendFlat: {
			"after a warm-up":      levels(ramp(0, 56, 6), ramp(56, 56, 30)),
			"only the cache grows": cacheGrows,
			"a small last step":    levels(ramp(0, 106, 8), ramp(106, 106, 20), ramp(106, 110, 1)),
		},
		"": {
			"none":                      nil,
			"a life of two seconds":     levels(ramp(0, 128, 3)),
			"a sawtooth":                levels(slices.Repeat([]float64{20, 35, 56}, 8)),
			"one old step":              levels([]float64{10, 52, 53, 54, 55, 55, 55, 55}),
			"a plateau, then five more": levels(ramp(0, 80, 8), ramp(80, 80, 20), ramp(80, 110, 6)),
		},
	} {
		for name, history := range histories {
			if got := movementOf(history, killTime).trend; got != want {
				t.Errorf("%s: got %q, want %q", name, got, want)
			}
		}
	}
}
