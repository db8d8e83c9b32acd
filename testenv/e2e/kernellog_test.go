//go:build guest

package e2e

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

func TestExplainWithoutADaemon(t *testing.T) {
	// The kernel prints ten reports in five seconds, and an earlier test may have used them up.
	time.Sleep(5 * time.Second)
	c, id := scene.NewContainer(t, limits{Limit: 32})
	c.Start("exec " + scene.Balloon(64)).WaitKilled()
	killed := time.Now()
	scene.Write(t, "/dev/kmsg", "<3>Out of memory: Killed process 1 (forged) total-vm:8kB, anon-rss:4kB, file-rss:0kB, shmem-rss:0kB\n")

	var notices strings.Builder
	explain := exec.Command("oomwhy", "explain")
	explain.Stderr = &notices
	screen, err := explain.Output()
	t.Logf("%s%s", &notices, screen)
	if err != nil || !strings.Contains(notices.String(), "no daemon is running and there is no journal, so this is read from this boot's kernel log") {
		t.Fatalf("explain ended with %v", err)
	}
	expectScreen(t, string(screen), id[:12], "limit_exceeded", "32 MiB")

	kill := scene.ParseJSON(t, scene.Shell(t, "oomwhy explain --json 2>/dev/null"))
	kill.Expect(t, want{"source": "log", "workload.container_id": id, "limitation.scope": "own", "diagnosis.cause": "heap"})
	if at, err := time.Parse(time.RFC3339, kill.Text("time")); err != nil || killed.Sub(at).Abs() > scene.Patience {
		t.Errorf("the kill at %s is dated %q", killed, kill.Text("time"))
	}

	t.Run("a new daemon does not record it", func(t *testing.T) {
		d := scene.NewDaemon(t, "--source=fallback")
		d.Start()
		expectScreen(t, d.Client("explain"), id[:12])
		if events := d.Events(nil); len(events) != 0 {
			t.Errorf("the daemon has the events %s", events)
		}
	})
}

func TestTheFallbackPassesOnTheKernelsReport(t *testing.T) {
	// As above, the kill must not be past the log's rate limit.
	time.Sleep(5 * time.Second)
	d := scene.NewDaemon(t, "--source=fallback")
	d.Start()
	c, _ := scene.NewContainer(t, limits{Limit: 32})
	survivor := c.Start("echo in; exec sleep 1000")
	scene.Eventually(t, "the survivor", func() bool { return survivor.Stdout() != "" })
	c.Start("exec " + scene.Balloon(64)).WaitKilled()
	d.WaitEvent(want{"kind": "oom_kill"}).Expect(t, want{
		"process_count": 2, "processes.0.comm": "oomwhy", "processes.1.comm": "sleep", "processes.1.cgroup": c.Path,
		"process_groups.1.cgroup": c.Path, "victims.0.swap_bytes": 0, "memory.split_read": "at_kill", "diagnosis.cause": "heap",
	})
}
