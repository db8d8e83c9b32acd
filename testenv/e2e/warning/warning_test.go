//go:build guest

package warning

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

const leakSeconds = 35

// leak is a command that takes about leakSeconds to fill a size in MiB, and does not stop there.
func leak(size int) string {
	return fmt.Sprintf("exec oomwhy balloon 1G --step %dK --interval 500ms", size<<10/leakSeconds/2)
}

func service(t *testing.T, name string, limit int) *scene.Cgroup {
	return scene.NewCgroup(t, "/"+name+".service", limits{Limit: limit})
}

func TestWarnings(t *testing.T) {
	daemons := bothSources(t, "oomwhy", "10m")
	t.Run("under limits", func(t *testing.T) {
		startNearMisses(t)
		// Its largest process is not the one that grows.
		own := service(t, "leak", 48)
		own.Start("exec " + scene.Balloon(24))
		own.WaitUsage(24)
		podPath, _ := scene.PodPath()
		pod := scene.NewCgroup(t, podPath, limits{Limit: 40})
		sidecar := scene.NewCgroup(t, podPath+"/"+scene.ContainerID(), limits{})
		app := scene.NewCgroup(t, podPath+"/"+scene.ContainerID(), limits{})
		sidecar.Start("exec sleep 600")
		// The kernel must choose the leaker over the larger process.
		leakers := []*scene.Process{own.Start("echo 900 >/proc/self/oom_score_adj; " + leak(22)), app.Start(leak(36))}

		daemons[0].In(t).WaitEvent(want{"kind": "warning", "workload.cgroup": own.Path})
		if left := scene.Sum(t, daemons[0].Metrics(), "oomwhy_memory_seconds_to_limit", "leak.service"); left > leakSeconds {
			t.Errorf("oomwhy_memory_seconds_to_limit is %v", left)
		}
		for _, leaker := range leakers {
			leaker.WaitKilled()
		}
		for _, d := range daemons {
			expectWarned(t, d.In(t), own, own.Path)
			expectWarned(t, d.In(t), app, pod.Path)
			// A reading can fall between a kill and the freeing of its memory.
			scene.Within(t, 5*time.Second, "oomwhy_memory_seconds_to_limit to go", func() bool {
				return len(scene.Samples(t, d.Metrics(), "oomwhy_memory_seconds_to_limit")) == 0
			})
			if warnings := d.Events(want{"kind": "warning"}); len(warnings) != len(leakers) {
				t.Errorf("a near miss drew a warning:\n%s", d.Client("tail", "--after=0"))
			}
		}
	})
	t.Run("on the node", func(t *testing.T) {
		c := service(t, "filler", 0)
		c.Start(leak(int(scene.Field(t, "/proc/meminfo", "MemAvailable:") >> 10))).WaitKilled()
		for _, d := range daemons {
			expectWarned(t, d.In(t), c, "/")
		}
	})
	for _, d := range daemons {
		if warnings := d.Events(want{"kind": "warning"}); len(warnings) != 3 {
			t.Errorf("%d warnings, want one for each of 3 leaks:\n%s", len(warnings), d.Client("tail", "--after=0"))
		}
		scene.ValidateEvents(t, d.Stdout())
	}
	expectScreens(t, daemons[0], daemons[0].WaitEvent(want{"kind": "warning", "domain.cgroup": "/"}), "The node will run out of memory in about")
}

// startNearMisses starts workloads that must draw no warning, and checks at the end that they were still running.
func startNearMisses(t *testing.T) {
	scene.DropCaches(t)
	for name, script := range map[string]string{
		// Paced, so that its page cache grows as a leak would.
		"reader":   "for part in $(seq 0 299); do dd if=/data/big of=/dev/null bs=64k count=32 skip=$((part*32)); sleep 1; done",
		"warm-up":  "exec oomwhy balloon 18M --step 1M --interval 1s --hold 1h",
		"sawtooth": scene.Balloon(16) + " & while oomwhy balloon 16M --step 4M --interval 1s --hold 1s; do :; done",
		"resting":  "exec " + scene.Balloon(34),
	} {
		process := service(t, name, 40).Start(script)
		t.Cleanup(func() {
			if !process.Running() {
				t.Errorf("%s ended: %s", name, process.Stderr())
			}
		})
	}
}

func expectWarned(t *testing.T, d *scene.Daemon, c *scene.Cgroup, domain string) {
	t.Helper()
	kill := d.WaitEvent(want{"kind": "oom_kill", "workload.cgroup": c.Path})
	warnings := d.Events(want{"kind": "warning", "workload.cgroup": c.Path})
	if len(warnings) != 1 {
		t.Errorf("%d warnings for %s:\n%s", len(warnings), c.Path, d.Client("tail", "--after=0"))
		return
	}
	warning := warnings[0]
	lead := timeOf(t, kill).Sub(timeOf(t, warning)).Seconds()
	t.Logf("%s, %.1f s before the kill: %s", warning.Text("source"), lead, warning.Text("warning.message"))
	if lead < 5 {
		t.Errorf("the warning came only %.1f s before the kill", lead)
	}
	warning.Expect(t, want{"domain.cgroup": domain, "warning.seconds_left": between{lead / 2, lead * 2}, "warning.process.cgroup": c.Path})
	if command := warning.Text("warning.process.cmdline"); !strings.HasPrefix(command, "oomwhy balloon 1G") {
		t.Errorf("the process that grows is said to be %q", command)
	}
}

func timeOf(t *testing.T, e scene.JSON) time.Time {
	t.Helper()
	at, err := time.Parse(time.RFC3339Nano, e.Text("time"))
	if err != nil {
		t.Fatal(err)
	}
	return at
}
