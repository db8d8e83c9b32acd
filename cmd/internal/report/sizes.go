package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/history"
	"github.com/oomwhy/oomwhy/exporter/render"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// sizedRows returns the rows whose settings should change, or all that have a size.
func (p *page) sizedRows(all bool) []*Row {
	return p.rows(func(row *Row) bool {
		switch row.Verdict {
		case history.TooSmall:
			return true
		case history.RequestTooSmall, history.Wasteful:
			return all || row.Replicas > 0 || row.Counts != Counts{}
		}
		return all && row.SuggestedLimitBytes+row.SuggestedRequestBytes > 0 ||
			row.Verdict == history.Unset && row.SuggestedLimitBytes > 0 && row.Kills+row.Evictions > 0
	})
}

var verdictWords = map[history.Verdict]string{
	history.TooSmall: "too small", history.RequestTooSmall: "low request", history.Wasteful: "wasteful", history.Unset: "not set", history.Fits: "fits",
}

func (p *page) sizeTable(all bool) render.Table {
	t := render.Table{Columns: []render.Column{
		{Title: "WORKLOAD"}, {Title: "SIZE"}, {Title: "PEAK", Right: true}, {Title: "REQUEST"}, {Title: "LIMIT"}, {Title: "WATCHED", Right: true},
	}}
	for _, row := range p.sizedRows(all) {
		peak := short(row.PeakBytes)
		if row.NeedAboveBytes > 0 {
			peak = ">" + short(max(row.NeedAboveBytes, row.PeakBytes))
		}
		t.Rows = append(t.Rows, cells(row.Name, verdictWords[row.Verdict], peak,
			change(row.RequestBytes, row.SuggestedRequestBytes), change(row.LimitBytes, row.SuggestedLimitBytes), row.watched()))
	}
	return t
}

// short writes a size as a manifest would have it. A suggestion comes out exact.
func short(bytes uint64) string {
	const mebibyte, gibibyte = 1 << 20, 1 << 30
	switch {
	case bytes == 0:
		return render.None
	case bytes%gibibyte == 0:
		return fmt.Sprintf("%dGi", bytes/gibibyte)
	}
	return fmt.Sprintf("%dMi", max((bytes+mebibyte/2)/mebibyte, 1))
}

func change(present *uint64, suggested uint64) string {
	if suggested == 0 || suggested == mem.OrZero(present) {
		return short(mem.OrZero(present))
	}
	return short(mem.OrZero(present)) + " → " + short(suggested)
}

// aboveNote does not call a diagnosis's number a first step.
func aboveNote(shown []*Row) string {
	if slices.ContainsFunc(shown, func(row *Row) bool { return row.NeedAboveBytes > 0 && len(row.Changes) == 0 }) {
		return "> The need is only known to be above the limit, so the new one is a first step."
	}
	return "> The need is above the limit. The new one is from the event's diagnosis."
}

func (p *page) footnotes(shown []*Row) {
	var notes []string
	note := func(applies bool, text string) {
		if applies {
			notes = append(notes, text)
		}
	}
	var freed []string
	if p.FreeableRequestBytes > 0 {
		freed = append(freed, event.FormatBytes(p.FreeableRequestBytes)+" of requests")
	}
	if p.FreeableLimitBytes > 0 {
		freed = append(freed, event.FormatBytes(p.FreeableLimitBytes)+" of limits")
	}
	watched := len(p.rows(func(row *Row) bool { return row.WatchedSeconds > 0 }))
	switch {
	case len(freed) > 0:
		p.prose(render.Bold, strings.Join(freed, " and ")+" could be freed.")
	case len(shown) == 0 && watched > 0:
		p.lines = append(p.lines, "")
		p.prose("", fmt.Sprintf("No request or limit to change, in %s watched; --all shows a size for each.", event.FormatCount(watched, "workload", "workloads")))
	}
	note(slices.ContainsFunc(shown, func(row *Row) bool { return row.NeedAboveBytes > 0 }), aboveNote(shown))
	note(slices.ContainsFunc(shown, func(row *Row) bool { return row.advice.Refaulted }),
		"A limit is not lowered where the workload had to read its page cache back in.")
	note(slices.ContainsFunc(shown, func(row *Row) bool { return row.advice.HeapMayGrow && row.SuggestedLimitBytes > 0 }),
		"A limit is not lowered into what a JVM's -Xmx allows. To free more, lower -Xmx first.")
	note(slices.ContainsFunc(slices.Concat(shown, p.rows(func(row *Row) bool { return grows(row.Verdict) })),
		func(row *Row) bool { return row.Provisional && row.WatchedSeconds > 0 }), "* Provisional: the figure is from less than a day, so nothing is lowered.")
	note(len(shown) == 0 && watched > 0 && !slices.ContainsFunc(p.Workloads, func(row *Row) bool { return !row.Provisional }),
		"Waste is only judged from a day of history or more.")
	note(!p.hasHistory && len(p.Workloads) > 0, "Events alone show neither slow leaks nor waste: the report on a node does.")
	note(p.hasHistory && watched == 0, "No workload's memory is on record for this period, so there is nothing on leaks or waste.")
	for _, text := range notes {
		p.prose(render.Dim, text)
	}
}
