//go:build apiserver

package apiserver

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"
)

const chart = "../../deploy/helm/oomwhy"

func (c *cluster) tryHelm(args ...string) (string, error) { return c.run(c.helmFile, "", args...) }

func (c *cluster) helm(t *testing.T, args ...string) string {
	t.Helper()
	out, err := c.tryHelm(args...)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

// testChart starts with the manifests applied, and replaces them.
func (c *cluster) testChart(t *testing.T) {
	c.kubectl(t, "create", "namespace", "ops")
	install := []string{"upgrade", "--install", "oomwhy", chart, "--namespace=ops", "--set=image.repository=registry.test/oomwhy"}
	if _, err := c.tryHelm(install...); err == nil || !strings.Contains(err.Error(), `ClusterRole "oomwhy"`) {
		t.Fatalf("a second daemon for each node was not refused: %v", err)
	}
	c.kubectl(t, "delete", "-k", manifests, "--wait=false")

	t.Log(c.helm(t, install...))
	pods := c.awaitPods(t, "ops", "oomwhy")
	c.expectRights(t, "ops")

	for name, values := range map[string]string{
		"an upgrade that changes only what `latest` is": "image.tag=latest",
		"an upgrade that turns everything on": "monitoring.podMonitor=true,monitoring.rules=true,monitoring.dashboard=true,sysAdmin=true,privileged=true," +
			"hostNetwork=true,webhook.url=https://chat.test/hook,otlp.endpoint=http://collector.test:4318,otlp.headersSecret.name=otel,caConfigMap.name=trust",
	} {
		c.helm(t, append(install, "--set="+values)...)
		waitFor(t, name+" to replace the pods", func() bool {
			return !slices.ContainsFunc(c.awaitPods(t, "ops", "oomwhy"), func(pod string) bool { return slices.Contains(pods, pod) })
		})
		pods = c.awaitPods(t, "ops", "oomwhy")
		if strings.Contains(values, "monitoring") {
			c.expectMonitoring(t, "ops")
		}
	}

	t.Run("uninstall waits for each node", c.testUninstall)
	t.Run("uninstall fails if a node never answers, and still leaves nothing", func(t *testing.T) {
		c.helm(t, append(install, "--set=unpin.timeoutSeconds=2,kubernetes.requests=false,kubernetes.events=false")...)
		_, err := c.tryHelm("uninstall", "oomwhy", "--namespace=ops")
		t.Log(err)
		if err == nil || !strings.Contains(err.Error(), "oomwhy-unpin") {
			t.Error("want a failure that names the hook")
		}
		c.expectNothingLeft(t)
	})
}

// testUninstall plays the kubelets' part, and the Job's with the Job's own account.
func (c *cluster) testUninstall(t *testing.T) {
	uninstalled := make(chan error, 1)
	go func() {
		_, err := c.tryHelm("uninstall", "oomwhy", "--namespace=ops")
		uninstalled <- err
	}()
	pods := c.awaitPods(t, "ops", "oomwhy-unpin")
	if sets := c.kubectl(t, "-n", "ops", "get", "daemonsets", "-o", "name"); sets != "daemonset.apps/oomwhy-unpin" {
		t.Errorf("the daemons must be deleted before their programs are unpinned, but there are %s", sets)
	}
	setStatus := func(pod, status string) {
		c.kubectl(t, "-n", "ops", "patch", "pod", pod, "--subresource=status", "--type=merge", "-p", `{"status": `+status+`}`)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var states []string
	err := c.clientOf(t, "ops", "oomwhy-unpin").AwaitDaemonSet(ctx, "ops", "oomwhy-unpin", func(state string) {
		if len(states) < len(pods) {
			setStatus(pods[len(states)], `{"conditions": [{"type": "Ready", "status": "True"}]}`)
		}
		states = append(states, state)
	})
	if want := []string{"0 of 2 nodes are done.", "1 of 2 nodes are done.", "2 of 2 nodes are done."}; err != nil || !slices.Equal(states, want) {
		t.Fatalf("got %q and %v", states, err)
	}
	if err := c.clientOf(t, "ops", "oomwhy-unpin").DeleteDaemonSet(ctx, "ops", "oomwhy-unpin"); err != nil {
		t.Errorf("a Job that ran out of time could not clean up: %v", err)
	}
	if len(uninstalled) > 0 {
		t.Fatalf("helm did not wait for the Job: %v", <-uninstalled)
	}
	setStatus(c.kubectl(t, "-n", "ops", "get", "pods", "-l", "job-name=oomwhy-unpin", "-o", "jsonpath={.items[0].metadata.name}"), `{"phase": "Succeeded"}`)
	if err := <-uninstalled; err != nil {
		t.Fatal(err)
	}
	c.expectNothingLeft(t)
}

func (c *cluster) expectNothingLeft(t *testing.T) {
	t.Helper()
	const kinds = "pods,daemonsets,jobs,serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings,resourcequotas,secrets,configmaps,podmonitors,prometheusrules"
	var left []string
	defer func() {
		if len(left) > 0 {
			t.Log("there are still", left)
		}
	}()
	waitFor(t, "the release's objects to go", func() bool {
		left = slices.DeleteFunc(strings.Fields(c.kubectl(t, "-n", "ops", "get", kinds, "-o", "name")), func(name string) bool { return !strings.Contains(name, "oomwhy") })
		return len(left) == 0
	})
}
