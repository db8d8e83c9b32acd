package ledger

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
)

// maxLives bounds the names that are remembered. The one whose event is oldest goes first.
const maxLives = 512

// Lives remembers, for each name that has had a kill, an oom_error or a sigkill, whether another run of it has ended
// since. An orderly end makes no event, so nothing else could say that a kill is not the latest news. Its JSON is stored state.
type Lives map[string]life

type life struct {
	Seq uint64 `json:"seq"`
	// CgroupID and ContainerID are of the run that had that event, where they are known.
	CgroupID    uint64   `json:"cgroup_id,omitempty"`
	ContainerID string   `json:"container_id,omitempty"`
	RanOut      Shortage `json:"ran_out,omitzero"`
	// Ended is when a later run ended.
	Ended time.Time `json:"ended,omitzero"`
}

// Shortage is an event that was for memory.
type Shortage struct {
	Seq  uint64     `json:"seq"`
	Kind event.Kind `json:"kind"`
	Time time.Time  `json:"time"`
}

// Note takes an event that has its seq, and the id of its workload's cgroup or 0.
func (l Lives) Note(e *event.Event, cgroupID uint64) {
	if e.Workload == nil || !e.Kind.Has(event.Answers) {
		return
	}
	next := life{Seq: e.Seq, CgroupID: cgroupID, ContainerID: e.Workload.ContainerID, RanOut: Shortage{e.Seq, e.Kind, e.Time}}
	if !e.IsKill() {
		next.RanOut = l.RanOut(e.Workload)
	}
	if l[e.Workload.DisplayName()] = next; len(l) > maxLives {
		delete(l, slices.MinFunc(slices.Collect(maps.Keys(l)), func(a, b string) int { return cmp.Compare(l[a].Seq, l[b].Seq) }))
	}
}

// RanOut is the last such event of a workload of that name, or the zero value.
func (l Lives) RanOut(w *event.Workload) Shortage { return l[w.DisplayName()].RanOut }

// End takes a workload whose cgroup is being removed.
func (l Lives) End(w *event.Workload, cgroupID uint64, now time.Time) {
	known, found := l[w.DisplayName()]
	if found && (known.ContainerID != w.ContainerID || known.CgroupID != 0 && known.CgroupID != cgroupID) {
		known.Ended = now
		l[w.DisplayName()] = known
	}
}

// Later lists the runs that have ended since their name's last event, by name.
func (l Lives) Later() (later []event.Life) {
	for _, name := range slices.Sorted(maps.Keys(l)) {
		if known := l[name]; !known.Ended.IsZero() {
			later = append(later, event.Life{Name: name, Ended: known.Ended})
		}
	}
	return later
}
