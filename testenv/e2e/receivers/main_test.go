//go:build guest

// Package receivers tests the webhook and OTLP outputs against receivers on the guest's loopback.
package receivers

import (
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

// secret is in each URL's path and each token, and must be in nothing that the daemon says.
const secret = "s3cr3t"

type want = scene.Want

func TestMain(m *testing.M) { scene.Main(m) }

// receiver is an HTTPS server that keeps the bodies which it takes.
type receiver struct {
	t      testing.TB
	url    string
	server *httptest.Server
	// takesJSON makes it take OTLP as JSON in place of protobuf.
	takesJSON atomic.Bool
	// quota is how many bodies it takes. Further requests hang, and held counts them.
	quota, held atomic.Int32
	// status, unless 0, is the answer to everything. A body that holds bad gets a 400.
	status atomic.Int32
	bad    atomic.Pointer[string]

	mu     sync.Mutex
	bodies []string
}

const noQuota = 1 << 30

func newReceiver(t testing.TB) *receiver {
	r := &receiver{t: t}
	r.quota.Store(noQuota)
	r.server = httptest.NewTLSServer(r)
	r.url = r.server.URL + "/" + secret
	t.Cleanup(r.down)
	// Every such server has the same certificate.
	authority := t.TempDir() + "/ca.pem"
	scene.Write(t, authority, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.server.Certificate().Raw})))
	t.Setenv("SSL_CERT_FILE", authority)
	return r
}

func (r *receiver) down() {
	r.server.CloseClientConnections()
	r.server.Close()
}

// up listens again on the same port.
func (r *receiver) up() {
	listener, err := net.Listen("tcp", r.server.Listener.Addr().String())
	if err != nil {
		r.t.Fatal(err)
	}
	r.server = &httptest.Server{Listener: listener, Config: &http.Server{Handler: r}}
	r.server.StartTLS()
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	switch status, bad := r.status.Load(), r.bad.Load(); {
	case err != nil:
	case status != 0:
		w.WriteHeader(int(status))
	case strings.HasSuffix(request.URL.Path, "/v1/logs") && request.Header.Get("Authorization") != "Bearer "+secret:
		w.WriteHeader(http.StatusUnauthorized)
	case request.URL.Path != "/"+secret && request.URL.Path != "/"+secret+"/v1/logs":
		w.WriteHeader(http.StatusNotFound)
	case strings.HasSuffix(request.URL.Path, "/v1/logs") && request.Header.Get("Content-Type") != r.otlpType():
		w.WriteHeader(http.StatusUnsupportedMediaType)
	case bad != nil && strings.Contains(string(body), *bad):
		w.WriteHeader(http.StatusBadRequest)
	case len(r.taken()) >= int(r.quota.Load()):
		r.held.Add(1)
		<-request.Context().Done()
	default:
		r.mu.Lock()
		defer r.mu.Unlock()
		r.bodies = append(r.bodies, string(body))
	}
}

func (r *receiver) otlpType() string {
	if r.takesJSON.Load() {
		return "application/json"
	}
	return "application/x-protobuf"
}

func (r *receiver) taken() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.bodies)
}

func (r *receiver) has(text string) bool { return strings.Contains(strings.Join(r.taken(), ""), text) }

// sendTo turns both outputs on from the daemon's next start.
func sendTo(t testing.TB, d *scene.Daemon, format string, webhook, otlp *receiver) {
	file := t.TempDir() + "/url"
	scene.Write(t, file, webhook.url+"\n")
	d.Wrapper = []string{"env", "OTEL_EXPORTER_OTLP_HEADERS=Authorization=Bearer%20" + secret}
	d.Flags = append(d.Flags, "--webhook.url-file", file, "--webhook.format", format, "--otlp.endpoint", otlp.url)
}

func awaitBacklog(t testing.TB, d *scene.Daemon, events float64) {
	t.Helper()
	scene.Eventually(t, "the backlogs", func() bool {
		metrics := d.Metrics()
		return scene.Sum(t, metrics, "oomwhy_output_backlog_events", `output="webhook"`) == events &&
			scene.Sum(t, metrics, "oomwhy_output_backlog_events", `output="otlp"`) == events
	})
}
