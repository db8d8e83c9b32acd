// Package profiles says which code took a workload's new memory.
//
// An Armer, on the collector's loop, chooses the workloads that are growing towards
// a limit. A Sampler, on goroutines of its own, keeps their recent stacks and names them.
package profiles

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
	"github.com/oomwhy/oomwhy/internal/cgrouppath"
	"github.com/oomwhy/oomwhy/internal/mem"
)

const (
	// maxArmed leaves the kernel's other slots for profiles that are asked for.
	maxArmed = 6
	// A workload stays armed for three times as long as its last rise took, within these bounds,
	// so that a slow leak is still sampled between two of its new highs.
	leastHold, longestHold = 20 * time.Second, time.Hour
	// removedHold is how long the stacks of a removed cgroup wait for the news of its kill.
	removedHold = 15 * time.Second
)

// Recorder is the part of a Sampler that an Armer drives. No method blocks.
type Recorder interface {
	// Arm names all the cgroups to sample. It returns false if it must be told again.
	Arm(cgroupIDs []uint64) bool
	// Prepare says that a workload may soon be armed, so that what starts slowly is started.
	Prepare()
	// Holds gives the split of an armed cgroup, each second.
	Holds(cgroupID uint64, split mem.Split)
	// Report has an event completed with a cgroup's recent stacks, and then forgets those of the dead.
	Report(cgroupID uint64, e *event.Event, dead []event.Victim)
}

// Armer is used by the collector's loop only. A nil Armer does nothing.
type Armer struct {
	cgroups  *registry.Registry
	recorder Recorder
	armed    map[*registry.Cgroup]approach
	// untold says that the recorder does not know of the last change to armed.
	untold bool
	killed killedBefore
}

// approach is a workload's way to its limit.
type approach struct {
	left, armedUntil time.Duration
}

// NewArmer returns an Armer with nothing armed.
func NewArmer(cgroups *registry.Registry, recorder Recorder) *Armer {
	return &Armer{cgroups: cgroups, recorder: recorder, armed: map[*registry.Cgroup]approach{}}
}

// Tick does the work of one second. It comes after the registry's.
func (w *Armer) Tick() {
	if w == nil {
		return
	}
	now := w.cgroups.Now()
	for c, a := range w.armed {
		if now >= a.armedUntil {
			w.disarm(c)
		}
	}
	prepare := false
	for c := range w.cgroups.Changing() {
		if !c.IsWorkload() || !w.cgroups.JustSampled(c) {
			continue
		}
		risen, took := c.Series.Rise()
		// The workloads inside one are armed themselves.
		for _, inner := range c.Nested() {
			risen = mem.Less(risen, inner.Series.Growth(now, took))
		}
		if risen == 0 {
			continue
		}
		rate := float64(risen) / took.Seconds()
		if left, near := w.timeLeft(c, rate, armingHorizons); near {
			w.arm(c, approach{left, now + min(max(3*took, leastHold), longestHold)})
		} else {
			prepare = prepare || w.mayBeArmedSoon(c, rate)
		}
	}
	if prepare {
		w.recorder.Prepare()
	}
	if w.untold {
		var ids []uint64
		for c := range w.armed {
			ids = append(ids, c.ID)
		}
		w.untold = !w.recorder.Arm(ids)
	}
	for c := range w.armed {
		w.recorder.Holds(c.ID, w.SplitOf(c.ID))
	}
}

// arm takes the place of the workload with the most time left, if there is no other and that one has twice as much.
func (w *Armer) arm(c *registry.Cgroup, a approach) {
	before, armed := w.armed[c]
	if !armed && len(w.armed) == maxArmed {
		calmest := slices.MaxFunc(slices.Collect(maps.Keys(w.armed)), func(x, y *registry.Cgroup) int {
			return cmp.Compare(w.armed[x].left, w.armed[y].left)
		})
		if a.left >= w.armed[calmest].left/2 {
			return
		}
		w.disarm(calmest)
	}
	a.armedUntil = max(a.armedUntil, before.armedUntil)
	w.armed[c], w.untold = a, w.untold || !armed
}

func (w *Armer) disarm(c *registry.Cgroup) {
	delete(w.armed, c)
	w.untold = true
}

// Forget notes that a cgroup is being removed.
func (w *Armer) Forget(c *registry.Cgroup) {
	if w == nil {
		return
	}
	if _, armed := w.armed[c]; armed {
		w.armed[c] = approach{never, w.cgroups.Now() + removedHold}
	}
}

// Stored takes an event that has its seq. If it is a kill and the workload to blame is armed, a profile follows.
func (w *Armer) Stored(e *event.Event) {
	if w != nil && e.Warning != nil && e.Warning.Limit != "" && e.Workload != nil {
		w.armForHeap(e)
	}
	if w == nil || !e.IsKill() || e.Workload == nil {
		return
	}
	blamed := e.Workload
	if e.Diagnosis != nil && e.Diagnosis.Culprit != nil {
		blamed = e.Diagnosis.Culprit
	}
	w.killed.add(blamed, w.cgroups.Now())
	c := w.armedAt(blamed.Cgroup, e.Kind == event.KindEviction)
	if c == nil {
		return
	}
	workload := *blamed
	if c.Path != blamed.Cgroup {
		workload = w.cgroups.Describe(c).Workload
	}
	profile := &event.Event{Time: e.Time, Kind: event.KindProfile, Source: event.SourceEBPF, Workload: &workload, Profile: &event.Profile{KillSeq: e.Seq}}
	w.recorder.Report(c.ID, profile, e.Dead())
}

// armForHeap is for a runtime's heap that is filling, however much room its cgroup has.
func (w *Armer) armForHeap(e *event.Event) {
	if c := w.cgroups.Find(e.Workload.Cgroup, 0); c != nil && c.IsWorkload() && !c.Removed() {
		left := time.Duration(e.Warning.SecondsLeft * float64(time.Second))
		w.arm(c, approach{left, w.cgroups.Now() + min(max(3*left, leastHold), longestHold)})
	}
}

// armedAt returns the armed cgroup at a path, or else, in a pod, its largest armed member.
func (w *Armer) armedAt(path string, orWithin bool) (largest *registry.Cgroup) {
	c := w.cgroups.Find(path, 0)
	if _, armed := w.armed[c]; armed {
		return c
	}
	for member := range w.armed {
		if orWithin && path != "/" && cgrouppath.Within(member.Path, path) && (largest == nil || member.Usage > largest.Usage) {
			largest = member
		}
	}
	return largest
}

// SplitOf reads what a cgroup holds now. All of it is unknown if the cgroup is gone.
func (w *Armer) SplitOf(cgroupID uint64) mem.Split {
	if c := w.cgroups.ByID(cgroupID); c != nil && !c.Removed() {
		if stat, err := c.Files.FullStat(); err == nil {
			return stat.Split
		}
	}
	return mem.Split{}
}

// Armed returns the paths of the live workloads that are armed, in order.
func (w *Armer) Armed() (paths []string) {
	for c := range w.armed {
		if !c.Removed() {
			paths = append(paths, c.Path)
		}
	}
	slices.Sort(paths)
	return paths
}
