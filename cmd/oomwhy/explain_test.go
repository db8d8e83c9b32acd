package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/testenv/screentest"
)

// No test reads the kernel log of the machine that runs it.
func init() { bootLog = os.DevNull }

const twoLoggedKills = `[   10.000000] oom-kill:constraint=CONSTRAINT_MEMCG,nodemask=(null),cpuset=/,mems_allowed=0,oom_memcg=/system.slice/db.service,task_memcg=/system.slice/db.service,task=postgres,pid=7,uid=0
[   10.000001] Memory cgroup out of memory: Killed process 7 (postgres) total-vm:9000kB, anon-rss:8000kB, file-rss:0kB, shmem-rss:0kB
[  200.000000] Out of memory: Killed process 8 (unattended-upgr) total-vm:9000kB, anon-rss:8000kB, file-rss:0kB, shmem-rss:0kB
`

func saveText(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "saved.log")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// pipe runs a command on text from stdin.
func pipe(t *testing.T, text, args string) outcome {
	root := newRootCommand()
	root.SetIn(strings.NewReader(text))
	return invoke(t.Context(), root, append(strings.Fields(args), "--from", "-")...)
}

func jsonLines(events ...*event.Event) (text string) {
	for _, e := range events {
		line, _ := json.Marshal(e)
		text += string(line) + "\n"
	}
	return text
}

func TestSelectingKillsOfALog(t *testing.T) {
	text := twoLoggedKills + strings.Repeat("Out of memory: Killed process 9 (hog) total-vm:8kB\n", 10)
	for args, want := range map[string]string{
		"tail": "1 2 3 4 5 6 7 8 9 10 11 12", "tail -n 1": "12", "tail --after 10": "11 12", "tail --workload db": "1", "tail --since 1h": "",
		"explain": "12", "explain 2": "2", "explain db.service": "1", "explain postgres": "1", "explain unattended-upgrades": "2",
	} {
		if got := pipe(t, text, args+" --json"); got.seqs(t) != want || strings.Contains(got.stdout, `"time"`) {
			t.Errorf("%s: got %+v, want %s", args, got, want)
		}
	}
	pipe(t, text, "explain 13").refused(t, `has the number or name "13"`)
	pipe(t, text, "tail -f").refused(t, "cannot follow")
	pipe(t, "hello\n", "explain").refused(t, `looked for the kernel's "invoked oom-killer"`)
	for args, want := range map[string]string{"tail --since 1h": "hides 12 events whose time", "tail --kind gap": "match none", "explain": "latest of 12 kills"} {
		if got := pipe(t, text, args); !strings.Contains(got.stderr, want) {
			t.Errorf("%s: got %+v, want %q", args, got, want)
		}
	}
}

func TestEverySourceIsRead(t *testing.T) {
	const killed = "[ 300.0] Out of memory: Killed process 9 (hog) total-vm:8kB\n"
	first := saveText(t, twoLoggedKills)
	for args, want := range map[string]string{"tail": "1 2 3", "explain": "3", "explain postgres": "1", "tail --from " + first: "1 2 3"} {
		if got := pipe(t, killed, args+" --json --from "+first); got.seqs(t) != want {
			t.Errorf("%s: got %+v, want %s", args, got, want)
		}
	}
	if got := pipe(t, twoLoggedKills, "tail --json --from "+first); got.seqs(t) != "1 2" {
		t.Errorf("two sources with the same kills gave %+v", got)
	}
	pipe(t, killed, "explain 4 --from "+first).refused(t, "oomwhy tail --from "+first+" --from - lists them")
	pipe(t, killed, "tail --from "+first+" --from absent.log").refused(t, `there is no file "absent.log"`)
}

func TestAScreenShowsTheTimeThatTheLogGives(t *testing.T) {
	const killed = "Out of memory: Killed process 9 (hog) total-vm:8kB\n"
	for prefix, want := range map[string]string{
		"": "Event 1, source log", "[ 200.1] ": "Event 1, uptime 200 s,", "Mar  4 10:00:00 web kernel: ": "Event 1, Mar 4 10:00:00, node web",
		"2026-03-04T10:00:00+01:00 web kernel: ": "Event 1, 2026-03-04 09:00:00 UTC",
	} {
		screen := pipe(t, prefix+killed, "explain").stdout + pipe(t, prefix+killed, "tail").stdout
		if !strings.Contains(screen, "OOM kill of hog") || !strings.Contains(screen, want) || strings.Contains(screen, "0001") {
			t.Errorf("%q gives\n%s", prefix, screen)
		}
	}
}

