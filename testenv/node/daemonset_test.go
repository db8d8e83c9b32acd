//go:build guest

package node

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

func testDaemonSet(t *testing.T) {
	api := startStandInAPI(t)
	t.Cleanup(func() { scene.Shell(t, "rm -rf /var/lib/oomwhy "+daemonSocket) })

	t.Run("reports a kill", func(t *testing.T) {
		startShippedPod(t, "oomwhy", "daemonset.yaml", api)
		scene.Shell(t, "mkdir -p /run/oomwhy; ln -s "+emptyDir(t, "oomwhy", "socket")+"/oomwhy.sock "+daemonSocket)
		expectAllOnEBPF(t, daemonStatus(t))

		startShopPod(t, "cart", "Never", `image: "busybox:test", resources: {requests: {memory: 20Mi}, limits: {memory: 32Mi}},
			command: [sh, -c, 'until [ -e /scratch/go ]; do sleep 1; done; exec `+scene.Hog(64)+`']`)
		exact := scene.Want{"workload.pod": "cart-node", "memory.request_source": "kubernetes", "memory.request_bytes": 20 * scene.MiB}
		scene.Eventually(t, "the pod's request", func() bool { return len(scene.Select(daemonStatus(t).List("workloads"), exact)) > 0 })
		scene.Write(t, emptyDir(t, "cart", "scratch")+"/go", "")

		kill := awaitEvents(t, 1, killOfPod("cart"))[0]
		kill.Expect(t, exact)
		kill.Expect(t, scene.Want{"node": "node", "source": "ebpf", "limitation.reason": "limit_exceeded", "memory.split_read": "at_kill"})
		expectOneSeries(t, "shop/cart-node/app", 1)
		scene.Eventually(t, "a Kubernetes Event", func() bool { return len(api.events) > 0 })
		scene.ParseJSON(t, <-api.events).Expect(t, scene.Want{"type": "Warning", "involvedObject.name": "cart-node"})
		expectWithinItsRequest(t)
	})

	t.Run("unpins", func(t *testing.T) {
		scene.Shell(t, "ls "+daemonPins+"/*")
		startShippedPod(t, "unpin", "unpin/unpin.yaml", nil)
		scene.Eventually(t, "the pins to go", func() bool {
			_, err := os.Stat(daemonPins)
			return err != nil
		})
	})
}

func expectWithinItsRequest(t *testing.T) {
	t.Helper()
	own := scene.Select(daemonStatus(t).List("workloads"), scene.Want{"workload.pod": "oomwhy-node", "workload.name": "oomwhy"})
	if len(own) != 1 {
		t.Fatalf("the daemon lists itself %d times", len(own))
	}
	if warnings := fmt.Sprint(daemonStatus(t).Get("warnings")); strings.Contains(warnings, "can freeze") {
		t.Errorf("the daemon is not locked in memory: %s", warnings)
	}
	memory, resident := own[0], scene.Sum(t, fetch(t, "tcp", daemonAddress, "/metrics"), "process_resident_memory_bytes")
	t.Logf("resident %.0f bytes, working set %d, peak of the cgroup %s", resident, memory.Int("memory.working_set_bytes"),
		scene.Read(t, scene.MemoryRoot()+memory.Text("workload.cgroup")+"/memory.peak"))
	memory.Expect(t, scene.Want{"memory.working_set_bytes": scene.Between{1, float64(memory.Int("memory.request_bytes"))}})
}

func emptyDir(t *testing.T, pod, volume string) string {
	t.Helper()
	return "/var/lib/kubelet/pods/" + podOf(t, pod).Text("metadata.uid") + "/volumes/kubernetes.io~empty-dir/" + volume
}

// startShippedPod runs a shipped DaemonSet's pod as a static one, and waits until it is ready.
func startShippedPod(t *testing.T, name, file string, api *standInAPI) {
	t.Helper()
	spec := shippedPodSpec(t, file)
	// The guest has no pod network, and a static pod can have no service account.
	spec["hostNetwork"] = true
	delete(spec, "serviceAccountName")
	if api != nil {
		api.inject(spec)
	}
	manifest, err := json.Marshal(object{"apiVersion": "v1", "kind": "Pod", "metadata": object{"name": name, "namespace": "oomwhy"}, "spec": spec})
	if err != nil {
		t.Fatal(err)
	}
	startPod(t, name, string(manifest))
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("%v\n%s", podOf(t, name).Get("status"), scene.Shell(t, fmt.Sprintf("cat /var/log/pods/oomwhy_%s-node_*/*/*.log | cut -c -600", name)))
		}
	})
	scene.Eventually(t, "pod "+name+" to be ready", func() bool {
		return podOf(t, name).Matches(scene.Want{"status.containerStatuses.0.ready": true, "status.containerStatuses.0.restartCount": 0})
	})
}

type object = map[string]any

func shippedPodSpec(t *testing.T, file string) object {
	t.Helper()
	documents := yaml.NewDecoder(strings.NewReader(scene.Read(t, deployDir+"/kubernetes/"+file)))
	for {
		var document struct {
			Kind string
			Spec struct{ Template struct{ Spec object } }
		}
		if err := documents.Decode(&document); err != nil {
			t.Fatalf("no DaemonSet in %s: %v", file, err)
		}
		if document.Kind == "DaemonSet" {
			return document.Spec.Template.Spec
		}
	}
}
