package top

import (
	"cmp"
	"slices"
	"time"
)

// Order is a way to sort the table.
type Order string

// The orders. Each but ByName puts the most first.
const (
	ByRisk     Order = "risk"
	ByMemory   Order = "memory"
	ByGrowth   Order = "growth"
	ByPressure Order = "pressure"
	ByKills    Order = "kills"
	ByName     Order = "name"
)

// Orders lists every Order.
func Orders() []Order { return []Order{ByRisk, ByMemory, ByGrowth, ByPressure, ByKills, ByName} }

func (o Order) next() Order {
	all := Orders()
	return all[(slices.Index(all, o)+1)%len(all)]
}

func (o Order) sort(rows []*row, now time.Time) {
	slices.SortFunc(rows, func(a, b *row) int {
		if o != ByName {
			if c := cmp.Or(cmp.Compare(o.weight(b, now), o.weight(a, now)), cmp.Compare(b.workingSet(), a.workingSet())); c != 0 {
				return c
			}
		}
		return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.Workload.Cgroup, b.Workload.Cgroup))
	})
}

func (o Order) weight(r *row, now time.Time) float64 {
	switch o {
	case ByRisk:
		return r.risk(now)
	case ByGrowth:
		return r.growth()
	case ByPressure:
		_, rank := r.pressure()
		return float64(rank)
	case ByKills:
		return float64(r.OOMEvents + r.OOMErrors)
	}
	return 0 // The working set breaks every tie.
}
