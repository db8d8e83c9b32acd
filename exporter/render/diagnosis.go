package render

import (
	"github.com/oomwhy/oomwhy/collector/diagnose"
	"github.com/oomwhy/oomwhy/collector/event"
)

// Cause is a diagnosis in the words of its JSON: "heap, steady_growth".
func Cause(d *event.Diagnosis) string {
	text := string(d.Cause)
	if d.Trend != "" {
		text += ", " + string(d.Trend)
	}
	if d.LeftBehind {
		text += ", left_behind"
	}
	return Text(text)
}

// BlamesAnother says whether there is a culprit other than the event's own workload.
func BlamesAnother(e *event.Event, d *event.Diagnosis) bool {
	return d != nil && d.Culprit != nil && (e.Workload == nil || d.Culprit.Cgroup != e.Workload.Cgroup)
}

// Culprit is the safe name of a diagnosis's culprit, which it must have.
func Culprit(d *event.Diagnosis) string {
	if d.Culprit.Cgroup == "/" {
		return "a process in the root cgroup"
	}
	return Name(d.Culprit)
}

// diagnosed is the diagnosis as tail shows it, with a space before it. One that knows nothing is left out.
func diagnosed(e *event.Event) string {
	d := diagnose.Of(e)
	if d == nil || d.Cause == event.CauseUnknown && d.Trend == "" && !BlamesAnother(e, d) {
		return ""
	}
	text := " Cause: " + Cause(d) + ". " + Text(d.Message)
	if BlamesAnother(e, d) {
		text += " Culprit: " + Culprit(d) + "."
	}
	return text
}
