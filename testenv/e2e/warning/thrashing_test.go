//go:build guest

package warning

import (
	"os"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

func TestNodeThrashing(t *testing.T) {
	mglru, _ := os.ReadFile("/sys/kernel/mm/lru_gen/enabled")
	t.Logf("MGLRU: %s", mglru)
	// The daemons run from the disk, so that the node takes their code away as it would anywhere.
	scene.Shell(t, "cp $(which oomwhy) /data/oomwhy; sync")
	// On a slow machine the heap takes long enough to fill to draw a warning, so those are off.
	daemons := bothSources(t, "/data/oomwhy", "0")
	t.Run("a backup", func(t *testing.T) { backUp(t, daemons) })
	if !t.Run("a file beside a heap", func(t *testing.T) { expectNodeEpisode(t, daemons) }) {
		return
	}
	streamTwice(t)
	for _, d := range daemons {
		d.WaitEvent(want{"pressure.phase": "end", "domain.cgroup": "/", "workload.cgroup": "/heap.service"})
		expectNodeState(t, d, 0)
		// The test ends its own services with SIGKILL, and those are events too.
		if others := len(d.Events(nil)) - len(d.Events(want{"kind": "sigkill", "sender.pid": os.Getpid()})); others != 2 {
			t.Errorf("%d events, want a start and an end:\n%s", others, d.Client("tail", "--after=0"))
		}
		scene.ValidateEvents(t, d.Stdout())
	}
	expectScreens(t, daemons[0], daemons[0].Events(nil)[0], "heap.service holds")
}

// backUp writes a file that is larger than RAM and reads it back once, which is no episode.
func backUp(t *testing.T, daemons []*scene.Daemon) {
	c := service(t, "dump", 0)
	defer c.Remove()
	job := c.Start("set -e; dd if=/dev/zero of=/data/dump bs=1M count=550; dd if=/data/dump of=/dev/null bs=16k; rm /data/dump")
	scene.Within(t, 3*scene.Patience, "the backup", func() bool { return !job.Running() })
	if job.Wait() != 0 {
		t.Fatal(job.Stderr())
	}
	for _, d := range daemons {
		if events := d.Events(nil); len(events) > 0 {
			t.Fatalf("a backup raised an event:\n%s", d.In(t).Client("tail", "--after=0"))
		}
	}
}

// expectNodeEpisode reads a file beside a heap: once, which is no episode, and then in a loop.
func expectNodeEpisode(t *testing.T, daemons []*scene.Daemon) {
	heap, reader := service(t, "heap", 0), service(t, "reader", 0)
	heap.Start("exec " + scene.Balloon(300))
	heap.WaitUsage(300)

	backUp(t, daemons)
	scene.DropCaches(t)
	// Paced, so that it lasts long enough to be mistaken for an episode.
	reader.Start("for part in $(seq 0 29); do dd if=/data/big of=/dev/null bs=64k count=160 skip=$((part*160)); sleep 0.05; done").Wait()
	for _, d := range daemons {
		if events := d.Events(nil); len(events) > 0 {
			t.Fatalf("one pass over a file raised an event:\n%s", d.In(t).Client("tail", "--after=0"))
		}
	}

	began := time.Now()
	reader.Start("exec " + scene.LoopOverLargeFile())
	for _, d := range daemons {
		d = d.In(t)
		start := d.WaitEvent(want{"kind": "pressure"})
		start.Expect(t, want{
			"pressure.state": "thrashing", "pressure.phase": "start", "domain.cgroup": "/", "workload.cgroup": heap.Path,
			"pressure.holder.workload.cgroup": heap.Path, "pressure.holder.bytes": between{300 * scene.MiB, 310 * scene.MiB},
			"pressure.grower.workload.cgroup": heap.Path, "pressure.stalled.workload.cgroup": reader.Path,
		})
		after := timeOf(t, start).Sub(began)
		t.Logf("%s, after %.1f s: %s", start.Text("source"), after.Seconds(), start.Text("pressure.message"))
		if after > 10*time.Second {
			t.Errorf("the episode started only after %s", after)
		}
		expectNodeState(t, d, 1)
	}
}

// streamTwice reads a file of six times its limit twice on a busy node, where the second pass refaults every page and stalls.
func streamTwice(t *testing.T) {
	scene.DropCaches(t)
	busy := service(t, "busy", 0)
	defer busy.Remove()
	for range 2 {
		busy.Start("while :; do :; done")
	}
	service(t, "backup", 50).Start("for pass in 1 2; do dd if=/data/big of=/dev/null bs=64k; done").Wait()
}

func expectNodeState(t *testing.T, d *scene.Daemon, want float64) {
	t.Helper()
	if state := scene.Sum(t, d.Metrics(), "oomwhy_node_pressure_state", `state="thrashing"`); state != want {
		t.Errorf("oomwhy_node_pressure_state is %v, want %v", state, want)
	}
}
