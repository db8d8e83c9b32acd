//go:build linux

package history

import (
	"cmp"
	"time"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
	"github.com/oomwhy/oomwhy/collector/workload"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// This file turns the registry's samples into the stored history of each
// workload's need. Only the collector's loop uses it, and it never touches the disk.

const (
	// News is stored this often, until a step has had earlyBytes of it.
	earlyTime  = 10 * time.Second
	earlyBytes = 32 << 10
	// A new container's names take a moment to find. Stored sooner, its start would go to a series named by its id.
	namesTime = 3 * time.Second
	// A smaller step of the wall clock only stretches a point a little.
	leastClockStep = time.Minute
	// Each series is described again this often, so that a damaged line does not leave it without a name.
	describeTime = 6 * time.Hour
	// In one step at most maxEnded series are kept for cgroups that have gone, and maxBrief
	// of them for those that lived less than briefTime, so that churn cannot push out the history.
	maxEnded, maxBrief = 1024, 32
	briefTime          = time.Minute

	// A cgroup whose usage stands still may yet reuse its cache, or have a peak between
	// two samples. One of those is read each second at most, out of turnsPerTick in rotation.
	turnsPerTick          = 16
	cachedTime, quietTime = time.Minute, time.Hour
	leastCache            = 16 << 20
)

// Store is the part of Writer that a Recorder uses.
type Store interface {
	Append(*Batch)
	WantsDescriptions() bool
}

// Recorder has a meter for each live workload.
type Recorder struct {
	cgroups *registry.Registry
	store   Store
	meters  map[*registry.Cgroup]*meter
	// ended holds what is not stored yet of kills, and of cgroups that have gone.
	ended entries
	// described holds the hash of each series' last stored description.
	described map[ID]uint64

	// wall is time.Now, unless a test steps it. epoch is what it last gave for the zero of the registry's clock.
	wall  func() time.Time
	epoch time.Time

	// step and period count Step and describeTime from 1970.
	step, period int64
	earlyAt      time.Duration
	earlySize    int
	// hasNews spares an idle node a look at every meter.
	hasNews bool
	turn    int
	drops   uint64
}

type meter struct {
	Meter
	addedAt, readAt time.Duration
	fixedHeap       uint64
}

// NewRecorder returns a Recorder with no workloads.
func NewRecorder(cgroups *registry.Registry, store Store) *Recorder {
	return &Recorder{
		cgroups: cgroups, store: store, meters: map[*registry.Cgroup]*meter{}, ended: entries{}, described: map[ID]uint64{},
		wall: time.Now, epoch: time.Now().Round(0).Add(-cgroups.Now()), step: periodIndex(time.Now(), Step),
	}
}

// now reads the wall clock. If that has been stepped, it first stores what was
// measured so far under the old time, so that no point spans the step.
func (r *Recorder) now() time.Time {
	now, running := r.wall().Round(0), r.cgroups.Now()
	expected := r.epoch.Add(running)
	r.epoch = now.Add(-running)
	if now.Sub(expected).Abs() > leastClockStep {
		r.flush(expected, false, namesTime)
	}
	return now
}

func periodIndex(now time.Time, unit time.Duration) int64 { return now.Unix() / int64(unit.Seconds()) }

// Add starts to record a cgroup, if it is a workload. It is fresh if it was just made.
func (r *Recorder) Add(c *registry.Cgroup, fresh bool) {
	if c.IsWorkload() && c.ID != cgroupfs.RootID {
		r.meters[c] = &meter{Meter: NewMeter(fresh), addedAt: r.cgroups.Now()}
	}
}

// Observe takes a memory.stat, and the memory.peak that was read just before it.
func (r *Recorder) Observe(c *registry.Cgroup, stat mem.Stat, watermark uint64) {
	if m := r.meters[c]; m != nil && stat.AnonBytes != nil {
		m.readAt = r.cgroups.Now()
		m.Observe(m.readAt, readingOf(stat, watermark))
		r.hasNews = r.hasNews || m.HasNews()
	}
}

// NoteFixedHeap takes a workload's Description.FixedHeapBytes.
func (r *Recorder) NoteFixedHeap(c *registry.Cgroup, bytes uint64) {
	if m := r.meters[c]; m != nil {
		m.fixedHeap = bytes
	}
}

// Remove ends a cgroup's last point.
func (r *Recorder) Remove(c *registry.Cgroup) {
	if r.meters[c] == nil {
		return
	}
	now := r.now()
	m, room := r.meters[c], maxEnded
	delete(r.meters, c)
	if r.cgroups.Now()-m.addedAt < briefTime {
		room = maxBrief
	}
	if p, ok := m.Take(r.cgroups.Now(), now); ok {
		p.Flags |= Ended
		r.keep(new(r.describe(c, m)), p, room)
	}
}

// Note takes an event. A kill shows a need that no sample did, also after its cgroup has gone.
// For an event about a whole pod, members are its containers, since only those have a history.
func (r *Recorder) Note(e *event.Event, members ...*registry.Cgroup) {
	if e.Workload == nil || e.Workload.Cgroup == "/" || !e.IsKill() || e.Eviction != nil && len(members) == 0 {
		return
	}
	r.now() // The kill must not be merged with a point from before a step.
	r.hasNews = true
	if len(members) > 0 {
		for _, c := range members {
			r.keep(new(r.describe(c, cmp.Or(r.meters[c], &meter{}))), Point{Start: e.Time.Unix(), Flags: Killed}, maxEnded)
		}
		return
	}
	p, d := Point{Start: e.Time.Unix(), Flags: Killed}, &Description{Workload: *e.Workload}
	if m := e.Memory; m != nil {
		d.LimitBytes, d.RequestBytes = m.LimitBytes, m.RequestBytes
		p.Peak = PagesOf(mem.OrZero(m.AnonBytes) + mem.OrZero(m.ShmemBytes) + mem.OrZero(m.SwapBytes))
	}
	if e.OOMError != nil {
		if p.Flags |= RanOut; !e.OOMError.Ended {
			p.Flags = RanOut
		}
	}
	if e.Limitation != nil && e.Limitation.Reason == event.ReasonLimitExceeded && d.LimitBytes != nil {
		p.Flags, p.Peak = p.Flags|KilledAtLimit, max(p.Peak, PagesOf(*d.LimitBytes))
	}
	r.keep(d, p, maxEnded)
}

func (r *Recorder) keep(d *Description, p Point, room int) {
	// Nobody sizes pause containers, and they would double the history of a Kubernetes node.
	if workload.IsSandbox(&d.Workload) {
		return
	}
	id := IDOf(&d.Workload)
	kept, known := r.ended[id]
	// A series that is stored already costs only its point.
	if _, stored := r.described[id]; !known && len(r.ended) >= room && (!stored || len(r.ended) >= maxEnded) {
		r.drops++
		return
	}
	r.ended[id] = entry{point: kept.point.Merge(p), description: d}
}

// Drops counts the points that were left out in a time of churn.
func (r *Recorder) Drops() uint64 {
	return r.drops
}

// Tick does the work of one second.
func (r *Recorder) Tick() {
	r.readNextSettled()
	now := r.now()
	switch step := periodIndex(now, Step); {
	case step != r.step:
		r.step, r.earlySize = step, 0
		r.flush(now, false, namesTime)
	case r.hasNews && r.earlySize < earlyBytes && r.cgroups.Now()-r.earlyAt >= earlyTime:
		r.earlyAt = r.cgroups.Now()
		r.earlySize += r.flush(now, true, namesTime)
	}
}

func (r *Recorder) readNextSettled() {
	live, now := r.cgroups.Live(), r.cgroups.Now()
	for range min(turnsPerTick, len(live)) {
		r.turn = (r.turn + 1) % len(live)
		m := r.meters[live[r.turn]]
		if m != nil && (now-m.readAt >= quietTime || now-m.readAt >= cachedTime && m.Reclaimable() >= leastCache) {
			m.readAt = now // A read that fails waits as long.
			r.cgroups.ReadStat(live[r.turn])
			return
		}
	}
}
