// Package controlplane runs a real API server and its etcd on loopback for one
// test, in a guest or out of one. Controllers and the scheduler run only if it asks.
package controlplane

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// startTime allows for an emulated guest on a busy machine.
const startTime = 5 * time.Minute

// ControlPlane says how to reach the API server as its administrator.
type ControlPlane struct {
	Server, CAFile, TokenFile, Kubeconfig string

	bin, dir, token string
}

// Start runs the programs in the directory bin until the test ends, and returns once the API server is ready.
func Start(t *testing.T, bin string, serverFlags ...string) *ControlPlane {
	t.Helper()
	c := &ControlPlane{bin: bin, dir: t.TempDir(), token: rand.Text()}
	ports := freePorts(t, 3)
	etcd, peer := "http://127.0.0.1:"+ports[0], "http://127.0.0.1:"+ports[1]
	c.Server, c.CAFile = "https://127.0.0.1:"+ports[2], filepath.Join(c.dir, "certs", "apiserver.crt")
	c.TokenFile = c.write(t, "token", c.token)
	c.Kubeconfig = c.write(t, "kubeconfig", fmt.Sprintf(`{"apiVersion": "v1", "kind": "Config", "current-context": "test",
		"clusters": [{"name": "test", "cluster": {"server": %q, "certificate-authority": %q}}],
		"users": [{"name": "test", "user": {"token": %q}}],
		"contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}]}`, c.Server, c.CAFile, c.token))
	key := c.write(t, "accounts.key", newKey(t))

	c.start(t, "etcd", "--data-dir="+filepath.Join(c.dir, "etcd"),
		"--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)
	ended := c.start(t, "kube-apiserver", append(serverFlags, "--etcd-servers="+etcd, "--cert-dir="+filepath.Dir(c.CAFile),
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port="+ports[2],
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24", "--anonymous-auth=false",
		"--token-auth-file="+c.write(t, "tokens.csv", c.token+",admin,admin,system:masters\n"),
		"--service-account-issuer="+c.Server, "--service-account-key-file="+key, "--service-account-signing-key-file="+key)...)
	c.awaitReady(t, ended)
	return c
}

// StartControllers runs the named ones of kube-controller-manager's controllers until the test ends.
func (c *ControlPlane) StartControllers(t *testing.T, names ...string) {
	c.start(t, "kube-controller-manager", "--kubeconfig="+c.Kubeconfig, "--secure-port=0", "--leader-elect=false",
		"--root-ca-file="+c.CAFile, "--flex-volume-plugin-dir="+c.dir, "--controllers="+strings.Join(names, ","))
}

// StartScheduler runs kube-scheduler until the test ends.
func (c *ControlPlane) StartScheduler(t *testing.T) {
	c.start(t, "kube-scheduler", "--kubeconfig="+c.Kubeconfig, "--secure-port=0", "--leader-elect=false")
}

func (c *ControlPlane) awaitReady(t *testing.T, ended <-chan struct{}) {
	t.Helper()
	for timeout := time.After(startTime); ; {
		_, err := c.try(http.MethodGet, "/readyz", "")
		if err == nil {
			return
		}
		select {
		case <-ended:
			t.Fatal("the API server ended before it was ready")
		case <-timeout:
			t.Fatalf("the API server is not ready: %v", err)
		case <-time.After(time.Second):
		}
	}
}

// Call sends a request with a body in YAML, and returns the answer in JSON. It
// stands in for kubectl, which takes many seconds to start under emulation.
func (c *ControlPlane) Call(t *testing.T, method, path, body string) string {
	t.Helper()
	answer, err := c.try(method, path, body)
	if err != nil {
		t.Fatal(err)
	}
	return answer
}

func (c *ControlPlane) try(method, path, body string) (string, error) {
	// The server writes its certificate as it starts.
	certificate, err := os.ReadFile(c.CAFile)
	if err != nil {
		return "", err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	request, err := http.NewRequest(method, c.Server+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("Content-Type", "application/yaml")
	client := http.Client{Timeout: time.Minute, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode/100 != 2 {
		return "", fmt.Errorf("%s %s: %s: %s", method, path, response.Status, answer)
	}
	return string(answer), err
}

// start returns a channel that is closed when the program has ended.
func (c *ControlPlane) start(t *testing.T, program string, args ...string) <-chan struct{} {
	var log bytes.Buffer
	cmd := exec.Command(filepath.Join(c.bin, program), args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{"HOME=" + c.dir}, &log, &log
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	ended := make(chan struct{})
	var exit error
	go func() {
		exit = cmd.Wait()
		close(ended)
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-ended
		if t.Failed() {
			t.Logf("%s (%v) ended its log with:\n%s", program, exit, log.Bytes()[max(log.Len()-2000, 0):])
		}
	})
	return ended
}

func (c *ControlPlane) write(t *testing.T, name, content string) string {
	path := filepath.Join(c.dir, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func newKey(t *testing.T) string {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	encoded, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		t.Fatal(err)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: encoded}))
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
