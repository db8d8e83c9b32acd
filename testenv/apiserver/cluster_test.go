//go:build apiserver

package apiserver

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// cluster is a control plane with no controllers and no nodes.
type cluster struct {
	bin, dir       string
	server, caFile string
}

func startCluster(t *testing.T) *cluster {
	c := &cluster{bin: os.Getenv("OOMWHY_KUBE_BIN"), dir: t.TempDir()}
	if c.bin == "" {
		t.Fatal("set OOMWHY_KUBE_BIN to a directory that holds etcd, kube-apiserver and kubectl")
	}
	ports := freePorts(t, 3)
	etcd, peer := "http://127.0.0.1:"+ports[0], "http://127.0.0.1:"+ports[1]
	c.server, c.caFile = "https://127.0.0.1:"+ports[2], filepath.Join(c.dir, "certs", "apiserver.crt")
	admin, key := rand.Text(), c.write(t, "accounts.key", newKey(t))

	c.start(t, "etcd", "--data-dir="+filepath.Join(c.dir, "etcd"),
		"--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)
	c.start(t, "kube-apiserver", "--etcd-servers="+etcd, "--cert-dir="+filepath.Dir(c.caFile),
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port="+ports[2],
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24",
		"--authorization-mode=RBAC", "--anonymous-auth=false",
		"--token-auth-file="+c.write(t, "tokens.csv", admin+",admin,admin,system:masters\n"),
		"--service-account-issuer="+c.server, "--service-account-key-file="+key, "--service-account-signing-key-file="+key)
	c.write(t, "kubeconfig", fmt.Sprintf(`{"apiVersion": "v1", "kind": "Config", "current-context": "test",
		"clusters": [{"name": "test", "cluster": {"server": %q, "certificate-authority": %q}}],
		"users": [{"name": "test", "user": {"token": %q}}],
		"contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}]}`, c.server, c.caFile, admin))
	waitFor(t, "the API server to be ready", func() bool {
		_, err := c.try("", "get", "--raw=/readyz")
		return err == nil
	})
	return c
}

func (c *cluster) start(t *testing.T, program string, args ...string) {
	var log bytes.Buffer
	cmd := exec.Command(filepath.Join(c.bin, program), args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{"HOME=" + c.dir}, &log, &log
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		if err := cmd.Wait(); t.Failed() {
			t.Logf("%s (%v) ended its log with:\n%s", program, err, log.Bytes()[max(log.Len()-2000, 0):])
		}
	})
}

// try runs kubectl as the cluster's administrator. A warning is an error.
func (c *cluster) try(stdin string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(filepath.Join(c.bin, "kubectl"), append([]string{"--warnings-as-errors"}, args...)...)
	cmd.Env = []string{"HOME=" + c.dir, "KUBECONFIG=" + filepath.Join(c.dir, "kubeconfig")}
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

func newKey(t *testing.T) string {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
}

func freePorts(t *testing.T, n int) []string {
	var ports []string
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close() // held until all are chosen, so that they differ
		ports = append(ports, fmt.Sprint(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports
}

func waitFor(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !done(); time.Sleep(250 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
