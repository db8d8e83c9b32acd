//go:build guest

// Package upgrade hands a node over from a released binary to today's. The
// launcher brings the released one in as oomwhy-released.
package upgrade

import (
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

type want = scene.Want

func TestMain(m *testing.M) { scene.Main(m) }

func TestTodaysDaemonTakesOverFromTheReleasedOne(t *testing.T) {
	const pinDir = "/sys/fs/bpf/upgrade"
	t.Cleanup(func() { scene.Shell(t, "oomwhy unpin --pin-dir "+pinDir) })
	d := scene.NewReleasedDaemon(t, "--pin-dir", pinDir)
	d.Start()

	// The first kill is in a checkpoint. So are the pressure counts, which no event could bring back.
	reader, readerID := scene.NewContainer(t, scene.Limits{Limit: 16})
	reader.Start("dd if=/data/big of=/dev/null bs=64k count=1024").Wait()
	reader.Start("exec " + scene.Hog(32)).WaitKilled()
	ids := []string{readerID}
	stream := d.WaitEvent(want{"kind": "oom_kill"}).Text("stream_id")
	scene.Eventually(t, "pressure to be counted", func() bool {
		return len(scene.Samples(t, d.Metrics(), "oomwhy_pressure_events_total", readerID)) > 0
	})
	reader.Remove()
	pressure := scene.Sum(t, d.Metrics(), "oomwhy_pressure_events_total", readerID)
	d.Stop(syscall.SIGTERM)
	scene.Shell(t, "test -s "+d.StateDir+"/checkpoint.json")
	expectPressureKept(t, d.StateDir, readerID, pressure)

	// The second is only in a segment, and the next two only in the pinned ring.
	d.Start()
	ids = append(ids, scene.KillOne(t))
	d.WaitEvent(want{"workload.container_id": ids[1]})
	oldMetrics := d.Metrics()
	d.Stop(syscall.SIGKILL)
	ids = append(ids, scene.KillOne(t), scene.KillOne(t))

	d.Program = "oomwhy"
	d.Start()
	started := time.Now()
	ids = append(ids, scene.KillOne(t))
	d.WaitEvent(want{"workload.container_id": ids[4]})
	d.SourceOf("oom_kill").Expect(t, want{"source": "ebpf", "up": true})

	time.Sleep(time.Until(started.Add(scene.GapTime)))
	expectKills(t, "today's tail", d.Client("tail", "--json", "--after=0"), stream, ids)
	// The released daemon has printed the first two, as its cursor says.
	expectKills(t, "stdout", d.Stdout(), stream, ids[2:])

	metrics := d.Metrics()
	for _, id := range ids {
		if kills := scene.Sum(t, metrics, "oomwhy_oom_events_total", id); kills != 1 {
			t.Errorf("%s has %v kills", id, kills)
		}
	}
	kills, lost := scene.Sum(t, metrics, "oomwhy_node_oom_events_total"), scene.Sum(t, metrics, "oomwhy_lost_events_total")
	if kills != float64(len(ids)) || lost != 0 {
		t.Errorf("the node has %v kills and %v lost events, want %d and 0", kills, lost, len(ids))
	}
	for line := range strings.Lines(oldMetrics) {
		if strings.HasPrefix(line, "# TYPE ") && !strings.Contains(metrics, line) {
			t.Errorf("today's metrics lack %s", line)
		}
	}
}

func TestTheReleasedSpoolAndHistoryOpenWhole(t *testing.T) {
	if scene.IsFirstRelease(t) {
		t.Skip("the first release stored neither")
	}
	small := t.TempDir()
	scene.Shell(t, "mount -t tmpfs -o size=256k tmpfs "+small)
	t.Cleanup(func() { scene.Shell(t, "umount "+small) })
	d := scene.NewReleasedDaemon(t, "--pressure=false")
	d.StateDir = small + "/state"
	d.Start()
	idle, idleID := scene.NewContainer(t, scene.Limits{Limit: 64})
	idle.Start("exec " + scene.Balloon(20))
	idle.WaitUsage(20)
	rowOfIdle := func() []scene.JSON {
		return scene.Select(scene.ParseJSON(t, d.Client("report", "--json")).List("workloads"),
			want{"workload.container_id": idleID, "peak_bytes": scene.Between{20 * scene.MiB, 40 * scene.MiB}})
	}
	scene.Eventually(t, "the idle container's need", func() bool { return len(rowOfIdle()) == 1 })
	idle.Remove()
	d.Stop(syscall.SIGTERM)
	stored := rowOfIdle()

	// The kills outgrow the segment's last page, and nothing is pinned, so only the spool has the later ones.
	d.Start()
	scene.Shell(t, "dd if=/dev/zero of="+small+"/filler bs=4k || true")
	ids := []string{scene.KillOne(t), scene.KillOne(t), scene.KillOne(t), scene.KillOne(t)}
	stream := d.WaitEvent(want{"workload.container_id": ids[3]}).Text("stream_id")
	d.Stop(syscall.SIGKILL)
	scene.Shell(t, fmt.Sprintf("grep -q %s %s/journal-*.jsonl; rm %s/filler", ids[3], filepath.Dir(d.Socket), small))

	d.Program = "oomwhy"
	d.Start()
	expectKills(t, "today's tail", d.Client("tail", "--json", "--after=0"), stream, ids)
	// Today's daemon adds to the history, and so prunes it, as it stops.
	scene.KillOne(t)
	d.Stop(syscall.SIGTERM)
	if now := rowOfIdle(); len(stored) != 1 || len(now) != 1 || now[0].Get("peak_bytes") != stored[0].Get("peak_bytes") {
		t.Errorf("the released history gave %v, and now gives %v", stored, now)
	}
}

// expectPressureKept starts today's daemon on a copy of the state. Pressure counts outlive only an orderly stop, and the original has a crash to come.
func expectPressureKept(t *testing.T, stateDir, id string, pressure float64) {
	d := scene.NewDaemon(t)
	scene.Shell(t, "cp -a "+stateDir+" "+d.StateDir)
	d.Start()
	if kept := scene.Sum(t, d.Metrics(), "oomwhy_pressure_events_total", id); pressure == 0 || kept < pressure {
		t.Errorf("the pressure count went from %v to %v", pressure, kept)
	}
	d.Stop(syscall.SIGTERM)
}

// expectKills wants these kills, each once and in order, and no gap. The reader's episode may come between them.
func expectKills(t *testing.T, reader, lines, stream string, ids []string) {
	t.Helper()
	var got []string
	for _, e := range scene.ParseLines(t, lines) {
		if e.Text("kind") != "pressure" {
			e.Expect(t, want{"kind": "oom_kill", "stream_id": stream, "limitation.reason": "limit_exceeded"})
			got = append(got, e.Text("workload.container_id"))
		}
	}
	if fmt.Sprint(got) != fmt.Sprint(ids) {
		t.Errorf("%s has the kills %v, want %v", reader, got, ids)
	}
}
