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
		report := scene.ParseJSON(t, text)
		report.Expect(t, want{"freeable_limit_bytes": nil, "freeable_request_bytes": nil})
		rows := report.List("workloads")
		for unit, fields := range map[string]want{
			"crash.service": {"kills": 3, "verdict": "too_small", "need_above_bytes": mebibytes(16, 17), "suggested_limit_bytes": mebibytes(24, 40)},
			// Both are far below their limits, but were watched for less than a day.
			"idle.service": {
				"kills": 0, "verdict": "fits", "provisional": true, "peak_bytes": mebibytes(40, 60), "suggested_limit_bytes": mebibytes(400, 400),
			},
			"reader.service": {"verdict": "fits", "peak_bytes": mebibytes(0, 20), "suggested_request_bytes": mebibytes(0, 24), "suggested_limit_bytes": mebibytes(400, 400)},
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
	expectText(t, d.Client("report"), "3 kills", "limit_exceeded", "too small", "16Mi →")
	expectText(t, d.Client("report", "--all"), "idle.service", "Provisional")
	expectText(t, d.Client("explain", "cra*"), "The third kill in")
}

func TestTheReportGivesTheAdviceOfTheDiagnosis(t *testing.T) {
	d := scene.StartDaemon(t)
	scene.NewCgroup(t, "/system.slice", scene.Limits{})
	// kill runs a unit until it dies, and returns the event and then the unit's row.
	kill := func(name string, limits scene.Limits, script string) (event, row scene.JSON) {
		t.Helper()
		own := want{"kind": "oom_kill", "workload.unit": name}
		unit, before := scene.NewCgroup(t, "/system.slice/"+name, limits), len(d.Events(own))
		unit.Start("exec " + script).WaitKilled()
		scene.Eventually(t, "the kill", func() bool { return len(d.Events(own)) > before })
		unit.Remove()
		rows := scene.Select(scene.ParseJSON(t, d.Client("report", "--json")).List("workloads"), want{"workload.unit": name})
		if len(rows) != 1 {
			t.Fatalf("%s has the rows %v", name, rows)
		}
		return d.Events(own)[before], rows[0]
	}

	const upload = "/tmp/upload"
	t.Cleanup(func() { _ = os.Remove(upload) })
	event, row := kill("uploads.service", scene.Limits{Limit: 16}, "dd if=/dev/zero of="+upload+" bs=64k count=1000")
	event.Expect(t, want{"diagnosis.cause": "shared_memory"})
	row.Expect(t, want{"verdict": "needs_fix", "fix": event.Text("diagnosis.fix"), "suggested_limit_bytes": nil})

	for _, verdict := range []string{"growing", "growing", "leaking", "leaking"} {
		event, row = kill("leak.service", scene.Limits{Limit: 48}, "oomwhy balloon 200M --step 1M --interval 200ms")
		event.Expect(t, want{"diagnosis.cause": "heap", "diagnosis.trend": "steady_growth"})
		row.Expect(t, want{"verdict": verdict, "suggested_limit_bytes": nil})
	}
	// The balloon takes 5 MiB a second, or less on a busy machine.
	row.Expect(t, want{"kills": 4, "leak_bytes_per_hour": mebibytes(1*3600, 8*3600)})
	expectText(t, d.Client("report"), "Fix for uploads.service: ", "A leak has no right size")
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
