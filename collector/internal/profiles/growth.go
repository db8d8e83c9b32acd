package profiles

import (
	"math"
	"time"

	"github.com/oomwhy/oomwhy/collector/internal/registry"
)

const (
	// A rise is a new high by this part of the need, and by more than two of the kernel's batches.
	riseShare, leastRise = 200, 512 << 10
	// highMemory is how long a high counts once the need is below it.
	highMemory = 10 * time.Minute
	never      = time.Duration(math.MaxInt64)
)

// horizons say how soon a limit must be reached, by how full it is. Every start-up is
// fast growth, so an empty limit arms only what would otherwise be missed.
var horizons = []struct {
	fill   float64
	within time.Duration
}{{0, 20 * time.Second}, {0.5, 2 * time.Minute}, {0.9, time.Hour}, {0.95, never}}

// high is the most that a workload has needed lately. Only new highs are growth, so a heap that is collected again and again is not.
type high struct {
	need uint64
	at   time.Duration
}

// space is the memory that cannot be dropped under a limit, and that limit.
type space struct{ need, capacity uint64 }

func (s space) room() uint64 { return s.capacity - min(s.capacity, s.need) }

// ownNeed leaves out the workloads inside one, which are armed themselves.
func ownNeed(c *registry.Cgroup) uint64 {
	need := c.Need()
	for _, inner := range c.Nested() {
		need -= min(need, inner.Need())
	}
	return need
}

// rise returns by how much a workload has passed its last high, if it has, and how long that took.
func (w *Armer) rise(c *registry.Cgroup, now time.Duration) (risen uint64, took time.Duration) {
	need := ownNeed(c)
	last, known := w.highs[c]
	switch {
	case !known, need < last.need/2, need < last.need && now-last.at > highMemory:
		w.highs[c] = high{need, now}
	case need > last.need+max(need/riseShare, leastRise):
		w.highs[c] = high{need, now}
		return need - last.need, max(now-last.at, time.Second)
	}
	return 0, 0
}

// timeLeft returns how soon growth at that rate reaches a limit that is within its horizon, if one is.
func (w *Armer) timeLeft(c *registry.Cgroup, bytesPerSecond float64, spaces map[*registry.Cgroup]space) (soonest time.Duration, near bool) {
	soonest = never
	for domain := c; domain != nil; domain = domain.Parent {
		if domain.Limit == nil && domain.Parent != nil {
			continue
		}
		s, known := spaces[domain]
		if !known {
			s = w.spaceOf(domain)
			spaces[domain] = s
		}
		if s.capacity == 0 {
			continue
		}
		const century = 100 * 365 * 24 * time.Hour
		left := time.Duration(min(float64(s.room())/bytesPerSecond, century.Seconds()) * float64(time.Second))
		for _, h := range horizons {
			if float64(s.need) >= h.fill*float64(s.capacity) && left <= h.within {
				soonest, near = min(soonest, left), true
			}
		}
	}
	return soonest, near
}

// spaceOf is zero where it is unknown.
func (w *Armer) spaceOf(domain *registry.Cgroup) space {
	if domain.Parent == nil {
		memory, fresh := w.cgroups.HostMemoryBefore(time.Now())
		if !fresh {
			// A failure leaves the available memory unknown.
			memory, _ = w.cgroups.ReadHostMemory()
		}
		if memory.Available == nil {
			return space{}
		}
		return space{memory.Total - min(memory.Total, *memory.Available), memory.Total}
	}
	s := space{capacity: *domain.Limit}
	if domain.IsWorkload() {
		s.need = domain.Need()
		return s
	}
	// The registry reads no memory.stat of a pod or a slice, so their cache is known only through their members.
	for _, member := range domain.Workloads() {
		s.need += ownNeed(member)
	}
	return s
}
