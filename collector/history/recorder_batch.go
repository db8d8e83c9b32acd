//go:build linux

package history

import (
	"hash/maphash"
	"maps"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
	"github.com/oomwhy/oomwhy/collector/workload"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// entries are one point for each series. Cgroups with the same labels share it.
type entries map[ID]entry

type entry struct {
	point Point
	// live is the newest cgroup of the series. Without one, there is a description.
	live        *registry.Cgroup
	description *Description
}

// Flush stores every workload's point up to now.
func (r *Recorder) Flush() {
	r.flush(r.now(), false, 0)
}

// flush leaves the cgroups that are younger than leastAge for later, and returns the size of the batch.
func (r *Recorder) flush(now time.Time, onlyNews bool, leastAge time.Duration) int {
	taken := entries{}
	if !onlyNews {
		taken = make(entries, len(r.meters)+len(r.ended))
	}
	for id, e := range r.ended {
		if !onlyNews || e.point.Flags&(Killed|RanOut) != 0 {
			taken[id] = e
			delete(r.ended, id)
		}
	}
	r.hasNews = false
	for c, m := range r.meters {
		switch {
		case r.cgroups.Now()-m.addedAt < leastAge:
			r.hasNews = true
		case !onlyNews || m.HasNews():
			r.take(taken, c, &m.Meter, now)
		}
	}
	if period := periodIndex(now, describeTime); r.store.WantsDescriptions() || period != r.period {
		r.period = period
		clear(r.described)
	}
	batch := r.encode(taken, r.described, now)
	size := batch.Size()
	r.store.Append(batch)
	return size
}

// Unstored returns what Flush would store, with every description. It changes nothing.
func (r *Recorder) Unstored() *Batch {
	now := r.wall()
	taken := maps.Clone(r.ended)
	for c, m := range r.meters {
		r.take(taken, c, new(m.Meter), now)
	}
	return r.encode(taken, map[ID]uint64{}, now)
}

func (r *Recorder) take(taken entries, c *registry.Cgroup, m *Meter, now time.Time) {
	p, ok := m.Take(r.cgroups.Now(), now)
	details := r.cgroups.Describe(c)
	if !ok || workload.IsSandbox(&details.Workload) {
		return
	}
	id := IDOf(&details.Workload)
	e := taken[id]
	e.point = e.point.Merge(p)
	if e.live == nil || e.live.ID < c.ID {
		e.live = c
	}
	taken[id] = e
}

// encode leaves out the descriptions that described has, and adds the others to it.
func (r *Recorder) encode(taken entries, described map[ID]uint64, now time.Time) *Batch {
	batch := NewBatch(now)
	var live Description
	for id, e := range taken {
		if e.live != nil {
			live = r.describe(e.live, r.meters[e.live])
			e.description = &live
		}
		if hash := hashOf(e.description); described[id] != hash {
			described[id] = hash
			batch.Describe(id, e.description)
		}
		batch.Add(id, e.point)
	}
	return batch
}

func (r *Recorder) describe(c *registry.Cgroup, m *meter) Description {
	details := r.cgroups.Describe(c)
	d := Description{
		Workload: details.Workload, LimitBytes: c.Limit, RequestBytes: r.cgroups.RequestOf(details, c.Request, c.Limit, nil).RequestBytes,
		CeilingBytes: r.cgroups.NodeBytes(), BriefPeakBytes: m.BriefPeak(), FixedHeapBytes: m.fixedHeap,
	}
	for above := c; above != nil; above = above.Parent {
		if above.Limit != nil {
			d.CeilingBytes = min(d.CeilingBytes, *above.Limit)
		}
	}
	return d
}

var seed = maphash.MakeSeed()

func hashOf(d *Description) uint64 {
	type values struct {
		workload event.Workload
		sizes    [5]uint64
	}
	return maphash.Comparable(seed, values{d.Workload, [...]uint64{mem.OrZero(d.LimitBytes), mem.OrZero(d.RequestBytes), d.CeilingBytes, d.BriefPeakBytes, d.FixedHeapBytes}})
}
