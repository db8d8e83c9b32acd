package profiles

import (
	"math"
	"time"

	"github.com/oomwhy/oomwhy/collector/internal/registry"
)

const never = time.Duration(math.MaxInt64)

// horizons say how soon a limit must be reached, by how full it is. Every start-up is
// fast growth, so an empty limit arms only what would otherwise be missed.
var horizons = []struct {
	fill   float64
	within time.Duration
}{{0, 20 * time.Second}, {0.5, 2 * time.Minute}, {0.9, time.Hour}, {0.95, never}}

// timeLeft returns how soon growth at that rate reaches a limit that is within its horizon, if one is.
func (w *Armer) timeLeft(c *registry.Cgroup, bytesPerSecond float64) (soonest time.Duration, near bool) {
	soonest = never
	for domain := c; domain != nil; domain = domain.Parent {
		fill := w.cgroups.Fill(domain)
		if fill.Capacity == 0 {
			continue
		}
		const century = 100 * 365 * 24 * time.Hour
		left := time.Duration(min(float64(fill.Room())/bytesPerSecond, century.Seconds()) * float64(time.Second))
		for _, h := range horizons {
			if fill.Fill() >= h.fill && left <= h.within {
				soonest, near = min(soonest, left), true
			}
		}
	}
	return soonest, near
}
