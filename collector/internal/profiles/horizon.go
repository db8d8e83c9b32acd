package profiles

import (
	"math"
	"path"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
)

const never = time.Duration(math.MaxInt64)

// horizon says how soon a limit that is at least so full must be reached.
type horizon struct {
	fill   float64
	within time.Duration
}

var (
	// Every start-up is fast growth, so an empty limit arms only what would otherwise be missed.
	armingHorizons = []horizon{{0, 20 * time.Second}, {0.5, 2 * time.Minute}, {0.9, time.Hour}, {0.95, never}}
	// The unwinder is started before that, and for a workload that was killed before as soon as it grows again.
	preparingHorizons, killedHorizons = []horizon{{1.0 / 3, 4 * time.Minute}}, []horizon{{0, 10 * time.Minute}}
)

// A kill is remembered for killedTime, for the last maxKilled workloads.
const maxKilled, killedTime = 64, 24 * time.Hour

// killedBefore holds the workloads that lost a process, the latest last.
type killedBefore []killedWorkload

type killedWorkload struct {
	name string
	at   time.Duration
}

// lastingName is the same after a restart, and for a workload's replicas.
func lastingName(w *event.Workload) string {
	if w.Owner != "" {
		return path.Join(w.Namespace, w.Owner, w.Name)
	}
	return w.DisplayName()
}

func (k *killedBefore) add(w *event.Workload, now time.Duration) {
	name := lastingName(w)
	others := slices.DeleteFunc(*k, func(old killedWorkload) bool { return old.name == name })
	*k = append(slices.Delete(others, 0, max(len(others)+1-maxKilled, 0)), killedWorkload{name, now})
}

func (k killedBefore) has(w *event.Workload, now time.Duration) bool {
	name := lastingName(w)
	return slices.ContainsFunc(k, func(old killedWorkload) bool { return old.name == name && now-old.at < killedTime })
}

func (w *Armer) mayBeArmedSoon(c *registry.Cgroup, bytesPerSecond float64) bool {
	if _, near := w.timeLeft(c, bytesPerSecond, preparingHorizons); near || len(w.killed) == 0 {
		return near
	}
	_, near := w.timeLeft(c, bytesPerSecond, killedHorizons)
	return near && w.killed.has(new(w.cgroups.Describe(c).Workload), w.cgroups.Now())
}

// timeLeft returns how soon growth at that rate reaches a limit that is within its horizon, if one is.
func (w *Armer) timeLeft(c *registry.Cgroup, bytesPerSecond float64, horizons []horizon) (soonest time.Duration, near bool) {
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
