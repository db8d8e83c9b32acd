//go:build guest

package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

func TestSigkillsAndLives(t *testing.T) {
	d := scene.StartDaemon(t, "--source=ebpf", "--journal.max-size=1M")
	// run starts the main process of a unit, with a worker beside it.
	run := func(name, script string) (*scene.Cgroup, *scene.Process) {
		c := scene.NewCgroup(t, "/system.slice/"+name+".service", scene.Limits{Limit: 16})
		p := c.Start("set +e; " + script + "; sleep 1000 & echo ready; while :; do sleep 0.2; done")
		scene.Eventually(t, name, func() bool { return p.Stdout() != "" && d.Workload(c.Path).Get("workload") != nil })
		return c, p
	}
	expectScreen := func(name string, first string, parts ...string) {
		t.Helper()
		screen := strings.Join(strings.Fields(d.Client("explain", name)), " ")
		for _, part := range append(parts, first) {
			if !strings.Contains(screen, part) || !strings.HasPrefix(screen, first) {
				t.Errorf("explain %s should begin with %q and hold %q:\n%s", name, first, part, screen)
			}
		}
	}

	orderly, p := run("orderly", "trap exit TERM")
	expectScreen("orderly", "orderly.service is running, and has no event", "COMMAND")
	for _, pid := range orderly.PIDs() {
		if pid != p.PID {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
	p.Stop(syscall.SIGTERM)

	slow, p := run("slow", "trap : TERM")
	p.Signal(syscall.SIGTERM)
	p.Stop(syscall.SIGKILL)
	d.WaitEvent(scene.Want{"kind": "sigkill", "workload.cgroup": slow.Path}).Expect(t, scene.Want{"victims.0.pid": p.PID, "sigkill.after_sigterm_seconds": scene.Between{0, 5}})
	slow.Remove()
	expectScreen("slow", "SIGKILL in slow.service", "This was not memory: a stop ran past its timeout", "TimeoutStopSec")

	shot, p := run("shot", ":")
	scene.Shell(t, fmt.Sprint("kill -9 ", p.PID))
	d.WaitEvent(scene.Want{"kind": "sigkill", "workload.cgroup": shot.Path}).Expect(t, scene.Want{"sender.comm": "sh", "sigkill.after_sigterm_seconds": nil})
	shot.Remove()
	expectScreen("shot", "SIGKILL in shot.service", "as kill -9 does")

	// The same name runs again, and then stops in order.
	shot, p = run("shot", "trap exit TERM")
	expectScreen("shot", "shot.service is running again", "as kill -9 does")
	p.Stop(syscall.SIGTERM)
	shot.Remove()
	expectScreen("shot", "shot.service last ended", "oomwhy explain 2")
	if out, err := d.ClientCommand("explain", "shoot").CombinedOutput(); err == nil || strings.Count(string(out), "\n") != 1 || !strings.Contains(string(out), "nearest: shot.service") {
		t.Errorf("a mistyped name gives %v: %s", err, out)
	}
	if all := d.Events(scene.Want{}); len(all) != 2 {
		t.Fatalf("a worker's kill and the orderly stops should make no event, and there are %v", all)
	}

	// What is ended just after an OOM kill in it was ended for memory.
	job, p := run("job", scene.Hog(32))
	p.Stop(syscall.SIGKILL)
	d.WaitEvent(scene.Want{"kind": "oom_kill", "workload.cgroup": job.Path})
	expectScreen("job", "OOM kill in job.service")

	// A flood comes while the daemon reads nothing, and a kill after it.
	flooded := scene.NewCgroup(t, "/system.slice/flood.service", scene.Limits{})
	d.Signal(syscall.SIGSTOP)
	scene.Shell(t, fmt.Sprintf("for i in $(seq 300); do (echo 0 >%s/cgroup.procs; read pid rest </proc/self/stat; kill -9 $pid) || :; done 2>/dev/null", flooded.Dir))
	victim := scene.KillOne(t)
	d.Signal(syscall.SIGCONT)
	d.WaitEvent(scene.Want{"kind": "oom_kill", "workload.container_id": victim})
	metrics := d.Metrics()
	kept, shed, dropped := len(d.Events(scene.Want{"workload.cgroup": flooded.Path})), scene.Sum(t, metrics, "oomwhy_dropped_total", "ring_share"), scene.Sum(t, metrics, "oomwhy_dropped_total", `"flood"`)
	if kept != 20 || shed == 0 || float64(kept)+shed+dropped != 300 || len(d.Events(scene.Want{"kind": "gap"})) > 0 {
		t.Errorf("of 300, %d were kept, %.0f found the ring's share full and %.0f were dropped; or there is a gap", kept, shed, dropped)
	}
}
