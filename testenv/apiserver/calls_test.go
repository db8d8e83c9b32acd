//go:build apiserver

package apiserver

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/kube"
	"github.com/oomwhy/oomwhy/collector/workload"
	"github.com/oomwhy/oomwhy/exporter/output/kubeevents"
)

const (
	staticHash  = "406465e6a6994270026e9dbc2209efbe"
	containerID = "358ec0a8cdb12a5e200da4eca4b27a956ac54f7b119aa2f4f8379f7134d01139"
)

// node is the daemon's Kubernetes side, holding only the shipped account's token.
type node struct {
	pods      *kube.Pods
	directory *workload.Directory
	poster    *kubeevents.Poster
}

func (c *cluster) testCalls(t *testing.T) {
	c.kubectl(t, "create", "namespace", "shop")
	c.kubectl(t, "-n", "shop", "create", "serviceaccount", "default")
	api := c.createPod(t, "api-0", "n1", "{}")
	elsewhere := c.createPod(t, "api-1", "n2", "{}")
	n := c.startNode(t)
	n.waitForRequest(t, api, 64<<20)
	if n.pods.Find(elsewhere) != nil {
		t.Error("another node's pod was read")
	}

	// Created after the list, so it can only arrive by the watch.
	c.createPod(t, "etcd-n1", "n1", fmt.Sprintf("{kubernetes.io/config.hash: %s, kubernetes.io/config.mirror: %[1]s}", staticHash))
	n.waitForRequest(t, staticHash, 64<<20)

	const resized = `{"name": "app", "resources": {"requests": {"memory": "0.25Gi"}}}`
	c.kubectl(t, "-n", "shop", "patch", "pod", "api-0", "--subresource=resize", "-p", `{"spec": {"containers": [`+resized+`]}}`)
	c.reportStatus(t, "api-0", "0.25Gi")
	n.waitForRequest(t, api, 256<<20)

	for pod, uid := range map[string]string{"api-0": api, "etcd-n1": staticHash} {
		n.kill(uid)
		c.waitForDescribe(t, pod, "Warning OOMKilled", "oomwhy request_exceeded: app was over its request.")
		n.kill(uid)
		n.kill(uid)
		described := c.waitForDescribe(t, pod, "(x3 over ")
		if strings.Count(described, "OOMKilled") != 1 || strings.Contains(described, "indexer") {
			t.Errorf("want one Event that does not name the trigger, got %s", described)
		}
	}
	c.kubectl(t, "-n", "shop", "patch", "pod", "api-0", "--subresource=status", "--type=merge", "-p",
		`{"status": {"phase": "Failed", "reason": "Evicted", "message": "The node was low on resource: memory. "}}`)
	waitFor(t, "the eviction to be seen with the shipped rules", func() bool { return len(n.pods.TakeEvicted()) == 1 })
	if err := n.pods.Err(); err != nil || n.poster.Drops() != 0 {
		t.Errorf("trouble %v and %d drops, want none", err, n.poster.Drops())
	}
}

func (c *cluster) createPod(t *testing.T, name, node, annotations string) (uid string) {
	uid = c.pipe(t, fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: %s, annotations: %s}
spec:
  nodeName: %s
  containers:
    - {name: app, image: "shop/api:4", resources: {requests: {memory: 64Mi}, limits: {memory: 1Gi}}}
`, name, annotations, node), "-n", "shop", "create", "-f", "-", "-o", "jsonpath={.metadata.uid}")
	c.reportStatus(t, name, "64Mi")
	return uid
}

// reportStatus does what the kubelet would.
func (c *cluster) reportStatus(t *testing.T, pod, request string) {
	c.kubectl(t, "-n", "shop", "patch", "pod", pod, "--subresource=status", "--type=merge", "-p", fmt.Sprintf(
		`{"status": {"containerStatuses": [{"name": "app", "containerID": "containerd://%s", "resources": {"requests": {"memory": %q}}}]}}`,
		containerID, request))
}

// clientOf has only the rights of a service account.
func (c *cluster) clientOf(t *testing.T, namespace, account string) *kube.Client {
	token := c.write(t, "token", c.kubectl(t, "-n", namespace, "create", "token", account))
	client, err := kube.NewClient(kube.Config{Server: c.Server, TokenFile: token, CAFile: c.CAFile, Node: "n1"})
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func (c *cluster) startNode(t *testing.T) *node {
	client := c.clientOf(t, "oomwhy", "oomwhy")
	log := zerolog.New(t.Output())
	n := &node{pods: kube.NewPods(client, log)}
	n.directory = workload.NewDirectory(workload.Config{Rootfs: t.TempDir(), Pods: n.pods, Log: log})
	n.poster = kubeevents.New(client, n.pods, "n1", log)
	var running sync.WaitGroup
	for _, run := range []func(context.Context){n.pods.Run, n.poster.Run} {
		running.Go(func() { run(t.Context()) })
	}
	t.Cleanup(running.Wait)
	t.Cleanup(n.directory.Close)
	return n
}

func (n *node) describe(podUID string) workload.Details {
	return n.directory.Describe(workload.Identify("/kubepods/burstable/pod" + podUID + "/" + containerID))
}

func (n *node) waitForRequest(t *testing.T, podUID string, want uint64) {
	t.Helper()
	waitFor(t, fmt.Sprintf("a request of %d bytes for pod %s", want, podUID), func() bool {
		request := workload.Request(n.describe(podUID), workload.Evidence{})
		return request.RequestSource == event.RequestFromKubernetes && *request.RequestBytes == want
	})
}

func (n *node) kill(podUID string) {
	victim := n.describe(podUID).Workload
	n.poster.Offer(&event.Event{
		Kind: event.KindOOMKill, Seq: 7, Time: time.Now(), Workload: &victim,
		Limitation: &event.Limitation{Reason: event.ReasonRequestExceeded, Message: victim.Name + " was over its request."},
		Trigger:    &event.Process{Comm: "indexer", Cgroup: "/system.slice/indexer.service"},
	})
}

// waitForDescribe returns the Events that `kubectl describe pod` shows, once they hold each phrase.
func (c *cluster) waitForDescribe(t *testing.T, pod string, phrases ...string) (events string) {
	t.Helper()
	defer func() { t.Logf("kubectl describe pod %s: %s", pod, events) }()
	waitFor(t, fmt.Sprintf("%q on pod %s", phrases, pod), func() bool {
		_, events, _ = strings.Cut(c.kubectl(t, "-n", "shop", "describe", "pod", pod), "\nEvents:")
		events = strings.Join(strings.Fields(events), " ")
		for _, phrase := range phrases {
			if !strings.Contains(events, phrase) {
				return false
			}
		}
		return true
	})
	return events
}