func TestSavedEventsOfSeveralNodes(t *testing.T) {
	on := func(node string, age time.Duration) *event.Event {
		e := screentest.Events()[0]
		e.Schema, e.Node, e.StreamID, e.Seq, e.Time = event.Schema, node, node, 1, e.Time.Add(-age)
		return e
	}
	text := jsonLines(on("node-a", 0), on("node-b", time.Hour))
	if several, one := pipe(t, text, "tail"), pipe(t, text, "tail -n 1"); !strings.Contains(several.stdout, "node-a: shop/") || strings.Contains(one.stdout, "node-") {
		t.Errorf("several nodes give\n%sand one gives\n%s", several.stdout, one.stdout)
	}
	pipe(t, text, "explain 1").refused(t, "node-a/1 or node-b/1")
	for args, want := range map[string]string{"explain": "node-a", "explain node-b/1": "node-b", "explain node-b": "node-b"} {
		if got := pipe(t, text, args); !strings.Contains(got.stdout, want) {
			t.Errorf("%s: got %+v, want %s", args, got, want)
		}
	}
}

func TestExplainTurnsToThisBootsLog(t *testing.T) {
	bootLog = saveText(t, twoLoggedKills)
	t.Cleanup(func() { bootLog = os.DevNull })
	never, idle, busy := screentest.NewDaemon(t), screentest.NewDaemon(t).Start(screentest.Thrashing()), screentest.NewDaemon(t).Start(screentest.Events()...)
	for _, c := range []struct {
		daemon          *screentest.Daemon
		args, seq, says string
	}{
		{never, "explain", "2", "no daemon is running and there is no journal, so this is read from this boot's kernel log"},
		{never, "explain 1", "1", "kernel log"},
		{idle, "explain", "2", "no kill is on record, so"},
		{busy, "explain db.service", "1", "kernel log"},
		{busy, "explain", "5", ""},
	} {
		if got := ask(t.Context(), c.daemon, c.args+" --json"); got.seqs(t) != c.seq || !strings.Contains(got.stderr, c.says) || c.says == "" && got.stderr != "" {
			t.Errorf("%s: got %+v", c.args, got)
		}
	}
	ask(t.Context(), idle, "explain 2").refused(t, "the latest is 1")
}

func TestWithNoDaemonAndNoKillTheLogsAnswerComesFirst(t *testing.T) {
	said := ask(t.Context(), screentest.NewDaemon(t), "explain").stderr
	if before, _, found := strings.Cut(said, "no oomwhy daemon"); !found || !strings.Contains(before, "holds no OOM kill") {
		t.Errorf("got %q", said)
	}
}

func TestNoSavedTextIsPrintedRaw(t *testing.T) {
	const odd = "\x1b]0;x\a\u009b"
	log := "Mar" + odd + " 4 10:00:00 h\a kernel: Out of memory: Killed process 8 (" + odd + ") total-vm:8kB\n"
	events := screentest.HostileEvents(screentest.Hostile)
	for i, e := range events {
		e.Schema, e.StreamID, e.Seq, e.Node = event.Schema, "s", uint64(i+2), screentest.Hostile
	}
	for _, args := range []string{"tail", "tail --json", "explain", "explain 1", "explain 2", "explain 1 --json"} {
		got := pipe(t, log+jsonLines(events...), args)
		screentest.Safe(t, got.stdout+got.stderr, 0)
		if got.status != 0 {
			t.Errorf("%s: %+v", args, got)
		}
	}
}

func TestExplainLooksAroundAnEvent(t *testing.T) {
	first, warning, second := screentest.Leak(), screentest.Leak(), screentest.Leak()
	first.Time, first.Memory.LimitBytes = first.Time.Add(-time.Hour), screentest.MiB(32)
	warning.Seq, warning.Time, warning.Kind = 2, warning.Time.Add(-9*time.Second), event.KindWarning
	warning.Warning, warning.Limitation, warning.Victims = &event.Warning{Message: "It grows."}, nil, nil
	second.Seq = 3
	first.Diagnosis = &event.Diagnosis{Cause: event.CauseHeap, Trend: event.TrendSteadyGrowth}
	second.Diagnosis = first.Diagnosis
	saved := jsonLines(first, warning, second)
	d := screentest.NewDaemon(t).Start(first, warning, second)
	for args, want := range map[string]string{"explain 2": "Since    It was killed 9 s later (event 3).", "explain 3": "a higher limit filled too"} {
		for _, got := range []string{ask(t.Context(), d, args).stdout, pipe(t, saved, args).stdout} {
			if !strings.Contains(strings.Join(strings.Fields(got), " "), strings.Join(strings.Fields(want), " ")) {
				t.Errorf("no %q in\n%s", want, got)
			}
		}
	}
}
