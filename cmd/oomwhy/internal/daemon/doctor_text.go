package daemon

import (
	"cmp"
	"strings"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/render"
)

const nameWidth = 21

// Text writes a line for each check, and the conclusion.
func (r *Checkup) Text(style render.Style) string {
	var out strings.Builder
	for _, check := range r.Checks {
		mark := style.Paint(render.Green, "ok  ")
		if !check.OK {
			mark = style.Paint(render.Red, "FAIL")
		}
		lines := []string{render.Text(cmp.Or(check.Problem, check.Detail))}
		indent := len("FAIL ") + nameWidth
		if style.Width > 2*indent {
			lines = render.Wrap(lines[0], style.Width-indent)
		}
		out.WriteString(mark + " " + render.Pad(check.Name, nameWidth) + strings.Join(lines, "\n"+strings.Repeat(" ", indent)) + "\n")
	}
	switch {
	case r.Source == event.SourceEBPF && r.TracepointOnly:
		out.WriteString("\nKills can be seen, with eBPF's tracepoint. Its verdicts are inferred.\n")
	case r.Source == event.SourceEBPF:
		out.WriteString("\nKills can be seen, with eBPF.\n")
	case r.Source == event.SourceFallback:
		out.WriteString("\nKills can be seen, with the fallback. Its verdicts are inferred.\n")
	default:
		out.WriteString("\nKills cannot be seen until the cgroup layout and the kill counter pass.\n")
	}
	return out.String()
}
