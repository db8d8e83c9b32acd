package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/oomwhy/oomwhy/cmd/internal/cli"
	"github.com/oomwhy/oomwhy/cmd/internal/report"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/history"
	"github.com/oomwhy/oomwhy/testenv/screentest"
)

// leakingNight stores six kills of a Deployment's pod, two hours apart, with the need that led to each.
func leakingNight(t *testing.T, now time.Time) *screentest.Daemon {
	const run = 2 * time.Hour
	d, pod := screentest.NewDaemon(t), screentest.Pod("api-5d9c-x", "app")
	pod.Owner, pod.OwnerKind = "api", "Deployment"
	id, batch := history.IDOf(pod), history.NewBatch(now)
	batch.Describe(id, &history.Description{Workload: *pod, LimitBytes: screentest.MiB(56), CeilingBytes: 56 << 20})
	var kills []*event.Event
	for started := now.Add(-6 * run); started.Before(now); started = started.Add(run) {
		for i := range int(run / history.Step) {
			p := history.Point{Start: started.Unix() + int64(i)*300, Seconds: 300, Watched: 300, Low: history.Pages(8+2*i) * 256, Peak: history.Pages(10+2*i) * 256}
			if i == 0 {
				p.Flags = history.Started
			}
			batch.Add(id, p)
		}
		e := screentest.Leak()
		e.Time, e.Workload, e.History, e.Victims[0].StartTime = started.Add(run-time.Second), pod, nil, started
		batch.Add(id, history.Point{Start: e.Time.Unix(), Peak: 56 * 256, Flags: history.Killed | history.KilledAtLimit})
		e.Diagnosis = &event.Diagnosis{Cause: event.CauseHeap}
		kills = append(kills, e)
	}
	if _, err := history.In(d.StateDir).Append(batch); err != nil {
		t.Fatal(err)
	}
	return d.Start(kills...)
}

func (o outcome) report(t *testing.T) (r report.Report) {
	t.Helper()
	if err := json.Unmarshal([]byte(o.stdout), &r); err != nil || o.status != 0 {
		t.Fatalf("%+v: %v", o, err)
	}
	return r
}

func TestReportAndExplainRememberWithTheDaemonUpAndDown(t *testing.T) {
	d := leakingNight(t, time.Now())
	for _, down := range []bool{false, true} {
		for args, kills := range map[string]int{"": 6, "--since 3h": 2, "--until 3h": 4, "--workload api": 6, "--workload shop/api/app": 6, "--workload api-*": 6} {
			got := ask(t.Context(), d, "report --json "+args)
			rows := got.report(t).Workloads
			if len(rows) != 1 || rows[0].Kills != kills || rows[0].LeakBytesPerHour != 24<<20 || rows[0].SuggestedLimitBytes != 0 || (got.stderr != "") != down {
				t.Errorf("%s, with down %t: %+v", args, down, got)
			}
		}
		for _, args := range []string{"--workload web-*", "--namespace other", "--kind pressure"} {
			if got := ask(t.Context(), d, "report --json "+args); len(got.report(t).Workloads) != 0 {
				t.Errorf("%s: %+v", args, got)
			}
		}
		for args, texts := range map[string][]string{
			"explain":                  {"The sixth kill in 10 h, each about 2 h after a start.", "└ -2 h ─"},
			"explain 4":                {"The fourth kill in 6 h,", "└ -2 h ─"},
			"explain api-* --until 7h": {"Event 2,", "The second kill in 2 h"},
		} {
			got := ask(t.Context(), d, args)
			if slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(got.stdout, text) }) || strings.Count(got.stderr, "\n") > 1 {
				t.Errorf("%s, with down %t:\n%s%s", args, down, got.stdout, got.stderr)
			}
		}
		if got := ask(t.Context(), d, "explain 1"); got.status != 0 || strings.Contains(got.stdout, "Before") {
			t.Errorf("the first kill: %+v", got)
		}
		d.Stop()
	}
}

func TestReportOnTheSavedEventsOfTwoNodes(t *testing.T) {
	var lines []byte
	for _, node := range []string{"n1", "n2"} {
		for i := range 2 {
			e := screentest.Leak()
			e.Node, e.StreamID, e.Seq, e.Time = node, node, uint64(i+1), e.Time.Add(time.Duration(i)*time.Hour)
			e.Workload.Pod, e.Workload.Owner, e.Workload.OwnerKind = "api-"+node, "api", "Deployment"
			e.Diagnosis = &event.Diagnosis{Cause: event.CauseHeap, Trend: event.TrendSteadyGrowth}
			line, err := json.Marshal(e)
			if err != nil {
				t.Fatal(err)
			}
			lines = append(append(lines, line...), '\n')
		}
	}
	path := filepath.Join(t.TempDir(), "events")
	if err := os.WriteFile(path, lines, 0o600); err != nil {
		t.Fatal(err)
	}
	d := screentest.NewDaemon(t)
	got := ask(t.Context(), d, "report --json --from "+path)
	rows := got.report(t).Workloads
	if len(rows) != 1 || rows[0].Kills != 4 || len(rows[0].Nodes) != 2 || rows[0].WatchedSeconds != 0 ||
		rows[0].Verdict != history.Leaking || rows[0].LeakBytesPerHour == 0 || rows[0].SuggestedLimitBytes != 0 {
		t.Errorf("got %+v", got)
	}
	if got := ask(t.Context(), d, "explain n2/2 --from "+path); !strings.Contains(got.stdout, "The second kill in 60 min") {
		t.Errorf("got %+v", got)
	}
}

func TestPeriods(t *testing.T) {
	now := time.Date(2026, 1, 2, 9, 0, 0, 0, time.UTC)
	for args, want := range map[string]string{
		"--since 22:00 --until 06:00":          "01 22:00:00 to 02 06:00:00",
		"--since 08:00 --until 10:00":          "02 08:00:00 to 02 10:00:00",
		"--since yesterday --until today":      "01 00:00:00 to 02 00:00:00",
		"--since 03:04:05 --until 03:04:05":    "02 03:04:05 to 02 03:04:05",
		"--since 1h --until 2h":                "leaves no time",
		"--since yesterday --until 2026-01-01": "leaves no time",
		"--until 01/02/2026":                   `--until cannot be "01/02/2026": that date is ambiguous`,
	} {
		var flags cli.PeriodFlags
		cmd := &cobra.Command{}
		flags.Register(cmd)
		if err := cmd.ParseFlags(strings.Fields(args)); err != nil {
			t.Fatal(err)
		}
		f, err := flags.Period(cmd, now)
		if got := fmt.Sprint(f.Since.Format("02 15:04:05"), " to ", f.Until.Format("02 15:04:05"), err); !strings.Contains(got, want) {
			t.Errorf("%s gives %s, want %s", args, got, want)
		}
	}
}
