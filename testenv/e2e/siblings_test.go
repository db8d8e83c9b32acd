//go:build guest

package e2e

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

// Two nodes that are containers have a workload at the same path. Each has a daemon as a service and one as a pod.
func TestSiblingNodesReportOnlyTheirOwnKills(t *testing.T) {
	const app = "/system.slice/app.service"
	first, second := scene.NewNode(t, "/docker/"+scene.ContainerID(), limits{}), scene.NewNode(t, "/docker/"+scene.ContainerID(), limits{})
	nodes := []struct {
		*scene.Node
		limit          int
		ebpf, fallback *scene.NodeDaemon
	}{
		{first, 24, first.NewService("--source=ebpf"), first.NewPod("--source=fallback")},
		{second, 32, second.NewPod("--source=ebpf"), second.NewService("--source=fallback")},
	}
	for _, n := range nodes {
		n.ebpf.Launch()
		n.fallback.Launch()
	}
	for _, n := range nodes {
		n.ebpf.WaitReady()
		n.fallback.WaitReady()
	}
	for _, n := range nodes {
		victim := n.Start(n.NewCgroup(app, limits{Limit: n.limit}), "exec oomwhy balloon 99M --step 4M --interval 400ms")
		victim.WaitKilled()
		pid, _ := strconv.Atoi(strings.Fields(victim.Stdout())[0])
		kill := want{"kind": "oom_kill", "memory.limit_bytes": n.limit * mib}
		for _, d := range []*scene.NodeDaemon{n.ebpf, n.fallback} {
			d.WaitEvent(kill).Expect(t, want{
				"workload.cgroup": app, "workload.unit": "app.service", "domain.cgroup": app, "limitation.reason": "limit_exceeded",
				"victims.0.comm": "oomwhy", "victims.0.cgroup": app, "history.1.usage_bytes": between{0, float64(n.limit * mib)},
			})
		}
		n.ebpf.WaitEvent(kill).Expect(t, want{
			"victims.0.pid": pid, "trigger.pid": pid, "trigger.cgroup": app, "processes.0.pid": pid, "processes.0.cgroup": app, "diagnosis.cause": "heap",
		})
	}
	time.Sleep(scene.GapTime)
	for _, n := range nodes {
		for _, d := range []*scene.NodeDaemon{n.ebpf, n.fallback} {
			if len(d.Incidents()) != 1 {
				t.Errorf("%v reported more than its node's kill:\n%s", d.Flags, d.Client("tail", "--after=0"))
			}
			// Cgroup v1 has no count of one node's kills, and status must say so.
			status := d.Client("status")
			if strings.Contains(status, "only a part") || strings.Contains(status, "cannot be counted") == scene.Unified() {
				t.Errorf("%v has the status\n%s", d.Flags, status)
			}
		}
	}
}
