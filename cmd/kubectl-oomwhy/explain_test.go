package main

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/history"
	"github.com/oomwhy/oomwhy/testenv/screentest"
)

// storeRise stores two hours in which the workload of e grew up to e.
func (n *node) storeRise(t *testing.T, e *event.Event) {
	id, batch := history.IDOf(e.Workload), history.NewBatch(e.Time)
	batch.Describe(id, &history.Description{Workload: *e.Workload, LimitBytes: screentest.MiB(56), CeilingBytes: 56 << 20})
	for i := range 24 {
		level := history.Pages(8+2*i) * 256
		batch.Add(id, history.Point{Start: e.Time.Add(-2*time.Hour).Unix() + int64(i)*300, Seconds: 300, Watched: 300, Low: level, Mean: level + 256, Peak: level + 512})
	}
	if _, err := history.In(n.daemon.StateDir).Append(batch); err != nil {
		t.Fatal(err)
	}
}

func TestExplainPrintsWhatTheNodeDoes(t *testing.T) {
	c, last, profile := newStandIn(t), kill("shop", "api-x", 5), screentest.Profile()
	profile.Time, profile.Workload, profile.Profile.KillSeq = last.Time, last.Workload, 2
	c.add("a", kill("shop", "cart-x", 1))
	b := c.add("b", kill("shop", "api-x", 200), last, profile)
	onNode := func(args ...string) string {
		var out screen
		if err := b.oomwhy(t.Context(), &out, append([]string{"explain", "api-x"}, args...)...); err != nil {
			t.Fatal(err)
		}
		return out.String()
	}
	same := func(want string, got outcome) {
		t.Helper()
		if diff := cmp.Diff(want, got.stdout); diff != "" {
			t.Error(diff)
		}
	}
	withoutHistory := onNode()
	b.storeRise(t, last)
	want := onNode()
	if want == withoutHistory || !strings.Contains(want, "The second kill") || !strings.Contains(want, "main.cacheImage") {
		t.Fatalf("the node shows no long chart, earlier kill or profile:\n%s", want)
	}
	same(want, c.run("explain api-x").check(t, 0))
	same(onNode("--json"), c.run("explain api-x -o json").check(t, 0))
	same(onNode("--format", "pprof"), c.run("explain api-x --format pprof").check(t, 0))
	c.run("explain cart-x --format pprof").check(t, failed, "event 1 has no profile")

	c.change(func() { c.forbidden = []string{"exec", "get nodes", "get pod "} })
	same(withoutHistory, c.run("explain api-x").check(t, 0, "you may not exec in the pods, so their logs are read", "a log lacks"))
	same(onNode("--format", "pprof"), c.run("explain api-x --format pprof").check(t, 0, "may not exec"))
	c.run("explain api-x --via exec").check(t, failed, "a, b: Error from server (Forbidden)", "no node answered")
}

func TestWhatExplainTakesForAName(t *testing.T) {
	c, episode, later := newStandIn(t), screentest.Thrashing(), screentest.Thrashing()
	later.Time, later.Workload = time.Now(), kill("shop", "api-y", 0).Workload
	c.add("a", kill("shop", "api-x", 30), kill("bank", "api-x", 20), episode, screentest.Oomd())
	c.add("b", kill("shop", "api-y", 10), later, kill("shop", "cart-x", 5))
	for _, via := range []string{"exec", "logs"} {
		for line, want := range map[string]string{
			"":                    "b/3",
			"api-x":               "a/1",
			"api-x -n bank":       "a/2",
			"bank/api-x/app":      "a/2",
			"pod/api-x":           "a/1",
			"deployment.apps/api": "b/1",
			"api --until 15m":     "a/1",
			"db-0":                "a/3",
			"build.service -A":    "a/4",
			"b/2":                 "b/2",
			"2 --node a":          "a/2",
		} {
			t.Run(via+" "+line, func(t *testing.T) { c.run("explain --json --via "+via+" "+line).check(t, 0, "").lists(t, want) })
		}
	}
	c.run("explain app --json").check(t, 0, `"app" fits several workloads; this is shop/cart-x/app`)
	c.run("explain cart-x -n bank").check(t, failed, `no event of a workload named "cart-x" is on record in the namespace bank; -n names another`)
	c.run("explain 2").check(t, failed, "write a seq as NODE/2")
	c.run("explain a/9").check(t, failed, "a: there is no event 9")
	c.run("explain a/9 --via logs").check(t, failed, "a has no event 9", "a log lacks")
}

func TestExplainAsksOnlyTheNodeOfALivePod(t *testing.T) {
	c := newStandIn(t)
	c.add("a", kill("shop", "api-x", 3), kill("shop", "db-0", 2))
	c.add("b")
	c.addEmpty("dead").reply = unreachable(1)
	c.pods = map[string]string{"api-x": "a", "db-0": "b"}
	c.run("explain api-x --json").check(t, 0).lists(t, "a/1")
	if asked := c.count("exec"); asked != c.count("exec --namespace=oomwhy oomwhy-a-a") {
		t.Errorf("other nodes were asked: %q", c.calls)
	}
	// This pod has moved since its kill.
	c.run("explain db-0 --json").check(t, incomplete, "1 of 3 nodes did not answer", "dead: ").lists(t, "a/2")
	c.run("explain gone-0").check(t, failed, "dead: ", "on the nodes that answered")
}
