// Package history stores 14 days of each workload's need: the memory that reclaim
// cannot drop, with its swap.
//
// A Meter turns one cgroup's readings into points, a Batch encodes them, and a
// Writer appends batches to a Dir without making its caller wait. Read turns
// what was stored back into series. docs/history.md has the format.
package history

import (
	"hash/fnv"
	"math"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
)

const (
	// Step is the longest time that a new point covers.
	Step = 5 * time.Minute
	// Kept is how long points are kept.
	Kept = 14 * day

	day      = 24 * time.Hour
	pageSize = 4096
)

// Pages is a size in units of 4 KiB, whatever the machine's page size. A report holds a million of them.
type Pages uint32

// PagesOf rounds up, and stops at 16 TiB.
func PagesOf(bytes uint64) Pages {
	return Pages((min(bytes, math.MaxUint32*pageSize) + pageSize - 1) / pageSize)
}

// Bytes returns the size in bytes.
func (p Pages) Bytes() uint64 { return uint64(p) * pageSize }

// Flags say what happened during a point.
type Flags uint8

const (
	// Started means that the workload's cgroup was made.
	Started Flags = 1 << iota
	// Killed means that it had a kill, for any reason.
	Killed
	// KilledAtLimit means that its own limit was the reason, so it needed more than Peak.
	KilledAtLimit
	// Refaulted means that it read much of what had been reclaimed back in.
	Refaulted
	// Ended means that its cgroup was removed at the end of the point.
	Ended
	// RanOut means that a program in it ran out at a limit of its own, so what it held is less than it needed.
	RanOut
)

// Point is a workload's need over a stretch of time.
type Point struct {
	// Start is in seconds since 1970.
	Start int64
	// Seconds is the length of the stretch, and Watched how much of it the workload was seen to run. A kill alone has neither.
	Seconds, Watched uint16
	Low, Mean, Peak  Pages
	// Cache is the most page cache that was in repeated use. It is not a part of the need.
	Cache Pages
	Flags Flags
}

// End is in seconds since 1970.
func (p Point) End() int64 { return p.Start + int64(p.Seconds) }

// Merge returns one point that stands for both. The zero Point stands for nothing.
func (p Point) Merge(other Point) Point {
	if p == (Point{}) {
		return other
	}
	merged := Point{Start: min(p.Start, other.Start), Peak: max(p.Peak, other.Peak), Cache: max(p.Cache, other.Cache), Flags: p.Flags | other.Flags}
	merged.Seconds = uint16(min(max(p.End(), other.End())-merged.Start, math.MaxUint16))
	watched := uint64(p.Watched) + uint64(other.Watched)
	merged.Watched = uint16(min(watched, uint64(merged.Seconds)))
	// Of a cgroup that ended and one that ran on, the second counts.
	for _, part := range []Point{p, other} {
		if part.Flags&Ended == 0 && part.Watched > 0 && part.End() == merged.End() {
			merged.Flags &^= Ended
		}
	}
	switch {
	case other.Watched == 0:
		merged.Low, merged.Mean = p.Low, p.Mean
	case p.Watched == 0:
		merged.Low, merged.Mean = other.Low, other.Mean
	default:
		merged.Low = min(p.Low, other.Low)
		merged.Mean = Pages((uint64(p.Mean)*uint64(p.Watched) + uint64(other.Mean)*uint64(other.Watched)) / watched)
	}
	return merged
}

// ID names a series. A restarted workload has the same one as before, and each replica has its own.
type ID uint64

// IDOf hashes a workload's labels to 48 bits.
func IDOf(w *event.Workload) ID {
	labels, hash := w.Labels(), fnv.New64a()
	for _, label := range []string{labels.Workload, labels.Namespace, labels.Pod, labels.Container} {
		hash.Write(append([]byte(label), 0))
	}
	sum := hash.Sum64()
	return ID((sum ^ sum>>48) & (1<<48 - 1))
}

// Description is a workload's names and settings at one time.
type Description struct {
	Workload     event.Workload `json:"workload"`
	LimitBytes   *uint64        `json:"limit_bytes,omitempty"`
	RequestBytes *uint64        `json:"request_bytes,omitempty"`
	// CeilingBytes is the lowest limit on the workload or above it, or else the node's RAM.
	CeilingBytes uint64 `json:"ceiling_bytes,omitempty"`
	// BriefPeakBytes is Meter.BriefPeak.
	BriefPeakBytes uint64 `json:"brief_peak_bytes,omitempty"`
	// FixedHeapBytes is the largest heaps of its JVMs together, where an option sets them whatever the limit is.
	FixedHeapBytes uint64 `json:"fixed_heap_bytes,omitempty"`
}

// Series is all that is stored of one workload.
type Series struct {
	// Description is the latest one.
	Description
	// Points are in order of their starts. They overlap where cgroups with the same labels ran side by side.
	Points []Point
}
