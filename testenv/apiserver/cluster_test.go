//go:build apiserver

package apiserver

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/testenv/controlplane"
)

// cluster is a control plane with no controllers and no nodes.
type cluster struct {
	*controlplane.ControlPlane
	bin, dir string
}

func startCluster(t *testing.T) *cluster {
	c := &cluster{bin: os.Getenv("OOMWHY_KUBE_BIN"), dir: t.TempDir()}
	if c.bin == "" {
		t.Fatal("set OOMWHY_KUBE_BIN to a directory that holds etcd, kube-apiserver and kubectl")
	}
	c.ControlPlane = controlplane.Start(t, c.bin, "--authorization-mode=RBAC")
	return c
}

// try runs kubectl as the cluster's administrator. A warning is an error.
func (c *cluster) try(stdin string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(filepath.Join(c.bin, "kubectl"), append([]string{"--warnings-as-errors"}, args...)...)
	cmd.Env = []string{"HOME=" + c.dir, "KUBECONFIG=" + c.Kubeconfig}
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("kubectl %s: %w: %s", strings.Join(args, " "), err, &stderr)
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
