package explain

import (
	"strings"
	"testing"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/render"
	"github.com/oomwhy/oomwhy/testenv/screentest"
)

func TestAWarningKeepsItsSentenceOnAFullScreen(t *testing.T) {
	const message = "app will reach its memory limit of 96 MiB in about 7 s."
	e := workers()
	e.Kind, e.Limitation, e.Victims, e.Trigger = event.KindWarning, nil, nil, nil
	e.Warning = &event.Warning{SecondsLeft: 7, Message: message + " " + screentest.Hostile}
	for _, width := range []int{40, 80} {
		for _, got := range []string{report(e, width), render.Event(e, render.Style{Width: width})} {
			screentest.Safe(t, got, max(width, 61))
			if !strings.Contains(strings.Join(strings.Fields(got), " "), message) {
				t.Errorf("the warning is not in:\n%s", got)
			}
		}
	}
}
