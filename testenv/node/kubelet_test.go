//go:build guest

package node

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

const (
	manifestDir = "/run/kubelet-manifests"
	// kubeletAddress is the read-only port.
	kubeletAddress = "127.0.0.1:10255"
)

const containerdConfig = `version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "busybox:test"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = {SystemdCgroup = true}
`

const kubeletConfig = `
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: systemd
address: 127.0.0.1
readOnlyPort: 10255
authentication: {webhook: {enabled: false}, anonymous: {enabled: true}}
authorization: {mode: AlwaysAllow}
makeIPTablesUtilChains: false
`

// With no eviction threshold and nothing reserved, the node runs out before kubepods does, and the kernel acts first.
const standaloneConfig = `
staticPodPath: ` + manifestDir + `
fileCheckFrequency: 2s
evictionHard: {memory.available: "0%"}
crashLoopBackOff: {maxContainerRestartPeriod: 2s}
featureGates: {KubeletCrashLoopBackOffMax: true}
`

func startKubelet(t *testing.T) {
	t.Helper()
	scene.Shell(t, "mkdir -p "+manifestDir)
	runKubelet(t, standaloneConfig, "", imageFile, busyboxImage(t))
}

// runKubelet starts containerd with some images, and a kubelet with more configuration and flags.
func runKubelet(t *testing.T, moreConfig, flags string, images ...string) {
	t.Helper()
	config := t.TempDir() + "/kubelet.yaml"
	scene.Write(t, config, kubeletConfig+moreConfig)
	scene.Set(t, "/etc/containerd/config.toml", containerdConfig)
	startUnits(t, "containerd")
	for _, image := range images {
		scene.Shell(t, "ctr -n k8s.io images import "+image)
	}
	// The kubelet probes pods at the node's address, which may not be a loopback one.
	scene.Shell(t, "busybox ip address replace 192.0.2.1/32 dev lo")
	runAsUnit(t, "kubelet", "kubelet --node-ip 192.0.2.1 --config "+config+" "+flags)
	scene.Within(t, podPatience, "the kubelet to answer", func() bool {
		_, err := scene.Get("tcp", kubeletAddress, "/pods")
		return err == nil
	})
}

// startPod runs a static pod, which the kubelet calls NAME-node, until the test ends.
func startPod(t *testing.T, name, manifest string) {
	t.Helper()
	// The kubelet skips hidden files, so it never reads half a manifest.
	scene.Write(t, manifestDir+"/.new", manifest)
	if err := os.Rename(manifestDir+"/.new", manifestDir+"/"+name); err != nil {
		t.Fatal(err)
	}
	var uid string
	t.Cleanup(func() {
		scene.Shell(t, "rm "+manifestDir+"/"+name)
		scene.Eventually(t, "the end of pod "+name, func() bool {
			scopes, _ := filepath.Glob("/sys/fs/cgroup/kubepods.slice/*/*pod" + uid + ".slice/*.scope")
			return len(scopes) == 0
		})
	})
	scene.Eventually(t, "the kubelet to take pod "+name, func() bool {
		uid = podOf(t, name).Text("metadata.uid")
		return uid != ""
	})
}

// podOf returns what the kubelet knows of a static pod, which may be nothing.
func podOf(t *testing.T, name string) scene.JSON {
	t.Helper()
	pods := scene.ParseJSON(t, fetch(t, "tcp", kubeletAddress, "/pods")).List("items")
	return append(scene.Select(pods, scene.Want{"metadata.name": name + "-node"}), scene.JSON{})[0]
}

