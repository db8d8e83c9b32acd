package history

import (
	"sort"
	"time"
)

// run is one replica's points from a start or a kill to the next. It is never empty.
type run struct {
	points []Point
	killed bool
}

func (r run) start() int64 { return r.points[0].Start }

func (r run) end() int64 { return r.points[len(r.points)-1].End() }

func (r run) length() time.Duration { return time.Duration(r.end()-r.start()) * time.Second }

func (r run) level() uint64 { return r.points[len(r.points)-1].Mean.Bytes() }

// split cuts a run where its last stretch of some length begins.
func (r run) split(length time.Duration) (before []Point, last run) {
	from := r.end() - int64(length.Seconds())
	i := sort.Search(len(r.points)-1, func(i int) bool { return r.points[i].Start >= from })
	return r.points[:i], run{points: r.points[i:]}
}

func runsOf(points []Point) (runs []run) {
	from := 0
	end := func(to int, killed bool) {
		if to > from {
			runs = append(runs, run{points[from:to], killed})
		}
		from = to
	}
	for i, p := range points {
		switch {
		case p.Flags&Killed != 0:
			// The point may hold both the end of one run and the start of the next.
			end(i, true)
			from++
		case p.Flags&Started != 0:
			end(i, false)
		}
	}
	end(len(points), false)
	return runs
}
