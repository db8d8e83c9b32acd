package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/testenv/screentest"
)

// ask runs a client command against d.
func ask(ctx context.Context, d *screentest.Daemon, args string) outcome {
	return invoke(ctx, newRootCommand(), append(strings.Fields(args), "--socket", d.Socket, "--state-dir", d.StateDir)...)
}

// seqs lists the events that were printed as JSON.
func (o outcome) seqs(t *testing.T) string {
	t.Helper()
	var seqs []string
	for line := range strings.Lines(o.stdout) {
		var e event.Event
		if err := json.Unmarshal([]byte(line), &e); err != nil {
			t.Fatal(err)
		}
		seqs = append(seqs, fmt.Sprint(e.Seq))
	}
	if o.status != 0 {
		t.Errorf("failed: %+v", o)
	}
	return strings.Join(seqs, " ")
}

func TestStatusFailsUntilReady(t *testing.T) {
	d := screentest.NewDaemon(t)
	for _, command := range []string{"status", "top", "tail", "explain"} {
		ask(t.Context(), d, command).refused(t, "no oomwhy daemon is listening")
		ask(t.Context(), d, command).refused(t, "or name its socket (--socket)")
	}
	ask(t.Context(), d.Start(), "status --json").refused(t, "not ready")
	d.Current.Store(screentest.Status())
	got, decoded := ask(t.Context(), d, "status --json"), &event.Status{}
	if err := json.Unmarshal([]byte(got.stdout), decoded); err != nil || got.status != 0 {
		t.Fatalf("%+v: %v", got, err)
	}
	if diff := cmp.Diff(screentest.Status(), decoded); diff != "" {
		t.Error(diff)
	}
}

func TestSelectingEventsWithTheDaemonUpAndDown(t *testing.T) {
	events := append(screentest.Events(), screentest.Events()...)
	events[10].Time, events[11].Time = time.Now(), time.Now()
	d := screentest.NewDaemon(t).Start(events...)
	for _, down := range []bool{false, true} {
		for args, want := range map[string]string{
			"tail":                              "3 4 5 6 7 8 9 10 11 12",
			"tail --after 0":                    "1 2 3 4 5 6 7 8 9 10 11 12",
			"tail --since 2026-01-01T00:00:00Z": "1 2 3 4 5 6 7 8 9 10 11 12",
			"tail --after 9":                    "10 11 12",
			"tail --after 0 -n 2":               "11 12",
			"tail -n 0":                         "",
			"tail --since 1h":                   "11 12",
			"tail --since 1w":                   "11 12",
			"tail --kind pressure,gap":          "4 6 10 12",
			"tail --reason limit_exceeded --reason unknown -n 3": "3 7 9",
			"tail --namespace shop --kind oom_kill":              "1 2 7 8",
			"tail --workload cart --workload build.service":      "2 5 8 11",
			"tail --until 1h -n 2":                               "9 10",
			"tail --workload c?rt-* --workload *.service":        "2 5 8 11",
			"explain --until 1h":                                 "9",
			"explain":                                            "11",
			"explain 6":                                          "6",
			"explain api-0":                                      "7",
			"explain db-0":                                       "10",
		} {
			got := ask(t.Context(), d, args+" --json")
			if got.seqs(t) != want || strings.Contains(got.stderr, "reading the journal") != down {
				t.Errorf("%s, with down %t: got %s and %q, want %s", args, down, got.seqs(t), got.stderr, want)
			}
		}
		d.Stop()
	}
}

func TestTailSaysWhenAFilterHidesAGap(t *testing.T) {
	d := screentest.NewDaemon(t).Start(screentest.Events()...)
	got := ask(t.Context(), d, "tail --json --kind oom_kill")
	if got.seqs(t) != "1 2 3" || !strings.Contains(got.stderr, "hides a gap at seq 6: 3 events are missing") {
		t.Errorf("got %+v", got)
	}
	if got := ask(t.Context(), d, "tail --since 1s"); got != (outcome{stderr: "oomwhy: no events to show\n"}) {
		t.Errorf("a gap before --since: %+v", got)
	}
}

func TestAnInterruptEndsFollowingWell(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if got := ask(ctx, screentest.NewDaemon(t).Start(), "tail -f"); got != (outcome{}) {
		t.Errorf("got %+v", got)
	}
}

func TestClientsRefuseBadInput(t *testing.T) {
	d := screentest.NewDaemon(t).Start(screentest.Thrashing())
	for args, want := range map[string]string{
		"tail --kind oom":               "use oom_kill, pressure, userspace_kill",
		"tail --reason limit":           "limit_exceeded, request_exceeded",
		"tail --since soon":             "such as 90s",
		"tail --since -1h":              "such as 90s",
		"tail -f --until 1h":            "leave out one",
		"explain --since 1h":            "in that period",
		"tail -n -1":                    "--after 0",
		"top --sort size":               "use risk, memory",
		"explain --format yaml":         "use text, mesos or pprof",
		"explain --format mesos --json": "not both",
		"explain":                       "no kill is on record",
		"explain 9":                     "the latest is 1",
		"explain nobody":                `named "nobody"`,
		"explain 1 --format mesos":      "OOM kills only",
	} {
		ask(t.Context(), d, args).refused(t, want)
	}
}

func TestMesosFormatOwnsUpToAnotherVerdict(t *testing.T) {
	d := screentest.NewDaemon(t).Start(screentest.Events()...)
	own, node := ask(t.Context(), d, "explain 1 --format mesos"), ask(t.Context(), d, "explain 2 --format mesos")
	if !strings.HasPrefix(own.stdout, "Memory limit exceeded: Requested: 56MB") || own.stderr != "" ||
		!strings.Contains(node.stderr, "node_exhausted") {
		t.Errorf("got %+v and %+v", own, node)
	}
}

func TestNoCommandPrintsAHostileNameRaw(t *testing.T) {
	d := screentest.NewDaemon(t).Start(screentest.HostileEvents(screentest.Hostile)...)
	d.Current.Store(screentest.HostileStatus(screentest.Hostile))
	for _, args := range []string{"status", "status --json", "tail", "tail --json", "explain", "explain 2", "explain --json", "top", "report --since 2026-01-01", "report --since 2026-01-01 --json"} {
		got := ask(t.Context(), d, args)
		screentest.Safe(t, got.stdout+got.stderr, 0)
		if got.status != 0 || !strings.Contains(got.stdout, `\r\nforged\u009b`) {
			t.Errorf("%s does not show the name: %+v", args, got)
		}
	}
}
