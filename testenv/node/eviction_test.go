//go:build guest

package node

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

// TestCluster's parts share one kubelet, and each starts from what the one before left.
func TestCluster(t *testing.T) {
	c := startCluster(t)
	t.Run("crash loop", c.testCrashLoop)
	if t.Run("eviction", c.testEviction) && t.Run("eviction for a neighbour", c.testEvictionForANeighbour) {
		t.Run("kubepods limit", c.testPodsLimit)
	}
}

func mebibytes(least, most float64) scene.Between {
	return scene.Between{least * scene.MiB, most * scene.MiB}
}

func balloon(mebibytes int, interval string) string {
	return fmt.Sprintf("exec oomwhy balloon %dM --step 16M --interval %s --hold 1h", mebibytes, interval)
}

// show logs a screen, and checks that it matches each pattern.
func show(t *testing.T, screen string, patterns ...string) string {
	t.Helper()
	t.Log("\n" + screen)
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(screen) {
			t.Errorf("that screen lacks %s", pattern)
		}
	}
	return screen
}

func (c *cluster) testCrashLoop(t *testing.T) {
	// This one has only the runtime's files to go by.
	offline := scene.StartDaemon(t, "--source", "fallback")
	c.createPod(t, "api", []string{container("app", "resources: {limits: {memory: 32Mi}}", "exec "+scene.Hog(64))}, neverEvicted)
	defer c.deletePod(t, "api")
	for _, d := range []*scene.Daemon{c.daemon.In(t), offline} {
		var top string
		c.await(t, "top to show the pod between two restarts", func() bool {
			if len(d.Events(scene.Want{"kind": "oom_kill", "workload.pod": "api"})) < 2 {
				return false
			}
			top = d.Client("top")
			return strings.Contains(top, "killed")
		})
		show(t, top, `Memory .* of 2\.\d GiB`, `TREND\nshop/api/app +killed`)
		if status := show(t, d.Client("status"), `idle`); strings.Contains(status+top, "kubepods") || strings.Contains(status+top, ".mount") {
			t.Error("a pod goes by its path, or an idle mount is listed")
		}
	}
	d := c.daemon.In(t)
	show(t, d.Client("status", "--all"), `\.(mount|socket) `, `shop/api/POD`)
	const pressure = "oomwhy_pressure_events_total"
	metrics := d.Metrics()
	if own, all := scene.Sum(t, metrics, pressure, `"shop/api/app"`), scene.Sum(t, metrics, pressure, `pod="api"`); own == 0 || own != all {
		t.Errorf("the container has %v of its pod's %v windows of pressure", own, all)
	}
}

// keepContainer stops the kubelet from removing a pod's container "app", by giving it a log that cannot be deleted.
// The kubelet removes an evicted container while it reads its exit code. Only if the reading
// comes first does a pod that exited with 0 end as "Succeeded", without the reason "Evicted".
func keepContainer(t *testing.T, pod, uid string) {
	t.Helper()
	log := fmt.Sprintf("/var/log/pods/shop_%s_%s/app/0.log.kept", pod, uid)
	scene.Shell(t, "mkdir -p "+log+"/not-empty")
	t.Cleanup(func() { scene.Shell(t, "rm -rf "+log) })
}

func (c *cluster) testEviction(t *testing.T) {
	d := c.daemon.In(t)
	exitsCleanly := "trap 'exit 0' TERM; (" + balloon(336, "500ms") + ") & wait"
	uid := c.createPod(t, "leaky", []string{container("app", requesting(64), exitsCleanly)}, "restartPolicy: Never")
	keepContainer(t, "leaky", uid)
	c.awaitUsage(t, "leaky", 64)
	cgroup := scene.Select(d.Status().List("workloads"), scene.Want{"workload.pod": "leaky", "workload.name": "app"})[0].Text("workload.cgroup")
	live := scene.ParseJSON(t, fetch(t, "unix", d.Socket, "/v1/workload?cgroup="+cgroup))
	live.Expect(t, scene.Want{"workload.pod": "leaky", "processes.0.comm": "oomwhy", "history.1.usage_bytes": mebibytes(0, podsMiB)})

	eviction := c.awaitEvent(t, scene.Want{"kind": "eviction"})
	scene.ParseJSON(t, c.Call(t, http.MethodGet, shopPods+"/leaky", "")).Expect(t, scene.Want{"status.phase": "Succeeded", "status.reason": nil})
	eviction.Expect(t, scene.Want{
		"workload.namespace": "shop", "workload.pod": "leaky", "workload.pod_uid": uid, "workload.owner": "leaky-set",
		"eviction.signal": "memory.available", "eviction.threshold_bytes": thresholdMiB * scene.MiB, "eviction.available_bytes": mebibytes(0, thresholdMiB),
		"memory.usage_bytes": mebibytes(podsMiB-thresholdMiB, podsMiB), "memory.request_bytes": 64 * scene.MiB,
		"history.0.usage_bytes": mebibytes(0, 200), "history.5.usage_bytes": mebibytes(0, podsMiB),
		"domain.cgroup": "/kubepods.slice", "diagnosis.culprit.pod": "leaky", "limitation": nil,
	})
	show(t, d.Client("explain", "leaky"), `Eviction of shop/leaky`, `request 64 MiB`)
}

