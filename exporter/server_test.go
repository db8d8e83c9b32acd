package exporter

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/oomwhy/oomwhy/exporter/internal/httpd"
)

func serve(t *testing.T, webConfigFile string) string {
	t.Helper()
	server, err := Listen(Options{Address: "127.0.0.1:0", WebConfigFile: webConfigFile}, daemonWith(fullSnapshot()))
	if err != nil {
		t.Fatal(err)
	}
	done := make(chan error)
	go func() { done <- server.Serve(t.Context()) }()
	t.Cleanup(func() {
		if err := <-done; err != nil {
			t.Errorf("Serve: %v", err)
		}
	})
	return server.Addr().String()
}

func writeConfig(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "web.yml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func statusOf(t *testing.T, client *http.Client, url string) int {
	t.Helper()
	defer client.CloseIdleConnections()
	reply, err := client.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	return reply.StatusCode
}

func TestServeLimitsTheSizeOfARequest(t *testing.T) {
	url := "http://" + serve(t, "") + "/metrics"
	if code := statusOf(t, new(http.Client), url); code != http.StatusOK {
		t.Errorf("a scrape got %d", code)
	}
	if code := statusOf(t, new(http.Client), url+"?"+strings.Repeat("x", 24<<10)); code != http.StatusRequestHeaderFieldsTooLarge {
		t.Errorf("a request of 24 KiB got %d", code)
	}
}

func TestIdleClientsDoNotKeepAHealthCheckOut(t *testing.T) {
	address := serve(t, "")
	// Each has had its answer and keeps the connection, which the server would allow for longer than the test waits.
	for range httpd.MaxConnections + 1 {
		client := &http.Client{Transport: new(http.Transport), Timeout: 20 * time.Second}
		defer client.CloseIdleConnections()
		reply, err := client.Get("http://" + address + "/-/healthy")
		if err != nil {
			t.Fatal(err)
		}
		_, err = io.Copy(io.Discard, reply.Body)
		if err := errors.Join(err, reply.Body.Close()); err != nil || reply.StatusCode != http.StatusOK {
			t.Fatalf("%s: %v", reply.Status, err)
		}
	}
}

func TestTLSAndBasicAuth(t *testing.T) {
	// httptest has a certificate for the loopback address, and a client that trusts it.
	donor := httptest.NewTLSServer(nil)
	defer donor.Close()
	key, keyErr := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	hash, hashErr := bcrypt.GenerateFromPassword([]byte("right"), bcrypt.MinCost)
	if err := errors.Join(keyErr, hashErr); err != nil {
		t.Fatal(err)
	}
	address := serve(t, writeConfig(t, fmt.Sprintf("tls_server_config: {cert: %q, key: %q}\nbasic_auth_users: {prom: %q}\n",
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), hash)))
	for prefix, want := range map[string]int{
		"https://prom:right@": http.StatusOK,
		"https://prom:wrong@": http.StatusUnauthorized,
		"https://":            http.StatusUnauthorized,
	} {
		if code := statusOf(t, donor.Client(), prefix+address+"/metrics"); code != want {
			t.Errorf("%s got %d, want %d", prefix, code, want)
		}
	}
}

func TestListenSaysWhatIsWrong(t *testing.T) {
	for _, c := range []struct {
		options Options
		text    string
		is      error
	}{
		{Options{Address: serve(t, "")}, "holds the port", syscall.EADDRINUSE},
		// An address kept for documentation, which no interface has.
		{Options{Address: "192.0.2.77:0"}, "no interface has", syscall.EADDRNOTAVAIL},
		{Options{}, "is not HOST:PORT", nil},
		{Options{Address: "9733"}, "is not HOST:PORT", nil},
		{Options{Address: "127.0.0.1:99999"}, "check the address", nil},
		{Options{WebConfigFile: filepath.Join(t.TempDir(), "none")}, "the web configuration", os.ErrNotExist},
		{Options{WebConfigFile: writeConfig(t, "tls_sever_config: {}")}, "tls_sever_config", nil},
		{Options{WebConfigFile: writeConfig(t, "basic_auth_users: {a: plain}")}, "bcrypt", nil},
	} {
		_, err := Listen(c.options, new(fakeDaemon))
		if err == nil || !strings.Contains(err.Error(), c.text) || c.is != nil && !errors.Is(err, c.is) {
			t.Errorf("%+v: %v, want %q and %v", c.options, err, c.text, c.is)
		}
	}
}

func TestThePortIsFreedHoweverTheServerEnds(t *testing.T) {
	stopped, stop := context.WithCancel(t.Context())
	stop()
	for name, end := range map[string]func(*Server) bool{
		"stopped": func(s *Server) bool { return s.Serve(stopped) == nil },
		"failed":  func(s *Server) bool { return os.Remove(s.options.WebConfigFile) == nil && s.Serve(t.Context()) != nil },
	} {
		server, err := Listen(Options{Address: "127.0.0.1:0", WebConfigFile: writeConfig(t, "{}")}, new(fakeDaemon))
		if err != nil {
			t.Fatal(err)
		}
		if !end(server) {
			t.Errorf("%s: the wrong result", name)
		}
		if err := server.listener.Close(); !errors.Is(err, net.ErrClosed) {
			t.Errorf("%s: the listener was left open", name)
		}
	}
}