// startShopPod runs a pod in the namespace "shop" with one container, "app", that has the given fields.
func startShopPod(t *testing.T, name, restartPolicy, container string) {
	t.Helper()
	startPod(t, name, fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: %s, namespace: shop}
spec:
  hostNetwork: true
  restartPolicy: %s
  terminationGracePeriodSeconds: 1
  volumes: [{name: scratch, emptyDir: {}}]
  containers: [{name: app, imagePullPolicy: Never, volumeMounts: [{name: scratch, mountPath: /scratch}], %s}]
`, name, restartPolicy, container))
}

func killOfPod(name string) scene.Want {
	return scene.Want{"kind": "oom_kill", "workload.namespace": "shop", "workload.pod": name + "-node", "workload.name": "app"}
}

func TestKubelet(t *testing.T) {
	startKubelet(t)
	t.Run("service", func(t *testing.T) {
		installDeb(t)
		t.Run("restarts", testThreeRestarts)
		t.Run("over request", func(t *testing.T) {
			killInShortage(t, "greedy", 64).Expect(t, scene.Want{"limitation.reason": "request_exceeded"})
		})
		t.Run("within request", func(t *testing.T) {
			killInShortage(t, "modest", 600).Expect(t, scene.Want{"limitation.reason": "node_exhausted"})
		})
	})
	t.Run("DaemonSet", testDaemonSet)
}

func testThreeRestarts(t *testing.T) {
	startShopPod(t, "api", "Always", `image: "busybox:test", resources: {requests: {memory: 16Mi}, limits: {memory: 32Mi}},
		command: [sh, -c, 'printf x >>/scratch/runs; [ $(cat /scratch/runs) = xxxx ] && exec sleep 1d; exec `+scene.Hog(64)+`']`)
	ids := map[string]bool{}
	for n := 1; n <= 3; n++ {
		kill := awaitEvents(t, n, killOfPod("api"))[n-1]
		kill.Expect(t, scene.Want{
			"workload.runtime": "containerd", "workload.qos": "burstable", "workload.pod_uid": podOf(t, "api").Text("metadata.uid"),
			"limitation.reason": "limit_exceeded", "limitation.scope": "own", "victims.0.comm": "dd", "victims.1": nil,
		})
		ids[kill.Text("workload.container_id")] = true
	}
	if len(ids) != 3 {
		t.Errorf("the three kills were in containers %v", ids)
	}
	scene.Eventually(t, "the kubelet to count three restarts", func() bool {
		return podOf(t, "api").Matches(scene.Want{"status.containerStatuses.0.restartCount": 3, "status.containerStatuses.0.ready": true})
	})
	expectOneSeries(t, "shop/api-node/app", 3)
}

// killInShortage has a pod hold 500 MiB while a service fills the node. The
// pod's size and its oom_score_adj together make it the victim.
func killInShortage(t *testing.T, pod string, requestMiB float64) scene.JSON {
	t.Helper()
	startShopPod(t, pod, "Never", fmt.Sprintf(`image: "oomwhy:latest", resources: {requests: {memory: %vMi}},
		args: [balloon, 500M, --interval, "0", --hold, 1h]`, requestMiB))
	grown := scene.Want{"workload.pod": pod + "-node", "workload.name": "app", "memory.usage_bytes": scene.Between{500 * scene.MiB, 600 * scene.MiB}}
	scene.Eventually(t, "the pod to grow", func() bool { return len(scene.Select(daemonStatus(t).List("workloads"), grown)) == 1 })

	// While big programs keep paging themselves back in, reclaim makes progress and the kernel kills nobody.
	// This has it kill once pages no longer stay in for a second.
	scene.Set(t, "/sys/kernel/mm/lru_gen/min_ttl_ms", 1000)
	scene.Start(t, exec.Command("systemd-run", "--wait", "--collect", "--unit", "neighbour", "oomwhy", "balloon", "1100M", "--interval", "0")).Wait()

	kill := awaitEvents(t, 1, killOfPod(pod))[0]
	t.Log(kill.Text("limitation.message"))
	// With no API server, the request is known to a thousandth of the node.
	kill.Expect(t, scene.Want{
		"limitation.scope": "node", "domain.cgroup": "/", "memory.request_source": "oom_score_adj",
		"memory.request_min_bytes": scene.Between{(requestMiB - 2) * scene.MiB, requestMiB * scene.MiB},
		"memory.request_max_bytes": scene.Between{requestMiB * scene.MiB, (requestMiB + 2) * scene.MiB},
	})
	return kill
}
