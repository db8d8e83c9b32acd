package growth

import (
	"cmp"
	"slices"
	"time"
)

const (
	// A climb is marked each time that it has risen by one part in markPart. The marks kept cover about its upper half.
	markPart, marksKept = 25, 16
	markTime            = 100 * time.Millisecond
)

// Point is a need at a time.
type Point struct {
	At   time.Duration
	Need uint64
}

// climb keeps the shape of the latest rise, which the floors lose once a stall has lasted as long. Its marks are oldest first.
type climb [marksKept]struct {
	at   uint32
	size float32
}

func (c *climb) add(at time.Duration, size uint64) {
	last := &c[marksKept-1]
	if float32(size) < last.size/2 {
		*c = climb{}
	}
	if float32(size) > last.size+last.size/markPart {
		copy(c[:], c[1:])
		last.at, last.size = uint32(at/markTime), float32(size)
	}
}

// Before returns the need before a time, oldest first: the marks of the latest climb, and
// around them the lowest value of intervals that are longer the older they are, each at its start.
func (s *Series) Before(end time.Duration) (points []Point) {
	for _, mark := range s.climb {
		if at := time.Duration(mark.at) * markTime; mark.size > 0 && at < end {
			points = append(points, Point{at, uint64(mark.size)})
		}
	}
	points = append(points, s.floorsBefore(end)...)
	slices.SortStableFunc(points, func(a, b Point) int { return cmp.Compare(a.At, b.At) })
	// The two ends of a level say how long it was kept.
	for i := len(points) - 2; i > 0; i-- {
		if points[i].Need == points[i-1].Need && points[i].Need == points[i+1].Need {
			points = slices.Delete(points, i, i+1)
		}
	}
	return points
}

func (s *Series) floorsBefore(end time.Duration) (points []Point) {
	for scale, floors := range s.floors {
		interval := intervalOf(scale)
		for i := steps; i >= 0; i-- {
			// A coarser scale would only put the first sample further back than it was.
			if !s.started || floors[i] == unknown {
				return points
			}
			if start := (s.at/interval - time.Duration(steps-i)) * interval; start < end {
				points, end = append(points, Point{start, uint64(floors[i])}), start
			}
		}
	}
	return points
}
