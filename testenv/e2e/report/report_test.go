//go:build guest

// Package report shows the history and the report on a real kernel. It starts
// from the state directory of a released binary, which the launcher brings in as oomwhy-released.
package report

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

type want = scene.Want

func TestMain(m *testing.M) { scene.Main(m) }

func mebibytes(from, to float64) scene.Between {
	return scene.Between{from * scene.MiB, to * scene.MiB}
}

func TestTheMorningAfter(t *testing.T) {
	const member = 1000
	d := scene.NewReleasedDaemon(t, "--socket-group", "1000")
	for dir := filepath.Dir(d.Socket); dir != "/tmp" && dir != "/"; dir = filepath.Dir(dir) {
		if err := os.Chmod(dir, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	crash := func() {
		unit := scene.NewCgroup(t, "/system.slice/crash.service", scene.Limits{Limit: 16})
		before := len(d.Events(want{"kind": "oom_kill"}))
		unit.Start("exec " + scene.Hog(32)).WaitKilled()
		scene.Eventually(t, "the kill", func() bool { return len(d.Events(want{"kind": "oom_kill"})) > before })
		unit.Remove()
	}
	scene.NewCgroup(t, "/system.slice", scene.Limits{})

	d.Start()
	crash()
	d.Stop(syscall.SIGTERM)
	d.Program = "oomwhy"
	expectText(t, d.Client("report", "--workload", "crash"), "1 kill,", "crash.service")
	stored := d.Client("tail", "--json", "--after=0")
	d.Start()
	if now := d.Client("tail", "--json", "--after=0"); now != stored {
		t.Errorf("the released daemon's events were\n%s\nand are now\n%s", stored, now)
	}

	idle := scene.NewCgroup(t, "/system.slice/idle.service", scene.Limits{Limit: 400})
	idle.Start("exec " + scene.Balloon(40))
	idle.WaitUsage(40)
	reader := scene.NewCgroup(t, "/system.slice/reader.service", scene.Limits{Limit: 400})
	reader.Start("exec sleep 1d")
	reader.Start("dd if=/data/big of=/dev/null bs=64k count=2400").Wait()
	reader.WaitUsage(140)
	crash()
	crash()
	// The daemon stores news within 15 s.
	time.Sleep(15 * time.Second)

	expect := func(when, text string) {
		t.Helper()
		rows := scene.ParseJSON(t, text).List("workloads")
		for unit, fields := range map[string]want{
			"crash.service": {"kills": 3, "verdict": "too_small", "need_above_bytes": mebibytes(16, 17), "suggested_limit_bytes": mebibytes(24, 40)},
			"idle.service": {
				"kills": 0, "verdict": "wasteful", "provisional": true, "peak_bytes": mebibytes(40, 60), "suggested_limit_bytes": mebibytes(60, 96),
			},
			"reader.service": {"verdict": "wasteful", "peak_bytes": mebibytes(0, 20), "suggested_limit_bytes": mebibytes(16, 40)},
		} {
			found := scene.Select(rows, want{"workload.unit": unit})
			if len(found) != 1 || !found[0].Matches(fields) {
				t.Errorf("%s, %s has the rows %v, want one with %v", when, unit, found, fields)
			}
		}
	}
	asMember := d.ClientCommand("report", "--json")
	asMember.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: member, Gid: member}}
	client := scene.Start(t, asMember)
	if client.Wait() != 0 || client.Stderr() != "" {
		t.Fatalf("a member of the socket's group gets: %s", client.Stderr())
	}
	expect("for a member of the group", client.Stdout())

	d.Stop(syscall.SIGKILL)
	expect("with the daemon killed", d.Client("report", "--json"))
	d.Start()
	expect("after a restart", d.Client("report", "--json"))
	expectText(t, d.Client("report"), "3 kills", "limit_exceeded", "400Mi →", "of limits could be freed", "Provisional")
	expectText(t, d.Client("explain", "cra*"), "The third kill in")
}

func expectText(t *testing.T, screen string, texts ...string) {
	t.Helper()
	t.Log("\n" + screen)
	for _, text := range texts {
		if !strings.Contains(screen, text) {
			t.Errorf("the screen lacks %q", text)
		}
	}
}
