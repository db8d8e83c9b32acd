//go:build apiserver

package apiserver

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const manifests = "../../deploy/kubernetes"

func TestAgainstAPIServer(t *testing.T) {
	c := startCluster(t)
	t.Log(c.kubectl(t, "version"))
	c.createOperatorKinds(t)

	t.Run("without its quota the DaemonSet gets no pod", func(t *testing.T) {
		c.kubectl(t, "apply", "-f", manifests+"/namespace.yaml", "-f", manifests+"/rbac.yaml", "-f", manifests+"/daemonset.yaml")
		waitFor(t, "the refusal", func() bool {
			return strings.Contains(c.kubectl(t, "-n", "oomwhy", "get", "events"), "insufficient quota")
		})
	})
	c.kubectl(t, "apply", "-k", manifests)
	t.Run("each node that can run a pod gets one", func(t *testing.T) { c.awaitPods(t, "oomwhy", "oomwhy") })
	t.Run("the account may do no more than it needs", func(t *testing.T) { c.expectRights(t, "oomwhy") })
	t.Run("requests and Events", c.testCalls)
	t.Run("missing rights hold Events, and a namespace that is gone does not", c.testRefusals)
	t.Run("the Operator's objects apply", func(t *testing.T) {
		c.kubectl(t, "apply", "-k", manifests+"/monitoring")
		c.expectMonitoring(t, "oomwhy")
	})
	t.Run("the components do what the chart's values do", c.testComponents)
	t.Run("the same nodes are unpinned", func(t *testing.T) {
		c.kubectl(t, "apply", "-k", manifests+"/unpin")
		c.awaitPods(t, "oomwhy-unpin", "oomwhy-unpin")
	})
	t.Run("the chart", c.testChart)
}

// awaitPods returns the pods of a DaemonSet, once the nodes that can run oomwhy have one each, and no other is meant to.
// Pod Security, the priority class and the quota are checked only as a pod is made.
func (c *cluster) awaitPods(t *testing.T, namespace, name string) []string {
	t.Helper()
	pods := func(field string) []string {
		return strings.Fields(c.kubectl(t, "-n", namespace, "get", "pods", "-l", "app.kubernetes.io/name="+name, "-o", "jsonpath={.items[*]"+field+"}"))
	}
	waitFor(t, "two pods of "+name, func() bool {
		counts, _ := c.try("", "-n", namespace, "get", "daemonset", name, "-o", "jsonpath={.status.desiredNumberScheduled} {.status.updatedNumberScheduled}")
		return counts == "2 2"
	})
	if nodes := pods(".spec.affinity..matchFields[0].values[0]"); !slices.Equal(slices.Sorted(slices.Values(nodes)), []string{"amd64", "arm64"}) {
		t.Errorf("%s has pods for %v", name, nodes)
	}
	return pods(".metadata.name")
}

func (c *cluster) expectRights(t *testing.T, namespace string) {
	t.Helper()
	rights := func(account string) (rows []string) {
		for row := range strings.Lines(c.kubectl(t, "-n", namespace, "auth", "can-i", "--list", "--as=system:serviceaccount:"+namespace+":"+account)) {
			rows = append(rows, strings.Join(strings.Fields(row), " "))
		}
		return rows
	}
	everyones := rights("other")
	extra := slices.DeleteFunc(rights("oomwhy"), func(row string) bool { return slices.Contains(everyones, row) })
	slices.Sort(extra)
	want := []string{"events [] [] [create patch]", "pods [] [] [list watch]", "securitycontextconstraints.security.openshift.io [] [privileged] [use]"}
	if diff := cmp.Diff(want, extra); diff != "" {
		t.Error(diff)
	}
}

// createOperatorKinds leaves their schemas out. testenv/chart checks the objects with the Operator's own types.
func (c *cluster) createOperatorKinds(t *testing.T) {
	for _, kind := range []string{"PodMonitor", "PrometheusRule"} {
		plural := strings.ToLower(kind) + "s"
		c.pipe(t, fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]s.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: {kind: %[1]s, plural: %[2]s}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`, kind, plural), "create", "-f", "-")
		waitFor(t, plural+" to be served", func() bool {
			_, err := c.try("", "get", plural)
			return err == nil
		})
	}
}

// expectMonitoring looks for the objects as kube-prometheus-stack and its Grafana do.
func (c *cluster) expectMonitoring(t *testing.T, namespace string) {
	t.Helper()
	for kind, selector := range map[string]string{
		"podmonitors": "release=kube-prometheus-stack", "prometheusrules": "release=kube-prometheus-stack", "configmaps": "grafana_dashboard=1",
	} {
		if found := c.kubectl(t, "-n", namespace, "get", kind, "-l", selector, "-o", "jsonpath={.items[*].metadata.name}"); found != "oomwhy" {
			t.Errorf("the %s with %s are %q", kind, selector, found)
		}
	}
}

// testComponents turns them on as the comment in kustomization.yaml shows.
func (c *cluster) testComponents(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(manifests)); err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(dir + "/kustomization.yaml")
	if err == nil {
		err = os.WriteFile(dir+"/kustomization.yaml", []byte(strings.NewReplacer("# components:", "components:", "#   - ", "  - ").Replace(string(text))), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	podOf := func(objects string) string {
		return c.pipe(t, objects, "apply", "--dry-run=server", "-f", "-", "-o", `jsonpath={.items[?(@.kind=="DaemonSet")].spec.template}`)
	}
	got := podOf(c.kubectl(t, "kustomize", dir))
	want := podOf(c.helm(t, "template", "oomwhy", chart, "--namespace=oomwhy", "--no-hooks", "--set=sysAdmin=true,rootMountPropagation=None"))
	if got != want || !strings.Contains(got, "SYS_ADMIN") {
		t.Errorf("kustomize gives\n%s\nand the chart\n%s", got, want)
	}
}
