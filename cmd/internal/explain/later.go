package explain

import (
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/cmd/internal/pick"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/render"
)

// ForName is the answer for a name whose last event is e. It begins with what has become of that
// name since, if later is set, and only points to an event of another run. command comes before a seq.
func ForName(later *pick.Sequel, past Past, e *event.Event, command string, style render.Style) []string {
	if later == nil {
		return LinesAfter(past, e, style)
	}
	width, now := widest, time.Now()
	if style.Width > 0 {
		width = min(style.Width, widest)
	}
	news, offer := later.Sentence(e, now), later.Offer(e, now, command)
	if !later.Replaces(e) {
		lead := render.Wrap(news+" "+offer, width)
		past.linesAbove = len(lead)
		return slices.Concat(lead, LinesAfter(past, e, style))
	}
	lines := slices.Concat(render.Wrap(news, width), render.Wrap(offer, width))
	if later.Running != nil {
		lines = slices.Concat(lines, []string{""}, Live(later.Running, style))
	}
	return lines
}
