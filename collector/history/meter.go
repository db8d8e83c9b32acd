package history

import (
	"math"
	"time"
)

// Reading is one look at a cgroup, in bytes.
type Reading struct {
	// Need includes Swap.
	Need, Swap uint64
	// Reclaimable is the rest of the usage, and Reused the page cache in it that is mapped or was touched again.
	Reclaimable, Reused uint64
	// Watermark is the highest usage that the kernel has seen, read before the others. It is 0 if unknown.
	Watermark uint64
	// Refaults counts pages since the cgroup was made.
	Refaults uint64
}

const (
	// A point is Refaulted once it has read back this many pages, and a quarter of its cache.
	leastRefaults = 4096
	// leastRise keeps small workloads from making news of every page.
	leastRise Pages = 4 << 20 / pageSize
)

// Meter turns the readings of one cgroup into points. Each reading holds until
// the next, so a cgroup that does not change needs none. Its times are on any
// clock that does not step.
type Meter struct {
	// The point in the making began at from, and area covers it up to at, in page-seconds.
	from, at time.Duration
	area     float64
	point    Point

	need, reclaimable, reused, watermark Pages
	// taken is the highest peak that Take has returned.
	taken, brief        Pages
	refaults, refaulted uint64
	hasReading, isTaken bool
}

// NewMeter returns the meter of a cgroup that was just made, or else of one that was found running.
func NewMeter(justMade bool) Meter {
	if justMade {
		return Meter{point: Point{Flags: Started}}
	}
	return Meter{}
}

// Observe takes a reading.
func (m *Meter) Observe(at time.Duration, r Reading) {
	need, reclaimable, reused, watermark := PagesOf(r.Need), PagesOf(r.Reclaimable), PagesOf(r.Reused), PagesOf(r.Watermark)
	if !m.hasReading {
		m.from, m.at, m.point.Low, m.refaults, m.hasReading = at, at, need, r.Refaults, true
		if m.point.Flags&Started == 0 {
			// Nobody knows how much of an earlier watermark was cache.
			m.watermark = watermark
		}
	}
	m.advance(at)
	p := &m.point
	if watermark > m.watermark {
		// The watermark includes cache. The larger of the two readings is taken off, so that a file that was read is no peak.
		between := watermark - min(watermark, max(reclaimable, m.reclaimable)) + PagesOf(r.Swap)
		if sampled := max(need, m.need); between > sampled+sampled/10+leastRise {
			m.brief = max(m.brief, between)
		}
		p.Peak, m.watermark = max(p.Peak, between), watermark
	}
	m.refaulted += r.Refaults - min(r.Refaults, m.refaults)
	if m.refaulted >= max(leastRefaults, uint64(reclaimable/4)) {
		// Pages that are reclaimed before their second use never look reused.
		p.Flags, p.Cache = p.Flags|Refaulted, max(p.Cache, reclaimable)
	}
	p.Low, p.Peak, p.Cache = min(p.Low, need), max(p.Peak, need), max(p.Cache, reused)
	m.need, m.reclaimable, m.reused, m.refaults = need, reclaimable, reused, r.Refaults
}

func (m *Meter) advance(to time.Duration) {
	m.area += float64(m.need) * (to - m.at).Seconds()
	m.at = to
}

// Take returns the point up to at, which is now on the wall clock, and begins the next. There is none before the first reading.
func (m *Meter) Take(at time.Duration, now time.Time) (Point, bool) {
	if !m.hasReading {
		return Point{}, false
	}
	m.advance(at)
	p, length := m.point, at-m.from
	p.Start, p.Mean = now.Add(-length).Unix(), m.need
	p.Seconds = uint16(min(now.Unix()-p.Start, math.MaxUint16))
	p.Watched = p.Seconds
	if length > 0 {
		p.Mean = min(max(Pages(math.Round(m.area/length.Seconds())), p.Low), p.Peak)
	}
	m.taken, m.isTaken = max(m.taken, p.Peak), true
	m.from, m.area, m.refaulted, m.point = at, 0, 0, Point{Low: m.need, Peak: m.need, Cache: m.reused}
	return p, true
}

// HasNews says whether the point in the making should be stored early, so that
// a crash does not lose it: it is the first, or its peak is a tenth above all before.
func (m *Meter) HasNews() bool {
	return m.hasReading && (!m.isTaken || m.point.Peak > m.taken+max(m.taken/10, leastRise))
}

// BriefPeak is the highest need that only the watermark showed, or 0. The kernel
// shows no later peak below that one, so it counts for as long as the cgroup lives.
func (m *Meter) BriefPeak() uint64 { return m.brief.Bytes() }

// Reclaimable is that of the last reading.
func (m *Meter) Reclaimable() uint64 { return m.reclaimable.Bytes() }
