package report

import (
	"cmp"
	"slices"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/history"
)

// urgency lists the verdicts, worst first.
var urgency = []history.Verdict{
	history.Leaking, history.NeedsFix, history.TooSmall, history.Growing,
	history.RequestTooSmall, history.Wasteful, history.Unset, history.Fits, history.Unknown,
}

func worseRow(a, b *Row) int {
	spare := func(r *Row) uint64 { return max(r.advice.SpareRequest, r.advice.SpareLimit) * uint64(r.Replicas) }
	return cmp.Or(
		cmp.Compare(b.Kills+b.Evictions+b.OOMErrors, a.Kills+a.Evictions+a.OOMErrors), cmp.Compare(b.Episodes, a.Episodes),
		cmp.Compare(slices.Index(urgency, a.Verdict), slices.Index(urgency, b.Verdict)),
		cmp.Compare(spare(b), spare(a)), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Workload.Cgroup, b.Workload.Cgroup),
	)
}

func worseCause(a, b *Cause) int {
	survived := func(c *Cause) int {
		if !c.Kind.Has(event.Fatal) {
			return 1
		}
		return 0
	}
	return cmp.Or(
		cmp.Compare(survived(a), survived(b)), cmp.Compare(b.Count, a.Count),
		b.LastTime.Compare(a.LastTime), cmp.Compare(b.LastSeq, a.LastSeq), cmp.Compare(a.LastNode, b.LastNode),
	)
}
