package history

import (
	"cmp"
	"encoding/json"
	"io"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/internal/age"
)

// Query says which points to read.
type Query struct {
	// Since and Until bound the points. A zero time sets no bound.
	Since, Until time.Time
	// Only, unless it is 0, is the one series to read.
	Only ID
}

// Behind returns the query for a report on a period: the days that are kept before its end, or all of a longer one.
// Files expire by their age and not by their dates, so there may be points that a wrong clock dated far outside those days.
func Behind(since, until, now time.Time) Query {
	q := Query{Since: since, Until: age.PeriodEnd(since, until, now)}
	if oldest := cmp.Or(until, now).Add(-Kept - day); oldest.Before(since) {
		q.Since = oldest
	}
	return q
}

// Stored is what Read found.
type Stored struct {
	// Series are in order of their workloads' labels.
	Series []*Series
	// Damaged counts the lines that were passed over, and Newer those of a later format.
	Damaged, Newer int
	// Unnamed counts the series that are left out because no description of them is left.
	Unnamed int
}

// gathered is a series whose description is not decoded yet, since most are replaced by a later one.
type gathered struct {
	points      []Point
	description []byte
	describedAt int64
}

// Read decodes the lines that Dir.Export or Writer.Export wrote.
func Read(lines io.Reader, q Query) (*Stored, error) {
	r := reader{query: q, all: map[ID]*gathered{}}
	if err := eachLine(lines, func(line []byte) error { r.add(line); return nil }); err != nil {
		return nil, err
	}
	for _, g := range r.all {
		series := &Series{Points: g.points}
		switch {
		case len(g.points) == 0:
		case json.Unmarshal(g.description, &series.Description) != nil:
			r.Unnamed++
		default:
			slices.SortStableFunc(series.Points, func(a, b Point) int { return cmp.Compare(a.Start, b.Start) })
			// A batch that is written while it is exported comes twice.
			series.Points = slices.Compact(series.Points)
			r.Series = append(r.Series, series)
		}
	}
	slices.SortFunc(r.Series, func(a, b *Series) int { return cmp.Compare(a.Workload.Labels().Workload, b.Workload.Labels().Workload) })
	return &r.Stored, nil
}

type reader struct {
	Stored
	query Query
	all   map[ID]*gathered
}

func (r *reader) add(line []byte) {
	rec, ok := parseLine(line)
	switch {
	case !ok:
	case string(rec.format) != format:
		r.Newer++
	case string(rec.kind) == kindPoints:
		ok = rec.eachPoint(r.addPoint)
	case string(rec.kind) == kindWorkload:
		ok = r.describe(rec)
	}
	if !ok {
		r.Damaged++
	}
}

// series returns nil for one that the query leaves out.
func (r *reader) series(id ID) *gathered {
	if r.query.Only != 0 && id != r.query.Only {
		return nil
	}
	g := r.all[id]
	if g == nil {
		g = &gathered{}
		r.all[id] = g
	}
	return g
}

func (r *reader) late(seconds int64) bool {
	return !r.query.Until.IsZero() && seconds > r.query.Until.Unix()
}

func (r *reader) addPoint(id ID, p Point) {
	if p.End() < r.query.Since.Unix() || r.late(p.Start) {
		return
	}
	if g := r.series(id); g != nil {
		g.points = append(g.points, p)
	}
}

// describe keeps the latest description up to the end of the query, or else the first after it.
func (r *reader) describe(rec record) bool {
	id, text, ok := cutID(rec.rest)
	if !ok {
		return false
	}
	if g := r.series(id); g != nil && (g.description == nil || !r.late(rec.time) && (rec.time >= g.describedAt || r.late(g.describedAt))) {
		g.description, g.describedAt = append(g.description[:0], text...), rec.time
	}
	return true
}
