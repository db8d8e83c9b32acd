//go:build apiserver

package apiserver

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const manifests = "../../deploy/kubernetes"

func TestAgainstAPIServer(t *testing.T) {
	c := startCluster(t)
	t.Log(c.kubectl(t, "version"))
	c.kubectl(t, "apply", "-k", manifests)

	t.Run("the DaemonSet's pod is admitted", func(t *testing.T) { c.admit(t, "oomwhy") })
	t.Run("the account may do no more than it needs", c.testRights)
	t.Run("requests and Events", c.testCalls)
	t.Run("the PodMonitor applies once its CRD exists", c.testPodMonitor)
	t.Run("the unpin pod is admitted", func(t *testing.T) {
		c.kubectl(t, "apply", "-k", manifests+"/unpin")
		c.kubectl(t, "-n", "oomwhy-unpin", "create", "serviceaccount", "default") // a controller's job
		c.admit(t, "oomwhy-unpin")
	})
}

// admit creates the pod that the DaemonSet controller would. Pod Security and
// the priority class are checked only then.
func (c *cluster) admit(t *testing.T, name string) {
	spec := c.kubectl(t, "-n", name, "get", "daemonset", name, "-o", "jsonpath={.spec.template.spec}")
	pod := fmt.Sprintf(`{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "one"}, "spec": %s}`, spec)
	c.pipe(t, pod, "-n", name, "create", "-f", "-")
}

func (c *cluster) testRights(t *testing.T) {
	rights := func(account string) (rows []string) {
		for row := range strings.Lines(c.kubectl(t, "auth", "can-i", "--list", "--as=system:serviceaccount:oomwhy:"+account)) {
			rows = append(rows, strings.Join(strings.Fields(row), " "))
		}
		return rows
	}
	everyones := rights("other")
	extra := slices.DeleteFunc(rights("oomwhy"), func(row string) bool { return slices.Contains(everyones, row) })
	slices.Sort(extra)
	if diff := cmp.Diff([]string{"events [] [] [create patch]", "pods [] [] [list watch]"}, extra); diff != "" {
		t.Error(diff)
	}
}

func (c *cluster) testPodMonitor(t *testing.T) {
	// The operator's kind, without its schema.
	c.pipe(t, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: podmonitors.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: {kind: PodMonitor, plural: podmonitors}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`, "create", "-f", "-")
	waitFor(t, "the CRD to be served", func() bool {
		_, err := c.try("", "get", "podmonitors")
		return err == nil
	})
	c.kubectl(t, "apply", "-k", manifests+"/monitoring")
	monitor := c.kubectl(t, "-n", "oomwhy", "get", "podmonitor", "oomwhy", "-o",
		"jsonpath={.spec.selector.matchLabels} {.spec.podMetricsEndpoints[0].port} {.spec.podMetricsEndpoints[0].honorLabels}")
	target := c.kubectl(t, "-n", "oomwhy", "get", "daemonset", "oomwhy", "-o",
		"jsonpath={.spec.template.metadata.labels} {.spec.template.spec.containers[0].ports[0].name} true")
	if monitor != target {
		t.Errorf("the PodMonitor has %s, want %s", monitor, target)
	}
}
