package history

import (
	"slices"
	"time"
)

// StartOfRise returns when the rise that ends the points began: at the last start,
// or where the need was last at its lowest. It is zero if there was no such rise.
func StartOfRise(points []Point) time.Time {
	runs := runsOf(points)
	if len(runs) == 0 {
		return time.Time{}
	}
	r := runs[len(runs)-1]
	top := r.points[len(r.points)-1].Peak
	// The search goes back until the need was half-way up again, which was an earlier rise.
	lowest := len(r.points) - 1
	for i, p := range slices.Backward(r.points) {
		low := r.points[lowest].Low
		if p.Low > low+(top-min(top, low))/2+top/20 {
			break
		}
		if p.Low < low {
			lowest = i
		}
	}
	low := r.points[lowest].Low
	if top < low+low/10 {
		return time.Time{}
	}
	// A long flat stretch at the bottom is no part of the rise.
	for i := lowest; i < len(r.points); i++ {
		if r.points[i].Low <= low+(top-low)/50 {
			lowest = i
		}
	}
	return time.Unix(r.points[lowest].Start, 0)
}
