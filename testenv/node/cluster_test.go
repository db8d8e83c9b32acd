//go:build guest

package node

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/testenv/controlplane"
	"github.com/oomwhy/oomwhy/testenv/scene"
)

const (
	// The kubelet limits kubepods to podsMiB, and evicts once less than thresholdMiB of that is left.
	podsMiB, thresholdMiB = 400, 100
	shopPods              = "/api/v1/namespaces/shop/pods"
	// podPatience allows for the kubelet, which under emulation takes long over each step.
	podPatience = 3 * time.Minute
	// neverEvicted leaves a pod to the kernel, without changing its oom_score_adj.
	neverEvicted = "priorityClassName: system-cluster-critical"
)

// cluster is a real kubelet that has joined a real API server, and a daemon that follows its pods.
type cluster struct {
	*controlplane.ControlPlane
	daemon *scene.Daemon
}

func startControlPlane(t *testing.T, bin string) *cluster {
	t.Helper()
	// Package apiserver tests the shipped RBAC. Its roles, and the rest that is off here, only slow the start.
	c := &cluster{ControlPlane: controlplane.Start(t, bin, "--authorization-mode=AlwaysAllow",
		"--enable-priority-and-fairness=false", "--disable-admission-plugins=ServiceAccount", "--watch-cache=false")}
	c.Call(t, http.MethodPost, "/api/v1/namespaces", "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}")
	return c
}

func startCluster(t *testing.T) *cluster {
	t.Helper()
	began := time.Now()
	c := startControlPlane(t, "/payload/bin")
	t.Log("the API server was ready after", time.Since(began).Round(time.Second))
	reservedKiB := scene.Field(t, "/proc/meminfo", "MemTotal:") - podsMiB<<10
	runKubelet(t, fmt.Sprintf("systemReserved: {memory: %dKi}\nevictionHard: {memory.available: %dMi}\n", reservedKiB, thresholdMiB),
		"--kubeconfig "+c.Kubeconfig, busyboxImage(t))
	c.daemon = scene.StartDaemon(t, "--kubernetes.requests", "--kubernetes.server", c.Server,
		"--kubernetes.token-file", c.TokenFile, "--kubernetes.ca-file", c.CAFile)
	t.Log("the kubelet and the daemon were ready after", time.Since(began).Round(time.Second))
	return c
}

// container runs a script, with oomwhy on its PATH. fields are more of its YAML.
func container(name, fields, script string) string {
	return fmt.Sprintf(`{name: %s, image: "busybox:test", imagePullPolicy: Never, command: [sh, -c, %q],
    env: [{name: PATH, value: "/bin:/host"}], volumeMounts: [{name: programs, mountPath: /host}], %s}`, name, script, fields)
}

func requesting(mebibytes int) string {
	return fmt.Sprintf("resources: {requests: {memory: %dMi}}", mebibytes)
}

// createPod binds a pod to the node, and returns its uid. fields are more lines of its spec.
func (c *cluster) createPod(t *testing.T, name string, containers []string, fields ...string) string {
	t.Helper()
	return scene.ParseJSON(t, c.Call(t, http.MethodPost, shopPods, fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata:
  name: %s
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: %[1]s-set, uid: unused, controller: true}]
spec:
  nodeName: node
  hostNetwork: true
  terminationGracePeriodSeconds: 1
  volumes: [{name: programs, hostPath: {path: /payload/bin}}]
  containers: [%s]
  %s
`, name, strings.Join(containers, ", "), strings.Join(fields, "\n  ")))).Text("metadata.uid")
}

// deletePod returns once the kubelet has stopped the pod, so that its request no longer counts.
func (c *cluster) deletePod(t *testing.T, name string) {
	t.Helper()
	c.Call(t, http.MethodDelete, shopPods+"/"+name, "")
	c.await(t, "the end of pod "+name, func() bool {
		return len(scene.ParseJSON(t, c.Call(t, http.MethodGet, shopPods+"?fieldSelector=metadata.name="+name, "")).List("items")) == 0
	})
}

// await polls slowly, to leave the CPUs to the kubelet, and shows the pods if it gives up.
func (c *cluster) await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(podPatience); !holds(); time.Sleep(time.Second) {
		if time.Now().After(deadline) {
			for _, pod := range scene.ParseJSON(t, c.Call(t, http.MethodGet, shopPods, "")).List("items") {
				t.Log(pod.Text("metadata.name"), pod.Get("status"))
			}
			t.Fatalf("waited %s for %s; the events are:\n%s", podPatience, what, c.daemon.In(t).Client("tail", "--after", "0"))
		}
	}
}

func (c *cluster) awaitEvent(t *testing.T, want scene.Want) scene.JSON {
	t.Helper()
	d := c.daemon.In(t)
	c.await(t, fmt.Sprint("an event with ", want), func() bool { return len(d.Events(want)) > 0 })
	return d.Events(want)[0]
}

// awaitUsage waits until a pod's container "app" holds that much.
func (c *cluster) awaitUsage(t *testing.T, pod string, mebibytes float64) {
	t.Helper()
	grown := scene.Want{"workload.pod": pod, "workload.name": "app", "memory.usage_bytes": scene.Between{mebibytes * scene.MiB, podsMiB * scene.MiB}}
	c.await(t, "pod "+pod+" to grow", func() bool { return len(scene.Select(c.daemon.In(t).Status().List("workloads"), grown)) == 1 })
}
