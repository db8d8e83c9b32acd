package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/cmd/internal/pick"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/testenv/screentest"
)

// set changes a variable for the length of a test.
func set[T any](t *testing.T, variable *T, value T) {
	old := *variable
	*variable = value
	t.Cleanup(func() { *variable = old })
}

// saying is a reply with these lines, whatever was asked.
func saying(lines ...string) func(context.Context, string, io.Writer) error {
	return func(_ context.Context, _ string, out io.Writer) error {
		_, err := fmt.Fprintln(out, strings.Join(lines, "\n"))
		return err
	}
}

func jsonOf(t testing.TB, v any) string {
	text, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestTailIsTheSameByExecAndByLogs(t *testing.T) {
	c, unit := newStandIn(t), screentest.Oomd()
	unit.Time = time.Now().Add(-25 * time.Minute)
	c.add("a", kill("shop", "api-x", 50), kill("bank", "pay-x", 30), kill("shop", "api-x", 10))
	c.add("b", kill("shop", "cart-x", 40), unit, kill("shop", "api-y", 20))
	for line, want := range map[string]string{
		"":                           "a/1 b/1 b/3 a/3",
		"-n bank":                    "a/2",
		"-n bank -A":                 "a/1 b/1 a/2 b/2 b/3 a/3",
		"-A --tail 3":                "b/2 b/3 a/3",
		"--lines 0":                  "",
		"--lines -1 --node b":        "b/1 b/3",
		"--since 45m --until 15m":    "b/1 b/3",
		"--until 15m --lines 1":      "b/3",
		"--workload api":             "a/1 b/3 a/3",
		"-A --kind userspace_kill":   "b/2",
		"-A --reason node_exhausted": "",
	} {
		t.Run(line, func(t *testing.T) {
			c.run("tail --json "+line).check(t, 0).lists(t, want)
			c.run("tail -o json --via logs "+line).check(t, 0, "a log lacks").lists(t, want)
		})
	}
	if got := c.run("tail -n bank").check(t, 0).stdout; strings.Count(got, "\n") != 1 || !strings.Contains(got, "limit_exceeded    a: bank/pay-x/app") {
		t.Errorf("got %q", got)
	}
	c.change(func() { c.contextNamespace = "" })
	c.run("tail").check(t, 0, "no events to show in the namespace default; -n names another, and -A looks in all")
	set(t, &longestTail, 500)
	c.run("tail -A --since 1h").check(t, failed, "ask for fewer")
	c.run("tail -A --lines 1").check(t, 0)
}

func TestTailNamesTheCulpritAndAHiddenGap(t *testing.T) {
	c := newStandIn(t)
	c.add("a", screentest.Neighbour(), screentest.Gap())
	for _, via := range []string{"exec", "logs"} {
		got := c.run("tail --via "+via).check(t, 0, "a: the filter hides a gap at seq 2: 3 events are missing")
		if !strings.HasSuffix(got.stdout, "Culprit: indexer.service.\n") || strings.Count(got.stdout, "\n") != 1 {
			t.Errorf("got %q", got.stdout)
		}
	}
}

func TestEachWayForANodeToFail(t *testing.T) {
	c := newStandIn(t)
	crashed := c.add("crashed", kill("shop", "api-y", 3))
	crashed.reply = failing(`error: unable to upgrade connection: container not found ("oomwhy")`, "exec")
	fmt.Fprint(crashed.log, crashed.log.String()) // It printed its events again.
	c.add("stopped", kill("shop", "api-z", 2)).daemon.Stop()
	c.addEmpty("cut").reply = saying(jsonOf(t, pick.ReplyLine{Event: []byte(jsonOf(t, kill("shop", "api-w", 1)))}))
	c.addEmpty("pending").phase = "Pending"
	c.addEmpty("unwatched").pod = ""
	c.addEmpty("dead-1").reply, c.addEmpty("dead-2").reply = unreachable(1), unreachable(2)
	c.run("tail --json").check(t, incomplete,
		"crashed: the pod's log is read instead: unable to upgrade connection",
		"stopped: the daemon is not running; reading the journal",
		"1 node has no oomwhy pod: unwatched",
		"4 of 6 nodes did not answer", "cut: the answer was cut short", "pending: the pod has not started",
		"dead-1, dead-2: Error from server: error dialing backend: dial tcp …: connect: no route to host",
	).lists(t, "crashed/1 stopped/1")
	if asked := c.count("logs"); asked != 1 {
		t.Errorf("%d logs were read, want that of crashed", asked)
	}
	c.change(func() {
		c.addEmpty("hung").reply = hanging
		c.addEmpty("pruned").reply = saying("unable to retrieve container logs for containerd://1")
	})
	c.run("tail --node hung --timeout 100ms").check(t, failed, "hung: silent for 100ms", "no node answered")
	c.run("tail --node pruned --via logs").check(t, failed, "pruned: the kubelet no longer has the pod's log")
}

func TestWhatANodeSendsStaysText(t *testing.T) {
	c, lines := newStandIn(t), []string{"not JSON", strings.Repeat("x", event.LongestLine+1), `{"event":{"schema":2,"kind":"oom_kill"}}`, `{"new":1}`}
	for _, e := range screentest.HostileEvents(screentest.Hostile) {
		lines = append(lines, `{"event":{"added_later":1,`+jsonOf(t, e)[1:]+"}")
	}
	c.addEmpty("a").reply = saying(append(lines, jsonOf(t, pick.ReplyLine{Notice: screentest.Hostile}), `{"done":true}`)...)
	c.addEmpty("b").reply = failing(screentest.Hostile, "exec", "logs")
	for _, line := range []string{"tail -A", "tail -A --json", "report -A", "explain -A"} {
		got := c.run(line).check(t, incomplete, "a: 3 lines are damaged or of a newer format", `a\x1b[2J`)
		screentest.Safe(t, got.stdout+got.stderr, 0)
		if got.stdout == "" || strings.Contains(got.stdout, "added_later") != strings.HasSuffix(line, "--json") {
			t.Errorf("%s printed %q", line, got.stdout)
		}
	}
}

// fiveHundred has a kill on each node. Of every 25 nodes, one has been dead for a while, one has no route, and two are slow.
func fiveHundred(t testing.TB, slowness time.Duration) (c *standIn, answering []string, missing map[string][]string) {
	c, missing = newStandIn(t), map[string][]string{}
	for i := range 500 {
		n, e := c.addEmpty(fmt.Sprintf("n%03d", i)), kill("shop", "api-x", 1000-i)
		e.Node = n.name
		answer := saying(jsonOf(t, pick.ReplyLine{Event: []byte(jsonOf(t, e))}), `{"done":true}`)
		n.reply = answer
		switch i % 25 {
		case 3:
			n.ready, n.reply, missing["not ready, and silent"] = "False", hanging, append(missing["not ready, and silent"], n.name)
			continue
		case 7:
			n.reply, missing["Error from server"] = unreachable(i/25), append(missing["Error from server"], n.name)
			continue
		case 11, 24:
			n.reply = func(ctx context.Context, verb string, out io.Writer) error {
				time.Sleep(slowness)
				return answer(ctx, verb, out)
			}
		}
		answering = append(answering, n.name+"/1")
	}
	return c, answering, missing
}

func TestFiveHundredNodes(t *testing.T) {
	set(t, &notReadyTimeout, 300*time.Millisecond)
	c, answering, missing := fiveHundred(t, 400*time.Millisecond)
	phrases := []string{"40 of 500 nodes did not answer"}
	for reason, nodes := range missing {
		phrases = append(phrases, strings.Join(nodes, ", ")+": "+reason)
	}
	c.run("tail --since 1d --json").check(t, incomplete, phrases...).lists(t, strings.Join(answering, " "))
	c.change(func() {
		if c.mostAtOnce < 2 || c.mostAtOnce > defaultConcurrency {
			t.Errorf("%d nodes were asked at once", c.mostAtOnce)
		}
	})
}

// BenchmarkFiveHundredNodes has the real timeouts, and nodes that take 2 s.
func BenchmarkFiveHundredNodes(b *testing.B) {
	c, answering, _ := fiveHundred(b, 2*time.Second)
	for b.Loop() {
		c.run("tail --json").check(b, incomplete, "40 of 500").lists(b, strings.Join(answering[len(answering)-10:], " "))
	}
}

func TestAnInterruptStopsEveryKubectl(t *testing.T) {
	c, asked, stopped := newStandIn(t), make(chan bool), make(chan bool)
	c.addEmpty("a").reply = func(ctx context.Context, _ string, _ io.Writer) error {
		close(asked)
		<-ctx.Done()
		close(stopped)
		return errors.New("stopped")
	}
	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-asked; cancel() }()
	var stdout, stderr screen
	status := c.start(ctx, "tail --timeout 1h", &stdout, &stderr)
	outcome{stdout.String(), stderr.String(), status}.check(t, interrupted).lists(t, "")
	<-stopped
}
