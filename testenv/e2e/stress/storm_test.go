//go:build guest

// Package stress tests storms, crashes and churn. With -soak they are long.
package stress

import (
	"flag"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

var soak = flag.Bool("soak", false, "10,000 kills and 50,000 cgroups")

func TestMain(m *testing.M) { scene.Main(m) }

func TestStormWithTheDaemonKilledAtRandom(t *testing.T) {
	kills := 1000
	if *soak {
		kills = 10000
	}
	const pinDir = "/sys/fs/bpf/storm"
	t.Cleanup(func() { scene.Shell(t, "oomwhy unpin --pin-dir "+pinDir) })
	d := scene.StartDaemon(t, "--pin-dir", pinDir, "--pressure=false")
	follower := scene.Start(t, d.ClientCommand("tail", "--json", "-f", "--after=0"))
	scene.NewCgroup(t, "/docker/first", scene.Limits{})

	var list strings.Builder
	for range kills {
		list.WriteString(scene.ContainerID() + "\n")
	}
	command := scene.Storm()
	command.Stdin = strings.NewReader(list.String())
	storm := scene.Start(t, command)

	random := rand.New(rand.NewPCG(1, 2))
	var printed strings.Builder
	crashes, working := 0, 0
	for ; storm.Running(); crashes++ {
		// Half die while they start or read their backlog, and half once they keep up.
		if random.IntN(2) == 0 {
			d.WaitReady()
		}
		time.Sleep(time.Duration(random.Int64N(int64(2 * time.Second))))
		if status := d.Stop(syscall.SIGKILL); status != 137 {
			t.Fatalf("the daemon ended by itself with %d:\n%s", status, d.Stderr())
		}
		if out := d.Stdout(); out != "" {
			working++
			printed.WriteString(out[:strings.LastIndexByte(out, '\n')+1])
		}
		d.Launch()
	}
	t.Logf("%d crashes, %d of them after the run had reported kills", crashes, working)
	if storm.Wait() != 0 || working < 5 {
		t.Fatalf("the storm ended with %d after %d such crashes: %s", storm.Wait(), working, storm.Stderr())
	}
	d.WaitReady()
	scene.Eventually(t, "the follower to have every kill", func() bool { return strings.Count(follower.Stdout(), "\n") >= kills })
	time.Sleep(scene.GapTime)

	journal := d.Client("tail", "--json", "--after=0")
	events, wanted := scene.ParseLines(t, journal), strings.Fields(list.String())
	if len(events) != kills || follower.Stdout() != journal {
		t.Fatalf("%d events in the journal and %d from tail -f, want %d; gaps: %v", len(events), strings.Count(follower.Stdout(), "\n"), kills, scene.Select(events, scene.Want{"kind": "gap"}))
	}
	for i, e := range events {
		e.Expect(t, scene.Want{"seq": i + 1, "workload.container_id": wanted[i], "limitation.reason": "limit_exceeded"})
	}
	for _, e := range scene.ParseLines(t, printed.String()) {
		e.Expect(t, scene.Want{"workload.container_id": wanted[e.Int("seq")-1]})
	}
	metrics := d.Metrics()
	for _, name := range []string{"oomwhy_node_oom_events_total", "oomwhy_oom_events_total"} {
		if sum := scene.Sum(t, metrics, name); sum != float64(kills) {
			t.Errorf("%s adds up to %v, want %d", name, sum, kills)
		}
	}
}

// The fallback may lose a kill whose cgroup is gone, but must say so, and must never name the wrong one.
func TestFallbackAccountsForAStorm(t *testing.T) {
	const kills = 200
	d := scene.StartDaemon(t, "--source=fallback")
	scene.NewCgroup(t, "/docker/first", scene.Limits{})
	unreported := map[string]bool{}
	var list strings.Builder
	for range kills {
		id := scene.ContainerID()
		unreported[id] = true
		list.WriteString(id + "\n")
	}
	storm := scene.Storm()
	storm.Stdin = strings.NewReader(list.String())
	if err := storm.Run(); err != nil {
		t.Fatal(err)
	}
	accounted := func() float64 {
		metrics := d.Metrics()
		return scene.Sum(t, metrics, "oomwhy_node_oom_events_total") + scene.Sum(t, metrics, "oomwhy_unattributed_kills_total")
	}
	scene.Eventually(t, "every kill to be accounted for", func() bool { return accounted() >= kills })
	time.Sleep(scene.GapTime)
	reasons := map[string]int{}
	for _, e := range d.Events(scene.Want{"kind": "oom_kill"}) {
		id, reason := e.Text("workload.container_id"), e.Text("limitation.reason")
		if !unreported[id] || (reason != "limit_exceeded" && reason != "unknown") {
			t.Errorf("reported twice, or wrongly: %s", e)
		}
		delete(unreported, id)
		reasons[reason]++
	}
	t.Logf("of %d kills: %v, and %d in gaps", kills, reasons, len(unreported))
	if sum := accounted(); sum != kills {
		t.Errorf("events and gaps add up to %v, want %d", sum, kills)
	}
}
