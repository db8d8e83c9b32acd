package registry

import (
	"math/rand/v2"
	"time"

	"github.com/oomwhy/oomwhy/cgroupfs"
)

const (
	// A sweep runs every second up to sweepSize cgroups. The pause grows by a second
	// for each sweepSize more, up to longestSweepPause.
	sweepSize         = 200
	longestSweepPause = 5 * time.Second
	// A tick that comes this much before a pause ends is near enough.
	earlyTick = time.Second / 2
	// Sweeping this many cgroups costs about as much as reading one file.
	sweptPerFile = 40
	// A settled cgroup that holds less than this, as a pause container does, is not worth reading memory.stat for again.
	leastToReread = 1 << 20
)

// sweeps is the state of reading every cgroup's usage at once, with Options.Sweep.
type sweeps struct {
	sweptAt, turnAt time.Duration
	sweepErr        error
}

func (r *Registry) sweeping() bool { return r.options.Sweep != nil && r.sweepErr == nil }

func (r *Registry) sweepPause() time.Duration {
	return min(time.Duration(len(r.live)/sweepSize+1)*time.Second, longestSweepPause)
}

// Rest is how long the registry can do without a Tick: until the next sweep, if no cgroup is to be read sooner.
func (r *Registry) Rest() time.Duration {
	if !r.sweeping() || r.busy {
		return 0
	}
	return r.sweptAt + r.sweepPause() - r.Now()
}

type sweptUsage struct {
	cgroup *Cgroup
	usage  uint64
}

// sweepIfDue sweeps after a pause, or sooner if that is cheaper than the files of the
// cgroups that are changing. It returns how many changes it has noted.
func (r *Registry) sweepIfDue() (noted int) {
	now, pause := r.Now(), r.sweepPause()-earlyTick
	if now-r.sweptAt < pause && r.unsettled*sweptPerFile < len(r.live) {
		return 0
	}
	r.sweptAt = now
	changes := r.sweep()
	if len(changes) > usagesPerTick {
		// Each sample is kept for a minute, so their number is bounded too. The rest come again in the next sweep.
		rand.Shuffle(len(changes), func(i, j int) { changes[i], changes[j] = changes[j], changes[i] })
		changes = changes[:usagesPerTick]
	}
	for _, change := range changes {
		r.noteUsage(change.cgroup, change.usage)
		r.readPeak(change.cgroup)
	}
	if r.sweepErr == nil && now-r.turnAt >= pause {
		// Pages of cache move between the active and inactive lists without changing the usage.
		r.turnAt = now
		if c := r.nextTurn(); !c.HasStat || c.Usage >= leastToReread {
			r.ReadStat(c)
		}
	}
	return len(changes)
}

func (r *Registry) sweep() (changes []sweptUsage) {
	now := r.Now()
	r.sweepErr = r.options.Sweep(func(id, usage uint64) {
		switch c := r.ByID(id); {
		case c == nil || id == cgroupfs.RootID:
			// The root's counter leaves out its own tasks.
		case !c.HasUsage || usage != c.Usage:
			changes = append(changes, sweptUsage{c, usage})
		case r.options.ReadPeaks && c.ChangedWithin(SettleTime, now):
			// Its peak can rise between two equal usages, so its files are still read.
		default:
			c.sampledAt = now
		}
	})
	return changes
}