func (c *cluster) testEvictionForANeighbour(t *testing.T) {
	d := c.daemon.In(t)
	c.createPod(t, "small", []string{container("app", requesting(64), balloon(48, "0"))}, "restartPolicy: Never")
	c.awaitUsage(t, "small", 48)
	c.createPod(t, "agent", []string{container("app", requesting(16), balloon(272, "200ms"))}, neverEvicted)
	defer c.deletePod(t, "agent")
	c.awaitEvent(t, scene.Want{"kind": "eviction", "workload.pod": "small"}).Expect(t, scene.Want{
		"memory.usage_bytes": mebibytes(48, 64), "memory.request_bytes": 64 * scene.MiB, "diagnosis.culprit.pod": "agent",
	})
	show(t, d.Client("explain", "small"), `shop/agent/app`)
	show(t, d.Client("top"), `shop/agent/app`, `shop/small +evicted`)
}

// testPodsLimit also shows that a restart repeats no eviction: both evicted pods are in the
// new daemon's list, and it has read that list by the time that it knows a later pod's request.
func (c *cluster) testPodsLimit(t *testing.T) {
	c.daemon.Stop(syscall.SIGTERM)
	c.daemon.Start()
	d := c.daemon.In(t)
	// The kubelet gives each container half of the pod's request, which "app" alone is far over.
	c.createPod(t, "shared", []string{container("app", "", balloon(240, "0")), container("helper", "", "exec sleep 1d")},
		requesting(280), neverEvicted, "restartPolicy: Never")
	c.awaitUsage(t, "shared", 240)
	c.createPod(t, "greedy", []string{container("app", requesting(16), balloon(512, "200ms"))}, neverEvicted, "restartPolicy: Never")

	// The larger one goes first, and then the other fills kubepods alone.
	for pod, want := range map[string]scene.Want{
		"shared": {"limitation.reason": "node_exhausted", "pod_memory.request_bytes": 280 * scene.MiB, "pod_memory.usage_bytes": mebibytes(240, 280)},
		"greedy": {"limitation.reason": "request_exceeded", "memory.request_bytes": 16 * scene.MiB, "pod_memory": nil},
	} {
		kill := c.awaitEvent(t, scene.Want{"kind": "oom_kill", "workload.pod": pod})
		kill.Expect(t, want)
		kill.Expect(t, scene.Want{"limitation.scope": "node", "domain.cgroup": "/kubepods.slice", "domain.memory.limit_bytes": podsMiB * scene.MiB})
		show(t, d.Client("explain", pod), `The node ran out of memory for pods`)
	}

	show(t, d.Client("tail", "--after", "0"), `eviction +shop/leaky`)
	stored := scene.ParseLines(t, d.Client("tail", "--json", "--after", "0"))
	metrics := d.Metrics()
	events, counted := len(scene.Select(stored, scene.Want{"kind": "eviction"})), scene.Sum(t, metrics, "oomwhy_node_evictions_total")
	if own := scene.Sum(t, metrics, "oomwhy_evictions_total", `pod="leaky"`); events != 2 || counted != 2 || own != 1 {
		t.Errorf("two pods were evicted, with %d events, a count of %v for the node and of %v for one pod", events, counted, own)
	}
	if kills := scene.Sum(t, metrics, "oomwhy_node_oom_events_total"); int(kills) != len(scene.Select(stored, scene.Want{"kind": "oom_kill"})) {
		t.Errorf("%v OOM kills were counted, which is not the number of their events", kills)
	}
}
