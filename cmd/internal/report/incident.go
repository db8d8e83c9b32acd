package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// killsOfALeak is how many kills running, each after steady growth, are taken for a leak.
// A heap that grew until one kill may only need more.
const killsOfALeak = 3

// remedy is the kind of advice that a diagnosis gives.
type remedy uint8

const (
	// firstStep means that more memory may help, and that nothing says how much.
	firstStep remedy = iota
	// resize means that the diagnosis has the number.
	resize
	// growth means that a heap grew until the end, so that it leaks or only needs more.
	growth
	// otherFix means that the advice is not a size.
	otherFix
)

// incident is an event that bears on a workload's own limit or request.
type incident struct {
	time   time.Time
	seq    uint64
	remedy remedy
}

func (a incident) compare(b incident) int {
	return cmp.Or(a.time.Compare(b.time), cmp.Compare(a.seq, b.seq), cmp.Compare(a.remedy, b.remedy))
}

// incidents is what a row keeps of them. It does not grow with their number, or depend on their order.
type incidents struct {
	// These are of the latest. Its limit is 0 if it was not at the workload's own.
	latest               incident
	limit, request, rate uint64
	fix                  string
	changes              []event.Change
	ranOut               bool

	// kills holds the last few, the latest first.
	kills []incident
	// These are the lowest and the highest limit at which it was killed after growth.
	lowest, highest uint64
}

// addIncident takes an oom_error, an event that was at the workload's own limit, or one whose diagnosis raises the workload's request.
func (b *Builder) addIncident(g *group, e *event.Event, d *event.Diagnosis, blamesAnother bool) {
	d = cmp.Or(d, &event.Diagnosis{Cause: event.CauseUnknown})
	limit, next := exceededLimit(e), incident{e.Time, e.Seq, remedyOf(d, blamesAnother)}
	raisesRequest := !blamesAnother && d.Size(event.SettingRequest) > 0 && e.Workload != nil && e.Workload.Cgroup != "/"
	if e.OOMError != nil && next.remedy != resize {
		next.remedy = otherFix
	}
	if limit == 0 && !raisesRequest && e.OOMError == nil {
		return
	}
	if g.incidents == nil {
		g.incidents = &incidents{latest: next}
		b.held += incidentsBytes
	}
	in := g.incidents
	if limit > 0 && e.IsKill() {
		in.addKill(next, limit)
	}
	if next.compare(in.latest) >= 0 {
		in.latest, in.limit, in.request, in.rate = next, limit, mem.OrZero(mem.OrZero(e.Memory).RequestBytes), hourlyRise(e.History)
		in.ranOut = e.OOMError != nil
		b.keep(&in.fix, d.Fix)
		b.keepChanges(&in.changes, d.Changes)
	}
}

func remedyOf(d *event.Diagnosis, blamesAnother bool) remedy {
	switch {
	case blamesAnother:
		// The changes are the culprit's.
		return otherFix
	case d.Size(event.SettingLimit) > 0 || d.Size(event.SettingRequest) > 0:
		return resize
	case len(d.Changes) > 0:
		return otherFix
	case d.Cause == event.CauseHeap && d.Trend == event.TrendSteadyGrowth:
		return growth
	case d.Cause == event.CauseHeap || d.Cause == event.CauseLimitLowered || d.Cause == event.CauseUnknown:
		return firstStep
	}
	return otherFix
}

func (in *incidents) addKill(kill incident, limit uint64) {
	in.kills = append(in.kills, kill)
	slices.SortFunc(in.kills, func(a, b incident) int { return b.compare(a) })
	in.kills = in.kills[:min(len(in.kills), killsOfALeak)]
	if kill.remedy == growth {
		in.lowest, in.highest = min(cmp.Or(in.lowest, limit), limit), max(in.highest, limit)
	}
}

// leaks says that the growth ended in a kill time after time, or under another limit too.
func (in *incidents) leaks() bool {
	return in.lowest != in.highest ||
		len(in.kills) == killsOfALeak && !slices.ContainsFunc(in.kills, func(kill incident) bool { return kill.remedy != growth })
}

// stands says that the setting which the latest incident was about has not been raised since.
// Of an oom_error that cannot be seen, so it stands for as long as the history goes by one.
func (in *incidents) stands(limit, request uint64, ranOut bool) bool {
	switch {
	case in == nil:
		return false
	case in.ranOut:
		return ranOut
	case in.limit == 0:
		return request <= in.request
	}
	return limit != 0 && limit <= in.limit
}

// hourlyRise is the pace from the lowest sample to the highest after it, or 0. The last may be from after the kill.
func hourlyRise(samples []event.Sample) uint64 {
	if len(samples) == 0 {
		return 0
	}
	top := slices.MaxFunc(samples, func(a, b event.Sample) int { return cmp.Compare(a.Need(), b.Need()) })
	low := samples[0]
	for _, s := range samples {
		if s.Time.Before(top.Time) && s.Need() <= low.Need() {
			low = s
		}
	}
	took := top.Time.Sub(low.Time)
	if took < time.Second {
		return 0
	}
	return uint64(float64(top.Need()-low.Need()) / took.Hours())
}
