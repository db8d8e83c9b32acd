package ledger

import (
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
	"github.com/oomwhy/oomwhy/internal/age"
)

const (
	// Names arrive after their cgroups, so a new workload's labels are checked in each of its first ticks.
	newTicks = 5
	// All labels are checked this often, for the names that come later still.
	ticksPerReview = 60
	ticksPerExpiry = 5
)

// Tally has each live workload hold the series of its labels, so that the series
// does not expire. Only the collector's loop uses it.
type Tally struct {
	ledger  *Ledger
	cgroups *registry.Registry
	clock   age.Clock
	held    map[*registry.Cgroup]*event.Labels
	// lastTenant holds, for a pod, the labels of the last container that had all of its limit.
	lastTenant map[*registry.Cgroup]event.Labels
	// added holds the owners that were added in each of the last ticks.
	added [newTicks][]*registry.Cgroup
	ticks int
}

// NewTally returns a Tally that holds nothing yet.
func NewTally(l *Ledger, cgroups *registry.Registry, clock age.Clock) *Tally {
	return &Tally{ledger: l, cgroups: cgroups, clock: clock, held: map[*registry.Cgroup]*event.Labels{}, lastTenant: map[*registry.Cgroup]event.Labels{}}
}

// now returns the time, once the ledger has followed any step of the clock.
func (t *Tally) now() time.Time {
	now := t.clock()
	t.ledger.FollowClock(now)
	return now.Time
}

// Add holds the series of a new cgroup, if it has one.
func (t *Tally) Add(c *registry.Cgroup) {
	if c.Listed() {
		t.hold(c)
		t.added[t.ticks%newTicks] = append(t.added[t.ticks%newTicks], c)
	}
}

// Remove releases a cgroup's series.
func (t *Tally) Remove(c *registry.Cgroup) {
	delete(t.lastTenant, c)
	if c.IsWorkload() && fillsPod(c) {
		details := t.cgroups.Describe(c)
		t.lastTenant[c.Parent] = details.Labels()
	}
	t.release(c)
}

func (t *Tally) release(c *registry.Cgroup) {
	if labels := t.held[c]; labels != nil {
		t.ledger.Release(*labels, t.now())
		delete(t.held, c)
	}
}

// hold moves a cgroup's hold to the labels that it has now.
func (t *Tally) hold(c *registry.Cgroup) {
	if c == nil || !c.Listed() || c.Removed() {
		return
	}
	details := t.cgroups.Describe(c)
	labels := details.Labels()
	if held := t.held[c]; held != nil && *held == labels {
		return
	}
	t.release(c)
	if !t.ledger.Hold(labels) {
		labels = event.OverflowLabels()
		t.ledger.Hold(labels)
	}
	t.held[c] = new(labels)
}

// Overflows says whether a workload found no room for a series of its own.
func (t *Tally) Overflows(c *registry.Cgroup) bool {
	labels := t.held[c]
	return labels != nil && *labels == event.OverflowLabels()
}

// Count counts an event, once its workload holds the labels that the event has.
func (t *Tally) Count(e *event.Event) {
	if e.Workload != nil {
		t.hold(t.cgroups.Find(e.Workload.Cgroup, 0))
	}
	t.ledger.FollowClock(t.clock())
	t.ledger.Apply(e)
}

// Idle says that no new workload's labels are still being checked.
func (t *Tally) Idle() bool {
	return !slices.ContainsFunc(t.added[:], func(added []*registry.Cgroup) bool { return len(added) > 0 })
}

// Tick follows changes of name, and expires the series that nobody holds.
func (t *Tally) Tick() {
	t.ticks++
	due := t.added[:]
	if t.ticks%ticksPerReview == 0 {
		due = [][]*registry.Cgroup{t.cgroups.Live()}
	}
	for _, cgroups := range due {
		for _, c := range cgroups {
			t.hold(c)
		}
	}
	t.added[t.ticks%newTicks] = nil
	if t.ticks%ticksPerExpiry == 0 {
		t.ledger.Expire(t.now())
	}
}
