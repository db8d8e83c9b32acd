package report

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/oomwhy/oomwhy/collector/diagnose"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/history"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// Builder takes a period's events in any order, and holds none of them.
type Builder struct {
	// Since and Until are the period. Where one is zero, the events' own first or last time stands for it.
	Since, Until time.Time
	// OnlyEvents leaves out the workloads that had no event.
	OnlyEvents bool
	// Cluster says that the reader is on none of the nodes, so that a seq needs its node's name.
	Cluster bool
	// MaxBytes bounds the memory of the rows that events make. Zero stands for 64 MiB.
	MaxBytes int

	// held is an estimate of that memory.
	held   int
	groups map[key]*group
	// These are not in each group, since the smallest map takes room for eight entries.
	causes      map[groupCause]*Cause
	nodes       map[groupNode]bool
	first, last time.Time
	gaps        int
	hasHistory  bool
	// undated says that some event has no time, so that the others do not give the period.
	undated bool
}

// group is a row in the making.
type group struct {
	Row
	// describedAt is the time of the row's workload and settings.
	describedAt time.Time
	ceiling     uint64
	evidence    history.SizingEvidence
	// incidents is nil until there is one.
	incidents *incidents
	inPeriod  bool
	// lastSeen holds the end of each replica that was not seen to be removed.
	lastSeen []int64
}

type groupCause struct {
	group *group
	// what has none of the fields that count.
	what Cause
}

type groupNode struct {
	group *group
	node  string
}

func (b *Builder) group(k key) *group {
	if b.groups == nil {
		b.groups, b.causes, b.nodes = map[key]*group{}, map[groupCause]*Cause{}, map[groupNode]bool{}
	}
	if b.groups[k] == nil {
		b.groups[key{strings.Clone(k.ownerKind), strings.Clone(k.name)}] = &group{}
	}
	return b.groups[k]
}

// Add counts an event. It fails once the rows take more than MaxBytes, since
// a report that left some out could miss the worst workload.
func (b *Builder) Add(e *event.Event) error {
	if e.Kind == event.KindGap {
		b.gaps++
		return nil
	}
	if !e.Kind.Has(event.Reported) || e.Pressure != nil && e.Pressure.Phase != event.PhaseStart {
		return nil
	}
	b.undated = b.undated || e.Time.IsZero()
	if b.first.IsZero() || e.Time.Before(b.first) {
		b.first = e.Time
	}
	if e.Time.After(b.last) {
		b.last = e.Time
	}
	k, name := subjectOf(e)
	g := b.group(k)
	if len(g.Causes) == 0 {
		b.held += groupBytes + len(k.ownerKind) + len(k.name)
	}
	g.inPeriod = true
	if e.Node != "" && !b.nodes[groupNode{g, e.Node}] {
		node := strings.Clone(e.Node)
		b.nodes[groupNode{g, node}], g.Nodes = true, append(g.Nodes, node)
		b.held += nodeBytes + len(node)
	}
	if !e.Time.Before(g.describedAt) {
		g.describedAt = e.Time
		b.keep(&g.Name, name)
		if e.Workload != nil {
			b.keepWorkload(&g.Workload, *e.Workload)
		}
		// The root cgroup's limit is the node's RAM, and no setting.
		if e.Memory != nil && g.Workload.Cgroup != "/" {
			g.LimitBytes, g.RequestBytes = e.Memory.LimitBytes, e.Memory.RequestBytes
		}
	}
	// An event of an older release has no diagnosis, and must not get a line of its own for that.
	d, culprit := diagnose.Of(e), ""
	if d != nil && d.Culprit != nil && d.Culprit.Cgroup != "/" && keyOf(d.Culprit) != k {
		culprit = NameOf(d.Culprit)
	}
	b.count(g, e, d, culprit)
	b.addIncident(g, e, d, culprit != "")
	if e.OOMError != nil && e.Time.After(g.evidence.RanOutAt) {
		g.evidence.RanOutAt = e.Time
	}
	if limit := exceededLimit(e); limit > 0 {
		g.evidence.Exceeded = max(g.evidence.Exceeded, limit)
		if e.Time.After(g.evidence.ExceededAt) {
			g.evidence.ExceededAt = e.Time
		}
	}
	return b.checkSize()
}

func (b *Builder) count(g *group, e *event.Event, d *event.Diagnosis, culprit string) {
	what := Cause{Kind: e.Kind}
	switch {
	case e.Kind == event.KindEviction:
		g.Evictions++
	case e.Kind == event.KindPressure:
		g.Episodes++
	case e.Kind == event.KindOOMError:
		g.OOMErrors, what.Limit = g.OOMErrors+1, event.Limit(strings.Clone(string(mem.OrZero(e.OOMError).Limit)))
	case e.IsKill():
		g.Kills++
	}
	if e.Limitation != nil {
		what.Reason = e.Limitation.Reason
	}
	if e.Pressure != nil {
		what.State = e.Pressure.State
	}
	if d != nil {
		what.Cause, what.Culprit = d.Cause, strings.Clone(culprit)
	}
	cause := b.causes[groupCause{g, what}]
	if cause == nil {
		cause = new(what)
		b.causes[groupCause{g, what}], g.Causes = cause, append(g.Causes, cause)
		b.held += causeBytes + len(what.Limit) + len(what.Reason) + len(what.State) + len(what.Cause) + len(what.Culprit)
	}
	cause.Count++
	if !e.Time.Before(cause.LastTime) {
		cause.LastTime, cause.LastSeq = e.Time, e.Seq
		b.keep(&cause.LastNode, e.Node)
	}
}

