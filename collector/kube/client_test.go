package kube

import (
	"encoding/pem"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func write(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestInClusterCredentialsAndARotatedToken(t *testing.T) {
	seen := make(chan string, 1)
	server := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		seen <- r.Header.Get("Authorization")
	}))
	defer server.Close()
	host, port, _ := net.SplitHostPort(server.Listener.Addr().String())
	t.Setenv("KUBERNETES_SERVICE_HOST", host)
	t.Setenv("KUBERNETES_SERVICE_PORT", port)
	account := t.TempDir()
	write(t, account+"/token", "first")
	write(t, account+"/ca.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	config, err := Config{Node: "N1"}.complete(account)
	if err != nil || config.Node != "n1" {
		t.Fatalf("got %+v, %v", config, err)
	}
	client, err := NewClient(config)
	if err != nil {
		t.Fatal(err)
	}
	for _, token := range []string{"second", "third"} {
		write(t, account+"/token", token+"\n")
		if err := client.PutWarning(t.Context(), Warning{Namespace: "shop"}, false); err != nil {
			t.Fatal(err)
		}
		if got := <-seen; got != "Bearer "+token {
			t.Errorf("sent %q, want %s", got, token)
		}
	}
	if plain, _ := (Config{Server: "http://" + host}).complete(account); plain.TokenFile != "" {
		t.Error("the pod's token would be sent without TLS")
	}
}

func TestBadConfigurationNamesTheFix(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	const server = "http://127.0.0.1"
	empty, missing := write(t, filepath.Join(t.TempDir(), "empty"), "\n"), filepath.Join(t.TempDir(), "missing")
	for config, want := range map[Config]string{
		{}:                                   "no Kubernetes credentials",
		{Server: "127.0.0.1:6443"}:           "is not a URL",
		{Server: server, CAFile: missing}:    "read the Kubernetes CA",
		{Server: server, CAFile: empty}:      "no PEM certificate",
		{Server: server, TokenFile: missing}: "read the Kubernetes token",
		{Server: server, TokenFile: empty}:   "is empty",
	} {
		if _, err := NewClient(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", config, err, want)
		}
	}
}

func TestTheAPIServersBackoff(t *testing.T) {
	told := func(after string) error {
		return readStatus(&http.Response{StatusCode: 429, Header: http.Header{"Retry-After": {after}}, Body: http.NoBody})
	}
	for _, test := range []struct {
		failures     int
		err          error
		pause, asked time.Duration
	}{
		{1, errors.New("down"), time.Second, 0}, {4, nil, 8 * time.Second, 0}, {1000, nil, time.Minute, 0},
		{1, told("30"), time.Second, 30 * time.Second}, {1, told("99999"), time.Second, 5 * time.Minute}, {1, told("soon"), time.Second, 0},
	} {
		if got := APIBackoff.Pause(test.failures, test.err) - test.asked; got < test.pause || got > test.pause*3/2 {
			t.Errorf("%+v: got %v", test, got)
		}
	}
}
