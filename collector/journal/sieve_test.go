package journal

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/oomwhy/oomwhy/collector/event"
)

func TestASieveStopsNothingThatFits(t *testing.T) {
	noon := time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)
	// Names may look like the JSON around them.
	text := rapid.Custom(func(t *rapid.T) string {
		parts := []string{"api", "}", `"`, `\`, ":", `"}`, `,"kind":"gap"`, `,"time":"2001-01-01T00:00:00Z"`, `,"workload":{`}
		return strings.Join(rapid.SliceOfN(rapid.SampledFrom(parts), 0, 4).Draw(t, "parts"), "")
	})
	rapid.Check(t, func(t *rapid.T) {
		e := &event.Event{
			Schema: 1, Seq: 7, Node: text.Draw(t, "node"), Kind: rapid.SampledFrom(event.Kinds()).Draw(t, "kind"),
			Time:     noon.Add(time.Duration(rapid.IntRange(-2, 2).Draw(t, "hours")) * time.Hour),
			Workload: &event.Workload{Cgroup: text.Draw(t, "cgroup"), Name: text.Draw(t, "name"), Series: text.Draw(t, "series")},
		}
		line, _, err := sealEvent(nil, record{Seq: 7, More: true}, e)
		sieve := Sieve{Since: noon.Add(-time.Hour), Until: noon.Add(time.Hour), Kinds: []event.Kind{event.KindOOMKill}, Mentions: []string{"api"}}
		workload, _ := json.Marshal(e.Workload)
		fits := e.Kind == event.KindGap || e.Kind == event.KindOOMKill && e.Time.Sub(noon).Abs() <= time.Hour && strings.Contains(string(workload), "api")
		if _, stopped := sieve.stops(line); err != nil || stopped == fits || !continues(line) {
			t.Fatalf("stopped is %t for %s, %v", stopped, line, err)
		}
	})
}

func search(t *testing.T, dir string, sieve Sieve) (s stream) {
	t.Helper()
	must(t, SearchDir(t.Context(), dir, 0, sieve, s.take))
	return s
}

func TestASearchMakesUpNoGapsAndHidesNone(t *testing.T) {
	options := testOptions(t)
	j, _ := openQuick(t, options)
	add(t, j, kill("api"), kill("web"), kill("web"))
	add(t, j, kill("web"), kill("api"), kill("db"), kill("web"))
	must(t, j.Close())
	api := Sieve{Mentions: []string{"api"}}
	if got := search(t, options.Dir, api); len(got) != 2 || got[0].Seq != 1 || got[1].Seq != 5 {
		t.Errorf("got %v", got)
	}
	path := segmentPath(options.Dir, 1)
	text, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, []byte(strings.Replace(string(text), `db"`, `dB"`, 1)), fileMode))
	if got := search(t, options.Dir, api); len(got) != 3 || got[2].Seq != 6 || got[2].Gap == nil {
		t.Errorf("with damage, got %v", got)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := SearchDir(ctx, options.Dir, 0, Sieve{Mentions: []string{"nobody"}}, new(stream).take); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled search gives %v", err)
	}
}

func TestSegmentsFromBeforeSinceAreNotRead(t *testing.T) {
	options := testOptions(t)
	j, _ := openQuick(t, options)
	for range 8 {
		e := bigKill(200 << 10)
		e.Time = time.Now()
		add(t, j, e)
	}
	must(t, j.Close())
	firsts, err := listSegments(options.Dir)
	must(t, err)
	// Only its date can hide these events, whose own times fit.
	old := time.Now().Add(-24 * time.Hour)
	must(t, os.Chtimes(segmentPath(options.Dir, 1), old, old))
	got := search(t, options.Dir, Sieve{Since: time.Now().Add(-time.Hour)})
	if len(got) == 0 || got[0].Seq != firsts[1] || got[len(got)-1].Seq != 8 || slices.ContainsFunc(got, func(e *event.Event) bool { return e.Gap != nil }) {
		t.Errorf("of the segments %v, got %v", firsts, got)
	}
}