// exceededLimit returns the workload's own limit if the event shows that it was too low, else 0.
func exceededLimit(e *event.Event) uint64 {
	if e.Workload == nil || e.Workload.Cgroup == "/" || e.Memory == nil || e.Memory.LimitBytes == nil {
		return 0
	}
	killed := e.Limitation != nil && e.Limitation.Reason == event.ReasonLimitExceeded
	// Throttling is the doing of memory.high. A pod's limit is its only container's, if they are equal.
	starved := e.Pressure != nil && e.Pressure.State != event.Throttled && e.Domain != nil && e.Domain.Memory != nil &&
		mem.OrZero(e.Domain.Memory.LimitBytes) == *e.Memory.LimitBytes
	if killed || starved {
		return *e.Memory.LimitBytes
	}
	return 0
}

// AddHistory takes the stored need up to the end of the period. What came before the period counts too: a limit must fit the whole week.
func (b *Builder) AddHistory(all []*history.Series) {
	b.hasHistory = true
	for _, s := range all {
		if s.Workload.Cgroup == "/" {
			continue
		}
		g, end := b.group(keyOf(&s.Workload)), int64(0)
		var last history.Point
		for _, p := range s.Points {
			end = max(end, p.End())
			if p.End() >= last.End() && (p.Watched > 0 || p.Flags&(history.Killed|history.RanOut) == 0 || p.Flags&history.Ended != 0) {
				last = p
			}
		}
		g.evidence.Replicas = append(g.evidence.Replicas, s.Points)
		g.evidence.BriefPeak = max(g.evidence.BriefPeak, s.BriefPeakBytes)
		g.inPeriod = g.inPeriod || !b.OnlyEvents && end >= b.Since.Unix()
		if last.Start != 0 && last.Flags&history.Ended == 0 {
			g.lastSeen = append(g.lastSeen, last.End())
		}
		if at := time.Unix(end+1, 0); at.After(g.describedAt) {
			g.Name, g.Workload, g.describedAt = NameOf(&s.Workload), s.Workload, at
			g.LimitBytes, g.RequestBytes, g.ceiling = s.LimitBytes, s.RequestBytes, s.CeilingBytes
			g.evidence.FixedHeap = s.FixedHeapBytes
		}
	}
}

// Report applies the rules to all that was added.
func (b *Builder) Report() *Report {
	if b.undated {
		b.first, b.last = time.Time{}, time.Time{}
	}
	r := &Report{Since: cmp.Or(b.Since, b.first).UTC(), Until: cmp.Or(b.Until, b.last).UTC(), Gaps: b.gaps, Workloads: []*Row{}, hasHistory: b.hasHistory}
	r.cluster = b.Cluster
	// What ran when the daemon last looked is taken to run still. After a crash, its last points can be a step apart.
	var lastLook int64
	for _, g := range b.groups {
		lastLook = max(lastLook, slices.Max(append(g.lastSeen, 0)))
	}
	nodes := map[string]bool{}
	for _, g := range b.groups {
		if !g.inPeriod {
			continue
		}
		for _, end := range g.lastSeen {
			if end >= lastLook-int64(history.Step.Seconds()) && end >= b.Since.Unix() {
				g.Replicas++
			}
		}
		g.finish()
		for _, node := range g.Nodes {
			nodes[node] = true
		}
		r.Kills, r.Evictions, r.Episodes = r.Kills+g.Kills, r.Evictions+g.Evictions, r.Episodes+g.Episodes
		r.OOMErrors, r.Workloads = r.OOMErrors+g.OOMErrors, append(r.Workloads, &g.Row)
	}
	r.Nodes = slices.Sorted(maps.Keys(nodes))
	slices.SortFunc(r.Workloads, worseRow)
	r.sumFreeable()
	return r
}

func (g *group) finish() {
	slices.Sort(g.Nodes)
	slices.SortFunc(g.Causes, worseCause)
	g.advise()
}

// sumFreeable leaves out a workload inside another that is counted, whose memory it shares.
func (r *Report) sumFreeable() {
	wasteful := r.rows(func(row *Row) bool { return row.Verdict == history.Wasteful && row.Replicas > 0 })
	for _, row := range wasteful {
		if !slices.ContainsFunc(wasteful, func(outer *Row) bool {
			return outer.Workload.Cgroup != "" && strings.HasPrefix(row.Workload.Cgroup, outer.Workload.Cgroup+"/")
		}) {
			r.FreeableRequestBytes += row.advice.SpareRequest * uint64(row.Replicas)
			r.FreeableLimitBytes += row.advice.SpareLimit * uint64(row.Replicas)
		}
	}
}

func (r *Report) rows(wanted func(*Row) bool) []*Row {
	return slices.DeleteFunc(slices.Clone(r.Workloads), func(row *Row) bool { return !wanted(row) })
}
