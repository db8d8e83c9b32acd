package output

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"syscall"
	"time"
)

// idleTimeout keeps a connection through a backlog, and not between one kill and the next.
const idleTimeout = 10 * time.Second

// newTransport takes nil for the system's authorities, which Go reads once. It speaks HTTP/1.1
// only, since one request at a time has no use for the buffers of HTTP/2.
func newTransport(authorities *x509.CertPool) *http.Transport {
	return &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: authorities},
		Proxy:           http.ProxyFromEnvironment,
		OnProxyConnectResponse: func(_ context.Context, _ *url.URL, _ *http.Request, response *http.Response) error {
			if response.StatusCode != http.StatusOK {
				return proxyRefusal(response.StatusCode)
			}
			return nil
		},
		// A dial and a handshake outlive the request that began them, so they need limits of their own.
		DialContext:            (&net.Dialer{Timeout: timeout}).DialContext,
		TLSHandshakeTimeout:    timeout,
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: maxReply,
		DisableCompression:     true,
	}
}

// proxyRefusal is the error for the status with which a proxy declined to connect.
func proxyRefusal(status int) error {
	text := "the proxy answered " + statusText(status) + "; check HTTPS_PROXY, HTTP_PROXY and NO_PROXY"
	if status >= http.StatusInternalServerError {
		return proxyOutage(text)
	}
	return Misconfiguration(text)
}

// proxyOutage says that a proxy cannot reach the receiver at present.
type proxyOutage string

func (o proxyOutage) Error() string { return string(o) }

// describeNoReply says in words of its own why a request got no reply.
func describeNoReply(err error) error {
	if wrong, ok := errors.AsType[Misconfiguration](err); ok {
		return wrong
	}
	if outage, ok := errors.AsType[proxyOutage](err); ok {
		return outage
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "proxyconnect" {
		return fmt.Errorf("cannot reach the proxy: %s", networkCause(err))
	}
	return fmt.Errorf("cannot reach the receiver: %s", networkCause(err))
}

func networkCause(err error) string {
	lookup, isLookup := errors.AsType[*net.DNSError](err)
	invalid, isInvalid := errors.AsType[x509.CertificateInvalidError](err)
	errno, isErrno := errors.AsType[syscall.Errno](err)
	network, isNetwork := errors.AsType[net.Error](err)
	op, isOp := errors.AsType[*net.OpError](err)
	switch {
	case isLookup && lookup.IsNotFound:
		return "DNS does not know its host name"
	case isLookup:
		return "the lookup of its host name failed"
	case is[x509.UnknownAuthorityError](err):
		return "its certificate is from no authority that is trusted here; install the CA certificates, or name them in SSL_CERT_FILE or SSL_CERT_DIR, and restart the daemon"
	case is[x509.HostnameError](err):
		return "its certificate is for another host name"
	case isInvalid && invalid.Reason == x509.Expired:
		return "its certificate has expired or is not valid yet, by this node's clock"
	case is[*tls.CertificateVerificationError](err):
		return "its certificate is not valid"
	case is[tls.RecordHeaderError](err):
		return "it does not speak TLS; check the port, or use http://"
	case isOp && op.Op == "remote error":
		// This is one of TLS's fixed alerts.
		return "it answered with the alert " + op.Err.Error()
	case isErrno:
		return errno.Error()
	case isNetwork && network.Timeout():
		return fmt.Sprintf("it did not answer within %s", timeout)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return "it closed the connection without an answer"
	}
	return "it gave no answer in HTTP/1.1; check the port, and http:// against https://"
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
