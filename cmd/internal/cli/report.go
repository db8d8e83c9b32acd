package cli

import (
	"cmp"
	"fmt"
	"time"

	"github.com/oomwhy/oomwhy/cmd/internal/pick"
	"github.com/oomwhy/oomwhy/cmd/internal/report"
	"github.com/oomwhy/oomwhy/collector/event"
)

const defaultReportPeriod = 24 * time.Hour

// NewReport returns the builder of a report on what passes a filter.
func NewReport(filter pick.Filter) *report.Builder {
	// The kinds and reasons of events say nothing about a workload that had none.
	return &report.Builder{Since: filter.Since, Until: filter.Until, OnlyEvents: len(filter.Kinds)+len(filter.Reasons) > 0}
}

// CompleteReport fills in the period and the kinds that the flags left open, for a report on live nodes.
func CompleteReport(b *report.Builder, filter *pick.Filter, now time.Time) error {
	if b.Until.IsZero() || b.Until.After(now) {
		// With no end, each node leaves out what is in the future by its own clock.
		b.Until, filter.Until = now, time.Time{}
	}
	b.Since = cmp.Or(b.Since, b.Until.Add(-defaultReportPeriod))
	if b.Since.After(b.Until) {
		return fmt.Errorf("--since is %s, which is still to come", b.Since.Local().Format(time.DateTime))
	}
	filter.Since = b.Since
	if len(filter.Kinds) == 0 {
		filter.Kinds = event.KindsWith(event.Reported)
	}
	return nil
}
