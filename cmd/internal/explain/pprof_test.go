package explain

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/testenv/screentest"
)

// readBack parses what Write wrote with pprof's own library, which also checks it.
func readBack(t *testing.T, e *event.Event) *profile.Profile {
	t.Helper()
	var file bytes.Buffer
	if err := WritePprof(&file, e); err != nil {
		t.Fatal(err)
	}
	p, err := profile.Parse(&file)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestPprofReadsTheStacks(t *testing.T) {
	e := screentest.Profile()
	e.Profile.Stacks, e.Profile.Notes = e.Profile.Stacks[:2], []string{"A note."}
	e.Profile.Stacks[1].Frames, e.Profile.Stacks[1].CutShort = []string{"main.keepSession", "main.handleRequest"}, true
	p := readBack(t, e)
	var got []string
	for _, sample := range p.Sample {
		line := fmt.Sprint(sample.Value[0]>>20, sample.Label["comm"], sample.NumLabel["pid"])
		for _, location := range sample.Location {
			line += " " + location.Line[0].Function.Name
		}
		got = append(got, line)
	}
	if want := []string{
		"30 [api] [812] main.cacheImage main.handleRequest main.main runtime.main runtime.goexit",
		"11 [api] [812] main.keepSession main.handleRequest [cut short]",
		"7 [] [] [smaller stacks]",
	}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if end := time.Unix(0, p.TimeNanos+p.DurationNanos); !end.Equal(e.Time) || p.DurationNanos != 12e9 || p.SampleType[0].Unit != "bytes" ||
		len(p.Function) != 8 || !p.Mapping[0].HasFunctions || !strings.Contains(p.Comments[0], "not who keeps it") || p.Comments[1] != "A note." {
		t.Errorf("got\n%s", p)
	}
}

func TestHostileNamesStayTextInPprof(t *testing.T) {
	screentest.Safe(t, readBack(t, screentest.HostileProfile(screentest.Hostile)).String(), 0)
}

func TestAnEmptyProfileIsValid(t *testing.T) {
	if p := readBack(t, &event.Event{Profile: &event.Profile{}}); len(p.Sample) != 0 {
		t.Errorf("got\n%s", p)
	}
}
