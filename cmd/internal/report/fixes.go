package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/history"
	"github.com/oomwhy/oomwhy/exporter/render"
)

// widestFix keeps a fix from saved events, which may be of any length, to a few lines.
const widestFix = 400

// fixRows returns the rows whose advice is not a size, or not that alone.
func (p *page) fixRows(all bool) []*Row {
	ofProgram := func(c event.Change) bool { return c.Setting != event.SettingLimit && c.Setting != event.SettingRequest }
	return p.rows(func(row *Row) bool {
		return (row.Verdict == history.NeedsFix || slices.ContainsFunc(row.Changes, ofProgram)) && (all || row.Replicas > 0 || row.Counts != Counts{})
	})
}

// fixes adds the first few rows' fixes. They are sentences, which a table would cut.
func (p *page) fixes(rows []*Row, shown int) {
	if len(rows) > 0 {
		p.lines = append(p.lines, "")
	}
	for _, row := range rows[:shown] {
		fix := cmp.Or(row.Fix, "A larger limit is not the advice; see explain.")
		p.prose("", fmt.Sprintf("Fix for %s: %s", render.Text(row.Name), render.Elide(render.Text(fix), widestFix)))
	}
	p.more(len(rows) - shown)
}
