package render

import (
	"os"
	"strings"
	"testing"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/testenv/screentest"
)

func tail(events []*event.Event, style Style) string {
	var out strings.Builder
	for _, e := range events {
		out.WriteString(Event(e, style))
	}
	return out.String()
}

func TestGolden(t *testing.T) {
	for name, style := range map[string]Style{"pipe": {}, "terminal": {Width: 80}} {
		screentest.Golden(t, "tail-"+name, tail(screentest.Events(), style))
		screentest.Golden(t, "status-"+name, Status(screentest.Status(), screentest.Time(), style))
	}
}

func TestHostileNamesStayTextAndCutPathsSaySo(t *testing.T) {
	for _, name := range []string{screentest.Hostile, strings.Repeat("漢x", 1024)} {
		for _, style := range []Style{{}, {Width: 80}} {
			for _, screen := range []string{
				tail(screentest.HostileEvents(name), style),
				Status(screentest.HostileStatus(name), screentest.Time(), style),
			} {
				screentest.Safe(t, screen, style.Width)
				if !strings.Contains(screen, "…[cut]") {
					t.Errorf("no path is marked as cut in:\n%s", screen)
				}
			}
		}
	}
}

func TestColoursDoNotMoveColumns(t *testing.T) {
	colored := Status(screentest.Status(), screentest.Time(), Style{Width: 80, Colors: true})
	stripped := colored
	for _, color := range []Color{"0", Bold, Dim, Red, Green, Yellow} {
		stripped = strings.ReplaceAll(stripped, "\x1b["+string(color)+"m", "")
	}
	if plain := Status(screentest.Status(), screentest.Time(), Style{Width: 80}); colored == plain || stripped != plain {
		t.Errorf("with colours:\n%s\nwithout:\n%s", colored, plain)
	}
}

func TestColoursOnlyOnAWillingTerminal(t *testing.T) {
	_, terminal := screentest.Terminal(t, 100, 30)
	t.Setenv("TERM", "xterm")
	t.Setenv("NO_COLOR", "")
	if got := StyleOf(terminal); got != (Style{Colors: true, Width: 100}) {
		t.Errorf("a terminal has %+v", got)
	}
	null, err := os.Open(os.DevNull)
	if err != nil {
		t.Fatal(err)
	}
	defer null.Close()
	if got := StyleOf(null); got != (Style{}) {
		t.Errorf("a file has %+v", got)
	}
	t.Setenv("NO_COLOR", "1")
	if got := StyleOf(terminal); got != (Style{Width: 100}) {
		t.Errorf("under NO_COLOR a terminal has %+v", got)
	}
}
