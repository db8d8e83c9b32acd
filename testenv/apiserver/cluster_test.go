//go:build apiserver

package apiserver

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/testenv/controlplane"
)

// quotaAsOnGKE admits a pod of a system class only where a quota covers that class.
const quotaAsOnGKE = `
apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
  - name: ResourceQuota
    configuration:
      apiVersion: apiserver.config.k8s.io/v1
      kind: ResourceQuotaConfiguration
      limitedResources:
        - resource: pods
          matchScopes: [{scopeName: PriorityClass, operator: In, values: [system-node-critical, system-cluster-critical]}]
`

// cluster is a control plane whose nodes exist only as objects.
type cluster struct {
	*controlplane.ControlPlane
	bin, helmFile, dir string
}

func startCluster(t *testing.T) *cluster {
	c := &cluster{bin: os.Getenv("OOMWHY_KUBE_BIN"), helmFile: os.Getenv("OOMWHY_HELM"), dir: t.TempDir()}
	if c.bin == "" || c.helmFile == "" {
		t.Fatal("set OOMWHY_KUBE_BIN and OOMWHY_HELM, or run `make test SUITES=apiserver`")
	}
	c.ControlPlane = controlplane.Start(t, c.bin, "--authorization-mode=RBAC", "--allow-privileged",
		"--admission-control-config-file="+c.write(t, "admission.yaml", quotaAsOnGKE))
	c.StartControllers(t, "daemonset", "job", "garbagecollector", "resourcequota")
	for name, labels := range map[string]string{
		"amd64":   "kubernetes.io/os: linux, kubernetes.io/arch: amd64",
		"arm64":   "kubernetes.io/os: linux, kubernetes.io/arch: arm64, eks.amazonaws.com/compute-type: ec2",
		"s390x":   "kubernetes.io/os: linux, kubernetes.io/arch: s390x",
		"windows": "kubernetes.io/os: windows, kubernetes.io/arch: amd64",
		"fargate": "kubernetes.io/os: linux, kubernetes.io/arch: amd64, eks.amazonaws.com/compute-type: fargate",
		"virtual": "kubernetes.io/os: linux, kubernetes.io/arch: amd64, type: virtual-kubelet",
	} {
		c.Call(t, http.MethodPost, "/api/v1/nodes",
			fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {%s}}, spec: {taints: [{key: own, effect: NoSchedule}]}}", name, labels))
	}
	return c
}

// try runs kubectl as the cluster's administrator. A warning is an error.
func (c *cluster) try(stdin string, args ...string) (string, error) {
	return c.run(filepath.Join(c.bin, "kubectl"), stdin, append([]string{"--warnings-as-errors"}, args...)...)
}

func (c *cluster) run(program, stdin string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Env = []string{"HOME=" + c.dir, "KUBECONFIG=" + c.Kubeconfig}
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w: %s", filepath.Base(program), strings.Join(args, " "), err, &stderr)
	}
	return strings.TrimSpace(string(out)), err
}

func (c *cluster) kubectl(t *testing.T, args ...string) string {
	t.Helper()
	return c.pipe(t, "", args...)
}

func (c *cluster) pipe(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	out, err := c.try(stdin, args...)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func (c *cluster) write(t *testing.T, name, content string) string {
	path := filepath.Join(c.dir, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func waitFor(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !done(); time.Sleep(250 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
