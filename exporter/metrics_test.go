package exporter

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/oomwhy/oomwhy/collector/event"
)

func expectSamples(t *testing.T, snapshot *event.Snapshot, want map[string]float64, prefixes ...string) {
	t.Helper()
	got := only(samples(t, strings.NewReader(scrape(snapshot))), prefixes...)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestEveryReasonAndCauseStartsAtZero(t *testing.T) {
	want := map[string]float64{"oomwhy_unattributed_kills_total{}": 0, "oomwhy_node_userspace_kills_total{}": 0, "oomwhy_node_evictions_total{}": 0}
	want[`oomwhy_node_pressure_state{state="thrashing"}`] = 0
	for _, reason := range event.Reasons() {
		want[fmt.Sprintf("oomwhy_node_oom_events_total{reason=%q}", reason)] = 0
	}
	for _, cause := range event.Causes() {
		want[fmt.Sprintf("oomwhy_node_oom_causes_total{cause=%q}", cause)] = 0
	}
	for _, limit := range event.Limits() {
		want[fmt.Sprintf("oomwhy_node_oom_errors_total{limit=%q}", limit)] = 0
	}
	for _, cause := range event.GapCauses() {
		want[fmt.Sprintf("oomwhy_lost_events_total{cause=%q}", cause)] = 0
	}
	expectSamples(t, &event.Snapshot{}, want, "oomwhy_node", "oomwhy_lost", "oomwhy_unattributed")
}

func TestGaugesThatShareLabelsAreAddedUp(t *testing.T) {
	a, b := event.Labels{Workload: "a"}, event.Labels{Workload: "a", Container: "other"}
	expectSamples(t, &event.Snapshot{Gauges: []event.Gauges{
		{Labels: a, Usage: known(1), WorkingSet: known(1), Limit: known(10), Request: known(2), State: event.Stuck},
		{Labels: b, Limit: known(1 << 63)},
		{Labels: a, Usage: known(2), Request: known(3), State: event.Stuck},
		{Labels: b, Limit: known(1 << 63)},
		{Labels: a, Usage: known(4), Limit: known(10), Request: known(0), State: event.Throttled},
	}}, map[string]float64{
		`oomwhy_memory_usage_bytes{workload="a"}`:                    7,
		`oomwhy_memory_working_set_bytes{workload="a"}`:              1,
		`oomwhy_memory_request_bytes{workload="a"}`:                  5,
		`oomwhy_memory_limit_bytes{container="other", workload="a"}`: math.MaxUint64,
		`oomwhy_pressure_state{state="stuck", workload="a"}`:         1,
		`oomwhy_pressure_state{state="throttled", workload="a"}`:     1,
	}, "oomwhy_memory", "oomwhy_pressure")
}

func TestLevelsOutOfOrderDoNotWrap(t *testing.T) {
	expectSamples(t, &event.Snapshot{Series: []event.Series{{
		Labels:   event.Labels{Workload: "a"},
		Pressure: map[event.PressureSource]event.Levels{event.FromEventfd: {Low: 1, Medium: 2, Critical: 3}},
	}}}, map[string]float64{
		`oomwhy_pressure_events_total{level="low", source="eventfd", workload="a"}`:      0,
		`oomwhy_pressure_events_total{level="medium", source="eventfd", workload="a"}`:   0,
		`oomwhy_pressure_events_total{level="critical", source="eventfd", workload="a"}`: 3,
	}, "oomwhy_pressure")
}

func killedOnce(labels event.Labels, at int64) event.Series {
	return event.Series{
		Labels: labels, Victims: 2, UserspaceKills: 1,
		OOMEvents: map[event.Reason]event.Tally{event.ReasonForced: {Count: 1, Last: time.Unix(at, 0)}},
		Pressure:  map[event.PressureSource]event.Levels{event.FromPSI: {Low: 6, Medium: 3, Critical: 1}},
	}
}

func TestARestoredSeriesJoinsItsLiveWorkload(t *testing.T) {
	live := killedOnce(event.Labels{Workload: "a\xff\xfe"}, 20)
	saved, err := json.Marshal(killedOnce(live.Labels, 10))
	if err != nil {
		t.Fatal(err)
	}
	var restored event.Series
	if err := json.Unmarshal(saved, &restored); err != nil {
		t.Fatal(err)
	}
	const workload = "workload=\"a\ufffd\ufffd\"}"
	expectSamples(t, &event.Snapshot{Series: []event.Series{live, restored}}, map[string]float64{
		`oomwhy_oom_events_total{reason="forced", ` + workload:                     2,
		`oomwhy_last_oom_timestamp_seconds{reason="forced", ` + workload:           20,
		`oomwhy_oom_victims_total{` + workload:                                     4,
		`oomwhy_userspace_kills_total{` + workload:                                 2,
		`oomwhy_pressure_events_total{level="low", source="psi", ` + workload:      6,
		`oomwhy_pressure_events_total{level="medium", source="psi", ` + workload:   4,
		`oomwhy_pressure_events_total{level="critical", source="psi", ` + workload: 2,
	}, "oomwhy_oom", "oomwhy_last", "oomwhy_userspace", "oomwhy_pressure")
	if live.OOMEvents[event.ReasonForced].Count != 1 || restored.OOMEvents[event.ReasonForced].Count != 1 {
		t.Error("the scrape changed one of the daemon's maps")
	}
}

func TestValidNamesComeThroughWhole(t *testing.T) {
	for _, name := range []string{`a"b`, `a\b\`, `a\n`, "a\nb 1\n", `"} 1`, "é漢🙂", strings.Repeat("/p", 2048)} {
		expectSamples(t,
			&event.Snapshot{Gauges: []event.Gauges{{Labels: event.Labels{Workload: name, Pod: name}, Usage: known(1)}}},
			map[string]float64{fmt.Sprintf("oomwhy_memory_usage_bytes{pod=%q, workload=%q}", name, name): 1},
			"oomwhy_memory")
	}
}

func TestAnyNamesGiveAValidScrapeWithTheRightSums(t *testing.T) {
	pieces := []string{"", "", "a", `"`, `\`, "\n", "\r", "\x00", "\x1b[2J", "\u009b", "\xff", "\xfe", "\xe6\xbc", "\ufffd", "}", ",", strings.Repeat("\xff", 4096)}
	random := rand.New(rand.NewPCG(1, 2))
	piece := func() string { return pieces[random.IntN(len(pieces))] }
	for range 20 {
		var snapshot event.Snapshot
		count := random.IntN(40)
		for range count {
			labels := event.Labels{Workload: piece() + piece()}
			if random.IntN(4) == 0 {
				labels = event.Labels{Workload: piece(), Namespace: piece(), Pod: piece(), Container: piece()}
			}
			snapshot.Series = append(snapshot.Series, killedOnce(labels, 1))
			snapshot.Gauges = append(snapshot.Gauges, event.Gauges{Labels: labels, Usage: known(1)})
		}
		text := scrape(&snapshot)
		if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && unicode.IsControl(r) }) {
			t.Fatalf("the scrape is not plain text: %q", text)
		}
		var sum float64
		for _, value := range only(samples(t, strings.NewReader(text)), "oomwhy_oom_events", "oomwhy_memory_usage") {
			sum += value
		}
		if sum != float64(2*count) {
			t.Fatalf("kills and bytes add up to %v, want %d", sum, 2*count)
		}
	}
}
