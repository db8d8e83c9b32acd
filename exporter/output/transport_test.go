package output

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

type credential struct {
	*x509.Certificate
	key ed25519.PrivateKey
}

// issue makes a certificate that can both sign others and serve the address. With no issuer it signs itself.
func issue(t *testing.T, name, address string, issuer *credential) *credential {
	t.Helper()
	public, key, _ := ed25519.GenerateKey(nil)
	c := &credential{key: key, Certificate: &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, IPAddresses: []net.IP{net.ParseIP(address)},
	}}
	if issuer == nil {
		issuer = c
	}
	der, err := x509.CreateCertificate(rand.Reader, c.Certificate, issuer.Certificate, public, issuer.key)
	if err == nil {
		c.Certificate, err = x509.ParseCertificate(der)
	}
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func (c *credential) pem() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Raw}))
}

// receiverWith returns a Receiver whose other end presents the chain.
func receiverWith(t *testing.T, chain ...*credential) *Receiver {
	presented := tls.Certificate{PrivateKey: chain[0].key}
	for _, c := range chain {
		presented.Certificate = append(presented.Certificate, c.Raw)
	}
	host := serve(t, func(server *httptest.Server) {
		server.TLS = &tls.Config{Certificates: []tls.Certificate{presented}}
		server.StartTLS()
	}, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); string(body) != "{}" {
			w.WriteHeader(http.StatusBadRequest)
		}
	})
	r, _ := newReceiver(Address{URL: "https://" + host}, nil)
	return r
}

func expectAttempt(t *testing.T, r *Receiver, failure string) {
	t.Helper()
	err := r.attempt(t.Context(), Message{Body: []byte("{}")})
	if (err == nil) != (failure == "") || err != nil && !strings.Contains(err.Error(), failure) {
		t.Errorf("got %v, want %q", err, failure)
	}
}

const loopback = "127.0.0.1"

func TestOnlyTheNodesAuthoritiesAreTrusted(t *testing.T) {
	// Go reads the system's pool once, so the test needs a process of its own.
	if os.Getenv("OOMWHY_TEST_ALONE") == "" {
		t.Setenv("OOMWHY_TEST_ALONE", "1")
		if out, err := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$").CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return
	}
	root, unused, namesake := issue(t, "root", loopback, nil), issue(t, "unused", loopback, nil), issue(t, "root", loopback, nil)
	middle := issue(t, "middle", loopback, root)
	t.Setenv("SSL_CERT_DIR", t.TempDir())
	t.Setenv("SSL_CERT_FILE", fileWith(t, unused.pem()+"# A comment\n"+root.pem()))

	r := receiverWith(t, issue(t, "leaf", loopback, middle), middle)
	expectAttempt(t, r, "")
	expectAttempt(t, receiverWith(t, issue(t, "leaf", loopback, namesake), namesake), "no authority")
	expectAttempt(t, receiverWith(t, issue(t, "leaf", loopback, nil)), "no authority")
	expectAttempt(t, receiverWith(t, issue(t, "leaf", "127.0.0.2", root)), "another host name")
}
