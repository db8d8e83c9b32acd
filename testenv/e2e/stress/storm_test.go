//go:build guest

// Package stress tests storms, crashes and churn. With -soak they are long, and
// with -short the crash storm is brief.
package stress

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

var soak = flag.Bool("soak", false, "10,000 kills and 50,000 cgroups")

func TestMain(m *testing.M) { scene.Main(m) }

func TestStormWithTheDaemonKilledAtRandom(t *testing.T) {
	kills, enough := 1000, 5
	switch {
	case *soak:
		kills = 10000
	case testing.Short():
		kills, enough = 100, 3
	}
	const pinDir = "/sys/fs/bpf/storm"
	t.Cleanup(func() { scene.Shell(t, "oomwhy unpin --pin-dir "+pinDir) })
	d := scene.StartDaemon(t, "--pin-dir", pinDir)
	follower := scene.Start(t, d.ClientCommand("tail", "--json", "-f", "--after=0"))
	scene.NewCgroup(t, "/docker/first", scene.Limits{})

	var wanted []string
	for range kills {
		wanted = append(wanted, scene.ContainerID())
	}
	ids, feed, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer ids.Close()
	command := scene.Storm()
	command.Stdin = ids
	storm := scene.Start(t, command)
	// The kills come in parts, each after a run that reported some has crashed.
	// So the storm lasts for enough such crashes, however fast the machine is.
	nextPart := make(chan struct{}, kills)
	defer close(nextPart)
	go func() {
		defer feed.Close()
		for part := range slices.Chunk(wanted, (kills+enough-1)/enough) {
			fmt.Fprintln(feed, strings.Join(part, "\n"))
			<-nextPart
		}
	}()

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
			nextPart <- struct{}{}
			printed.WriteString(out[:strings.LastIndexByte(out, '\n')+1])
		}
		d.Launch()
	}
	t.Logf("%d crashes, %d of them after the run had reported kills", crashes, working)
	if storm.Wait() != 0 || working < enough {
		t.Fatalf("the storm ended with %d after %d such crashes: %s", storm.Wait(), working, storm.Stderr())
	}
	d.WaitReady()
	scene.Eventually(t, "the follower to have every kill", func() bool { return strings.Count(follower.Stdout(), "\n") >= kills })
	time.Sleep(scene.GapTime)

	journal := d.Client("tail", "--json", "--after=0")
	events := scene.ParseLines(t, journal)
	if len(events) != kills || follower.Stdout() != journal {
		t.Fatalf("%d events in the journal and %d from tail -f, want %d; gaps: %v", len(events), strings.Count(follower.Stdout(), "\n"), kills, scene.Select(events, scene.Want{"kind": "gap"}))
	}
	for i, e := range events {
		e.Expect(t, scene.Want{"seq": i + 1, "workload.container_id": wanted[i], "limitation.reason": "limit_exceeded"})
	}
	// A crash may repeat an event on stdout, and must not skip one.
	seen := map[int64]bool{}
	for _, e := range scene.ParseLines(t, printed.String()+d.Stdout()) {
		e.Expect(t, scene.Want{"workload.container_id": wanted[e.Int("seq")-1]})
		seen[e.Int("seq")] = true
	}
	if len(seen) != kills {
		t.Errorf("the runs printed %d of the %d kills", len(seen), kills)
	}
	metrics := d.Metrics()
	for _, name := range []string{"oomwhy_node_oom_events_total", "oomwhy_oom_events_total"} {
		if sum := scene.Sum(t, metrics, name); sum != float64(kills) {
			t.Errorf("%s adds up to %v, want %d", name, sum, kills)
		}
	}
}

// killInARow has that many containers die as fast as they can, and returns their ids.
func killInARow(t *testing.T, kills int) map[string]bool {
	scene.NewCgroup(t, "/docker/first", scene.Limits{})
	ids := map[string]bool{}
	var list strings.Builder
	for range kills {
		id := scene.ContainerID()
		ids[id] = true
		list.WriteString(id + "\n")
	}
	storm := scene.Storm()
	storm.Stdin = strings.NewReader(list.String())
	if err := storm.Run(); err != nil {
		t.Fatal(err)
	}
	return ids
}

// The daemon reads nothing until the storm is over, so the default ring must hold all of it.
func TestTheRingHoldsAStormWithItsEvidence(t *testing.T) {
	const kills = 200
	d := scene.StartDaemon(t, "--source=ebpf")
	d.Signal(syscall.SIGSTOP)
	unreported := killInARow(t, kills)
	d.Signal(syscall.SIGCONT)
	scene.Eventually(t, "every kill", func() bool { return strings.Count(d.Stdout(), "\n") >= kills })
	for _, e := range d.Events(nil) {
		e.Expect(t, scene.Want{"limitation.reason": "limit_exceeded", "processes.0.pid": e.Int("victims.0.pid"), "process_count": 1})
		// BusyBox's dd cuts its own arguments at each "=", so the event has eight, none of which is known to be harmless.
		e.Expect(t, scene.Want{"victims.0.cmdline": "/bin/busybox dd" + strings.Repeat(" ***", 8)})
		delete(unreported, e.Text("workload.container_id"))
	}
	if len(unreported) > 0 {
		t.Errorf("%d of %d kills have no event", len(unreported), kills)
	}
}

// The fallback may lose a kill whose cgroup is gone, but must say so, and must never name the wrong one.
func TestFallbackAccountsForAStorm(t *testing.T) {
	const kills = 200
	d := scene.StartDaemon(t, "--source=fallback")
	unreported := killInARow(t, kills)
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
