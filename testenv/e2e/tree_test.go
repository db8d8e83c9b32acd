//go:build guest

package e2e

import (
	"strings"
	"syscall"
	"testing"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

func TestStatusAndBlameFollowTheTree(t *testing.T) {
	d := scene.StartDaemon(t)
	t.Run("a user's manager is not blamed for its units", func(t *testing.T) {
		manager := scene.NewCgroup(t, "/user.slice/user-1000.slice/user@1000.service", limits{Limit: 48})
		api, indexer := scene.NewCgroup(t, manager.Path+"/api.service", limits{}), scene.NewCgroup(t, manager.Path+"/indexer.service", limits{})
		victim := api.Start("exec " + scene.Balloon(30))
		api.WaitUsage(30)
		indexer.Start(spared + scene.Balloon(24))
		victim.WaitKilled()
		d.In(t).WaitEvent(killOf(api)).Expect(t, want{
			"consumers.0.workload.unit": "api.service", "consumers.1.workload.unit": "indexer.service", "consumers.2": nil,
		})
	})
	t.Run("a kill is on its own session", func(t *testing.T) {
		d := d.In(t)
		theirs := scene.NewCgroup(t, "/user.slice/user-1001.slice/session-9.scope", limits{})
		mine := scene.NewCgroup(t, "/user.slice/user-1000.slice/session-3.scope", limits{Limit: 4})
		mine.Start("exec " + scene.Hog(16)).WaitKilled()
		d.WaitEvent(killOf(mine))
		d.Workload(mine.Path).Expect(t, want{"oom_events": 1})
		d.Workload(theirs.Path).Expect(t, want{"oom_events": 0, "limitation": nil})
	})
	if !scene.Unified() {
		t.Run("a sibling's kills do not make a cgroup stuck", func(t *testing.T) { siblingOfKills(t, d.In(t)) })
		return
	}
	t.Run("limits are read again after -memory and +memory", func(t *testing.T) {
		d := d.In(t)
		c := scene.NewCgroup(t, "/toggled.slice/web.service", limits{Limit: 32})
		d.Workload(c.Path).Expect(t, want{"memory.limit_bytes": 32 * mib})
		d.Signal(syscall.SIGSTOP)
		scene.Shell(t, "cd "+c.Dir+"/..; echo -memory >cgroup.subtree_control; echo +memory >cgroup.subtree_control")
		d.Signal(syscall.SIGCONT)
		d.Workload(c.Path).Expect(t, want{"workload.unit": "web.service", "memory.limit_bytes": nil})
	})
}

// siblingOfKills keeps a cgroup reclaiming at its own limit while its sibling dies, again and again, at the parent's.
func siblingOfKills(t *testing.T, d *scene.Daemon) {
	scene.DropCaches(t)
	parent := scene.NewCgroup(t, "/pair.slice", limits{Limit: 24})
	reader, dying := scene.NewCgroup(t, parent.Path+"/reader.service", limits{Limit: 8}), scene.NewCgroup(t, parent.Path+"/dying.service", limits{})
	reading := reader.Start("echo -1000 >/proc/self/oom_score_adj; for part in $(seq 0 23); do dd if=/data/big of=/dev/null bs=64k count=160 skip=$((part*160)); sleep 0.2; done")
	for reading.Running() {
		dying.Start("sleep 0.2; exec " + scene.Hog(48)).WaitKilled()
	}
	if strings.Contains(d.Stdout(), `"stuck"`) {
		t.Errorf("a cgroup is called stuck:\n%s", d.Client("tail", "--after=0"))
	}
}
