//go:build guest

package node

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

// The node has 1 GiB and no swap, so it drops every program's pages for a long time before it kills.
func TestFreeze(t *testing.T) {
	installDeb(t)
	overrideUnit(t, "WatchdogSec=30")
	restartWith(t, "")
	pid := serviceProperty(t, "MainPID")
	startUnits(t, "containerd", "prometheus", "prometheus-node-exporter")
	runAsUnit(t, "holder", "-p OOMScoreAdjust=-900 "+scene.Balloon(480))
	scene.Shell(t, "sync")
	job := scene.Start(t, exec.Command("systemd-run", strings.Fields("--wait --unit job -p OOMScoreAdjust=500 oomwhy balloon 1G --step 1M --interval 100ms")...))
	scene.Within(t, 20*time.Minute, "the job's end", func() bool { return !job.Running() })

	kill := awaitEvents(t, 1, killOfUnit("job"))[0]
	awaitEvents(t, 1, scene.Want{"kind": "pressure", "pressure.phase": "end"})
	t.Log("\n" + scene.Shell(t, "oomwhy tail --after=0"))
	starts := recorded(t, scene.Want{"kind": "pressure", "pressure.phase": "start"})
	if len(starts) != 1 || starts[0].Int("seq") > kill.Int("seq") {
		t.Fatalf("%d episodes, want one that starts before the kill", len(starts))
	}
	starts[0].Expect(t, scene.Want{"pressure.state": "thrashing", "domain.cgroup": "/"})
	if now := serviceProperty(t, "MainPID"); now != pid {
		t.Errorf("the daemon was restarted: pid %s, then %s", pid, now)
	}
}
