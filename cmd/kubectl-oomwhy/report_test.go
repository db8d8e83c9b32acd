package main

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/oomwhy/oomwhy/cmd/internal/report"
)

func TestReportHasOneRowForAnOwnersReplicas(t *testing.T) {
	c := newStandIn(t)
	for name, pod := range map[string]string{"a": "api-x", "b": "api-y"} {
		e, other := kill("shop", pod, 0), kill("bank", pod, 0)
		n := c.add(name, kill("shop", pod, 2000), e, other)
		n.storeRise(t, e)
		n.storeRise(t, other)
	}
	c.addEmpty("dead").reply = unreachable(1)
	row := func(flags string) *report.Row {
		var r report.Report
		got := c.run("report --json "+flags).check(t, incomplete, "dead: ")
		if err := json.Unmarshal([]byte(got.stdout), &r); err != nil || len(r.Workloads) != 1 || !slices.Equal(r.UnansweredNodes, []string{"dead"}) {
			t.Fatalf("%v in %s", err, got.stdout)
		}
		row := r.Workloads[0]
		if row.Name != "shop/api/app" || row.Kills != 2 || !slices.Equal(row.Nodes, []string{"a", "b"}) {
			t.Errorf("got %+v", row)
		}
		return row
	}
	if got := row(""); got.Replicas != 2 || got.PeakBytes != 56<<20 || (got.LeakBytesPerHour+got.GrowthBytesPerHour+1<<19)>>20 != 24 {
		t.Errorf("with the history, got %+v", got)
	}
	if got := row("--via logs"); got.Replicas != 0 || got.WatchedSeconds != 0 || got.PeakBytes != 0 {
		t.Errorf("from the logs, got %+v", got)
	}
	text := c.run("report -A --node a,dead").check(t, incomplete, "dead: ").stdout
	for _, want := range []string{"This leaves out 1 node that did not answer.", "shop/api/app", "bank/api/app", " a/2\n"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in\n%s", want, text)
		}
	}
	set(t, &mostPoints, 30)
	c.run("report").check(t, failed, "history of so many workloads")
	set(t, &largestRows, 100)
	c.run("report --via logs").check(t, failed, "too many different workloads")
}
