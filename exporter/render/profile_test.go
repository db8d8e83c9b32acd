package render_test

import (
	"strings"
	"testing"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/render"
	"github.com/oomwhy/oomwhy/testenv/screentest"
)

func TestStatusOfProfiles(t *testing.T) {
	for line, profiles := range map[string]*event.ProfileStatus{
		"Profiles are on.":                           {On: true},
		"Profiles are on. Sampling now: 検索.":         {On: true, Armed: []string{"/docker/1"}},
		"Profiles are on, but frames have no names.": {On: true, Cause: "frames have no names"},
		"No profiles: they need eBPF.":               {Cause: "they need eBPF"},
	} {
		status := screentest.Status()
		status.Profiles = profiles
		if screen := render.Status(status, screentest.Time(), render.Style{}); !strings.Contains(screen, "\n"+line+"\n") {
			t.Errorf("no line %q in\n%s", line, screen)
		}
	}
}

func TestTailGivesAProfilesMessage(t *testing.T) {
	e := screentest.Profile()
	if line := render.Event(e, render.Style{}); !strings.Contains(line, e.Profile.Message) {
		t.Errorf("no %q in %q", e.Profile.Message, line)
	}
}
