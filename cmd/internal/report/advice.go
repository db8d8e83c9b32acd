package report

import (
	"cmp"
	"path"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/history"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// These are oomwhy's settings in deploy/. Its history may never show the moment in which it names a profile's functions.
const ownLimit, ownRequest = 256 << 20, 48 << 20

// unexplained stands for the fix of a kill that only the history shows, since any size could contradict its diagnosis.
const unexplained = "It was killed at its limit, but that event is not in this report. A longer --since or explain gives the advice."

const unexplainedError = "A program in it ran out of memory at a limit of its own, so what it uses is no guide. oomwhy explain with its name gives the advice."

// advise fills in the row's verdict and sizes, from its history and then from its latest incident.
func (g *group) advise() {
	e := &g.evidence
	e.Limit, e.Request = mem.OrZero(g.LimitBytes), mem.OrZero(g.RequestBytes)
	if g.Workload.Unit == "oomwhy.service" || g.Workload.Name == "oomwhy" {
		e.LeastLimit, e.LeastRequest = max(e.Limit, ownLimit), max(e.Request, ownRequest)
	}
	a := history.Advise(*e)
	if !runsAProgram(&g.Workload) && !grows(a.Verdict) {
		a = unsized(a, history.Unknown)
	}
	switch {
	case g.incidents.stands(e.Limit, e.Request, a.RanOut):
		a = g.follow(a)
	case a.RanOut:
		g.Fix = unexplainedError
	case e.Limit != 0 && a.Above >= e.Limit:
		a, g.Fix = unsized(a, history.NeedsFix), unexplained
	case g.incidents != nil && g.incidents.latest.remedy != firstStep && a.Above > 0 && a.Verdict == history.Fits:
		// The limit was raised, and a first step on top of that was never the advice.
		a.Limit = max(e.Limit, e.LeastLimit)
		a.Request = min(a.Request, a.Limit)
	}
	g.advice, g.Verdict, g.WatchedSeconds, g.Provisional = a, a.Verdict, int64(a.Watched.Seconds()), a.Provisional
	g.PeakBytes, g.CacheBytes, g.NeedAboveBytes = a.Peak, a.Cache, a.Above
	g.SuggestedRequestBytes, g.SuggestedLimitBytes = a.Request, a.Limit
	if a.Verdict == history.Leaking {
		g.LeakBytesPerHour = a.Growth.BytesPerHour
	} else {
		g.GrowthBytesPerHour = a.Growth.BytesPerHour
	}
	// Only the history knows the present level, from which the time is counted.
	if !a.Growth.At.IsZero() && g.Replicas > 0 {
		g.FullBytes = cmp.Or(g.ceiling, e.Limit)
		g.FullAt = a.Growth.FullAt(g.FullBytes).UTC().Truncate(time.Second)
	}
}

// follow makes the history's advice agree with the diagnosis of the latest incident, which explain shows.
func (g *group) follow(a history.Advice) history.Advice {
	in := g.incidents
	if a.Verdict == history.Leaking && in.latest.remedy == resize {
		// A slow leak looks flat in the short time that an event covers.
		return a
	}
	g.Fix, g.Changes = in.fix, in.changes
	switch in.latest.remedy {
	case otherFix:
		return unsized(a, history.NeedsFix)
	case resize:
		return g.resized(a)
	case growth:
		verdict, rise := history.Growing, cmp.Or(a.Growth, history.Growth{BytesPerHour: in.rate})
		if a.Verdict == history.Leaking || in.leaks() {
			verdict = history.Leaking
		}
		a = unsized(a, verdict)
		a.Growth, a.Provisional = rise, a.Provisional || verdict == history.Growing
	case firstStep:
	}
	return a
}

// resized takes the diagnosis's own numbers.
func (g *group) resized(was history.Advice) history.Advice {
	d, e := event.Diagnosis{Changes: g.Changes}, &g.evidence
	a := unsized(was, history.RequestTooSmall)
	a.Request = d.Size(event.SettingRequest)
	if limit := d.Size(event.SettingLimit); limit > 0 {
		a.Verdict, a.Limit, a.Above = history.TooSmall, max(limit, e.LeastLimit), g.incidents.limit
		if e.Request == e.Limit {
			// A Guaranteed pod stays one.
			was.Request = a.Limit
		}
		a.Request = cmp.Or(a.Request, min(was.Request, a.Limit))
	}
	if a.Request > 0 {
		a.Request = max(a.Request, e.LeastRequest)
	}
	return a
}

// unsized keeps what was measured, and drops what was concluded from it.
func unsized(a history.Advice, verdict history.Verdict) history.Advice {
	return history.Advice{Verdict: verdict, Watched: a.Watched, Provisional: a.Watched < 24*time.Hour, Peak: a.Peak, Cache: a.Cache}
}

func grows(verdict history.Verdict) bool {
	return verdict == history.Leaking || verdict == history.Growing
}

// runsAProgram is false for the systemd units that have a cgroup only for a helper, such as mount(8).
func runsAProgram(w *event.Workload) bool {
	return w.ContainerID != "" || !slices.Contains([]string{".mount", ".swap", ".socket"}, path.Ext(w.Unit))
}
