//go:build guest

package node

import (
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

// standInAPI takes the place of an API server, which is too heavy to emulate and
// has tests of its own in testenv/apiserver. Its pods are the kubelet's.
type standInAPI struct {
	address, accountDir string
	// events holds the bodies of the first Events posted.
	events chan string
}

func startStandInAPI(t *testing.T) *standInAPI {
	t.Helper()
	api := &standInAPI{accountDir: t.TempDir(), events: make(chan string, 16)}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /api/v1/pods", func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("watch") == "" {
			fmt.Fprint(w, `{"metadata": {"resourceVersion": "1"}, "items": []}`)
			return
		}
		for ; r.Context().Err() == nil; time.Sleep(time.Second) {
			if pods, err := scene.Get("tcp", kubeletAddress, "/pods"); err == nil {
				for _, pod := range scene.ParseJSON(t, pods).List("items") {
					fmt.Fprintf(w, `{"type": "MODIFIED", "object": %s}`+"\n", pod)
				}
				_ = http.NewResponseController(w).Flush()
			}
		}
	})
	routes.HandleFunc("POST /api/v1/namespaces/shop/events", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		select {
		case api.events <- string(body):
		default:
		}
		w.WriteHeader(http.StatusCreated)
		_, _ = w.Write(body)
	})
	server := httptest.NewTLSServer(routes)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	api.address = server.Listener.Addr().String()
	scene.Write(t, api.accountDir+"/token", "stand-in")
	scene.Write(t, api.accountDir+"/ca.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	return api
}

// inject gives a pod's first container what a cluster would: the server's address and an account.
func (api *standInAPI) inject(spec object) {
	add := func(to object, key string, item object) { to[key] = append(to[key].([]any), item) }
	container := spec["containers"].([]any)[0].(object)
	host, port, _ := net.SplitHostPort(api.address)
	add(container, "env", object{"name": "KUBERNETES_SERVICE_HOST", "value": host})
	add(container, "env", object{"name": "KUBERNETES_SERVICE_PORT", "value": port})
	add(container, "volumeMounts", object{"name": "account", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount", "readOnly": true})
	add(spec, "volumes", object{"name": "account", "hostPath": object{"path": api.accountDir}})
}
