package exporter

import (
	"flag"
	"os"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/oomwhy/oomwhy/collector/event"
)

const goldenFile = "testdata/metrics.txt"

var update = flag.Bool("update", false, "rewrite "+goldenFile)

// fullSnapshot gives every metric a sample.
func fullSnapshot() *event.Snapshot {
	app := event.Labels{Workload: "shop/api-0/app", Namespace: "shop", Pod: "api-0", Container: "app"}
	unit := event.Labels{Workload: "indexer.service"}
	killed := time.Date(2026, 1, 2, 3, 4, 5, 678e6, time.UTC)
	return &event.Snapshot{
		Sources: []event.SourceStatus{
			{Signal: event.SignalOOMKill, Source: event.SourceEBPF, Up: true},
			{Signal: event.SignalPressure, Source: event.SourceFallback},
		},
		Totals: event.Totals{
			OOMEvents:      map[event.Reason]uint64{event.ReasonLimitExceeded: 2, event.ReasonRequestExceeded: 1},
			OOMCauses:      map[event.Cause]uint64{event.CauseHeap: 2, event.CauseSharedMemory: 1},
			UserspaceKills: 1,
			Evictions:      1,
			OOMErrors:      map[event.Limit]uint64{event.LimitJavaHeap: 2},
			Lost:           map[event.GapCause]uint64{event.GapRingFull: 5, event.GapUnattributed: 3},
		},
		Series: []event.Series{
			{Labels: app, Victims: 4, OOMEvents: map[event.Reason]event.Tally{
				event.ReasonLimitExceeded:   {Count: 2, Last: killed},
				event.ReasonRequestExceeded: {Count: 1, Last: killed.Add(time.Minute)},
			}},
			{Labels: event.Labels{Workload: "shop/cart-1", Namespace: "shop", Pod: "cart-1"}, Evictions: 1, OOMErrors: map[event.Limit]uint64{event.LimitJavaHeap: 2}},
			{Labels: unit, UserspaceKills: 1, Pressure: map[event.PressureSource]event.Levels{
				event.FromVMPressure: {Low: 229, Medium: 7, Critical: 4},
			}},
		},
		NodeState: event.Thrashing,
		Gauges: []event.Gauges{
			{Labels: app, Usage: known(410 << 20), WorkingSet: known(400 << 20), Limit: known(1 << 30), Request: known(0), Growing: true, TimeLeft: 90 * time.Second},
			{Labels: unit, Usage: known(64 << 20), Swap: known(8 << 20), State: event.Thrashing},
		},
		Drops:    map[string]uint64{"series": 2, "names": 0, "webhook": 1},
		Backlogs: map[string]uint64{"webhook": 12, "stdout": 0},
		Blocked:  map[string]bool{"webhook": true, "stdout": false},
	}
}

func TestMetricsMatchTheGoldenFile(t *testing.T) {
	got := strings.ReplaceAll(scrape(fullSnapshot()), runtime.Version(), "go")
	got = regexp.MustCompile(`(?m)^(process_\w+|go_goroutines) .*$`).ReplaceAllString(got, "$1 0")
	if *update {
		if err := os.WriteFile(goldenFile, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(readFile(t, goldenFile), got); diff != "" {
		t.Errorf("names are API; if this change is meant, run with -update (-want +got):\n%s", diff)
	}
}

func TestMetricsPassPromlint(t *testing.T) {
	for _, snapshot := range []*event.Snapshot{fullSnapshot(), {}} {
		problems, err := promlint.New(strings.NewReader(scrape(snapshot))).Lint()
		if err != nil || len(problems) > 0 {
			t.Errorf("promlint: %v, %v", problems, err)
		}
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}
