package growth

import (
	"testing"
	"time"
)

func TestAClimbKeepsItsShapeThroughALongStall(t *testing.T) {
	var s Series
	const start = 1000 * time.Second
	need := func(at time.Duration) uint64 { return uint64(min(max(at-start, 0)/time.Second, 40)+1) << 20 }
	for at := start; at < start+6*time.Minute; at += time.Second {
		s.Add(at, need(at))
	}
	points, during := s.Before(start+5*time.Minute), 0
	for i, p := range points {
		if p.Need != need(p.At) || i > 0 && p.At < points[i-1].At {
			t.Errorf("point %d of %v is wrong", i, points)
		}
		if p.At > start && p.At < start+40*time.Second {
			during++
		}
	}
	if during < 10 || len(points) > 24 {
		t.Errorf("%d of %d points are of the climb", during, len(points))
	}
}
