//go:build guest

package node

import (
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/testenv/controlplane"
	"github.com/oomwhy/oomwhy/testenv/scene"
)

const (
	bothArchitecturesFile = "/payload/dist/oomwhy-image.tar"
	opsPods               = "/api/v1/namespaces/ops/pods"
	// apiServiceIP is where a pod looks for the API server.
	apiServiceIP = "10.0.0.1"
)

// leakingPod tolerates the node's taint, which no controller runs to remove.
const leakingPod = `
apiVersion: v1
kind: Pod
metadata: {name: cart}
spec:
  hostNetwork: true
  restartPolicy: Never
  tolerations: [{operator: Exists}]
  containers:
    - name: app
      image: oomwhy:latest
      imagePullPolicy: Never
      args: [balloon, 128M, --step, 1M, --interval, 1s]
      resources: {requests: {memory: 20Mi}, limits: {memory: 64Mi}}
`

// TestChart goes from `helm install` to `helm uninstall` as an operator would, with the chart's own account.
func TestChart(t *testing.T) {
	began := time.Now()
	step := func(what string) { t.Logf("%s after %s", what, time.Since(began).Round(time.Second)) }
	c := startClusterForChart(t)
	step("the node had joined")

	r := startReceiver(t)
	c.Call(t, http.MethodPost, "/api/v1/namespaces/ops/secrets", fmt.Sprintf(
		`{apiVersion: v1, kind: Secret, metadata: {name: outputs}, stringData: {url: "%s/hook\n", headers: "x-key=s3cret\n"}}`, r.URL))
	c.Call(t, http.MethodPost, "/api/v1/namespaces/ops/configmaps", fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: trust}, data: {ca.crt: %q}}`,
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.Certificate().Raw})))
	// The guest has no pod network. The API server's schemas are slow to fetch here, and package apiserver checks against them.
	t.Log(scene.Shell(t, "helm install oomwhy "+deployDir+"/helm/oomwhy --namespace ops --disable-openapi-validation --set hostNetwork=true,"+
		"webhook.secret.name=outputs,otlp.headersSecret.name=outputs,caConfigMap.name=trust,otlp.endpoint="+r.URL))
	step("the chart was installed")

	var pod scene.JSON
	c.awaitInOps(t, "the daemon's pod to be ready", func() bool {
		ready := scene.Select(c.list(t, opsPods), scene.Want{"status.containerStatuses.0.ready": true})
		pod = append(ready, scene.JSON{})[0]
		return len(ready) == 1
	})
	step("its pod was ready")
	// The socket's own path is too long to connect to.
	t.Cleanup(func() { scene.Shell(t, "rm "+daemonSocket) })
	scene.Shell(t, "mkdir -p /run/oomwhy; ln -s /var/lib/kubelet/pods/"+pod.Text("metadata.uid")+"/volumes/kubernetes.io~empty-dir/socket/oomwhy.sock "+daemonSocket)
	t.Run("it has eBPF and profiles", func(t *testing.T) {
		status := daemonStatus(t)
		expectAllOnEBPF(t, status)
		status.Expect(t, scene.Want{"profiles.on": true, "profiles.cause": nil})
	})
	t.Run("it has certificate authorities", func(t *testing.T) {
		if roots := scene.Shell(t, "cat /proc/$(pgrep -f '^/oomwhy run')/root/etc/ssl/certs/ca-certificates.crt"); strings.Count(roots, "BEGIN CERTIFICATE") < 50 {
			t.Errorf("there are too few: %.200s", roots)
		}
	})

	c.Call(t, http.MethodPost, shopPods, leakingPod)
	t.Run("it names the functions of another pod", func(t *testing.T) {
		growing := scene.Want{"workload.pod": "cart", "workload.name": "app", "memory.usage_bytes": mebibytes(12, 64)}
		c.awaitInOps(t, "the pod to grow", func() bool { return len(scene.Select(daemonStatus(t).List("workloads"), growing)) == 1 })
		show(t, scene.Shell(t, "oomwhy profile shop/cart/app"), `main\.\(\*balloon\)\.grow`)
	})
	var posted []scene.JSON
	c.awaitInOps(t, "an Event on the killed pod", func() bool {
		posted = scene.Select(c.list(t, "/api/v1/namespaces/shop/events"), scene.Want{"reason": "OOMKilled", "involvedObject.name": "cart"})
		return len(posted) > 0
	})
	step("the pod was killed")
	show(t, posted[0].Text("message"), `^limit_exceeded: .*64 MiB.* More on node node: oomwhy explain \d+$`)

	t.Run("the plugin explains it", c.testPlugin)
	t.Run("the outputs have it", func(t *testing.T) {
		c.awaitInOps(t, "the webhook", func() bool { return r.has("/hook", "", `"oom_kill"`, `"cart"`, `"request_source":"kubernetes"`) })
		c.awaitInOps(t, "the OTLP logs", func() bool { return r.has("/v1/logs", "s3cret", "oom_kill", "cart") })
	})
	t.Run("its programs are pinned", func(t *testing.T) { t.Log(scene.Shell(t, "oomwhy status; ls "+daemonPins+"/*")) })
	step("the kill was read")

	t.Cleanup(func() { c.showOpsOnFailure(t) })
	t.Log(scene.Shell(t, "helm uninstall oomwhy --namespace ops"))
	step("the chart was uninstalled")
	if _, err := os.Stat(daemonPins); !os.IsNotExist(err) {
		t.Errorf("helm has returned, and %s is still there (%v)", daemonPins, err)
	}
}

func (c *cluster) testPlugin(t *testing.T) {
	const rbac = "/apis/rbac.authorization.k8s.io/v1/namespaces/ops/"
	c.Call(t, http.MethodPost, rbac+"roles", `{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: reader},
  rules: [{apiGroups: [""], resources: [pods], verbs: [get, list]}, {apiGroups: [""], resources: [pods/log], verbs: [get]}]}`)
	c.Call(t, http.MethodPost, rbac+"rolebindings", `{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: reader},
  roleRef: {kind: Role, name: reader}, subjects: [{kind: User, name: reader}]}`)
	// Under emulation, kubectl can take longer to start than the plugin waits for a node.
	plugin := func(t *testing.T, arguments string) string {
		return scene.Shell(t, "kubectl oomwhy "+arguments+" --timeout 2m")
	}
	postMortem := []string{`shop/cart/app`, `limit_exceeded`, `64 MiB`, `oomwhy balloon 128M`}
	t.Run("by exec", func(t *testing.T) { show(t, plugin(t, "explain cart -n shop --via exec"), postMortem...) })
	t.Run("with only the logs", func(t *testing.T) {
		show(t, plugin(t, "explain cart -n shop --as reader --daemon-namespace ops"), append(postMortem, "may not exec")...)
	})
	t.Run("tail", func(t *testing.T) { show(t, plugin(t, "tail -A"), `shop/cart/app`) })
	t.Run("report", func(t *testing.T) { show(t, plugin(t, "report -A"), `shop/cart/app`) })
}

// startClusterForChart has what startCluster leaves out: accounts, RBAC, a scheduler and the chart's controllers.
func startClusterForChart(t *testing.T) *cluster {
	t.Helper()
	c := &cluster{ControlPlane: controlplane.Start(t, "/payload/bin", "--authorization-mode=RBAC", "--enable-priority-and-fairness=false", "--watch-cache=false")}
	t.Setenv("KUBECONFIG", c.Kubeconfig)
	for _, name := range []string{"ops", "shop"} {
		c.Call(t, http.MethodPost, "/api/v1/namespaces", "{apiVersion: v1, kind: Namespace, metadata: {name: "+name+"}}")
	}
	c.StartControllers(t, "daemonset", "job", "garbagecollector", "resourcequota", "serviceaccount", "root-ca-cert-publisher")
	c.StartScheduler(t)
	forward(t, apiServiceIP, "443", strings.TrimPrefix(c.Server, "https://"))
	runKubelet(t, "", "--kubeconfig "+c.Kubeconfig, bothArchitecturesFile, busyboxImage(t))
	c.awaitInOps(t, "the node to join", func() bool { return len(c.list(t, "/api/v1/nodes")) == 1 })
	return c
}

func (c *cluster) list(t *testing.T, path string) []scene.JSON {
	t.Helper()
	return scene.ParseJSON(t, c.Call(t, http.MethodGet, path, "")).List("items")
}

// awaitInOps is await for a daemon that runs in the namespace "ops".
func (c *cluster) awaitInOps(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(podPatience); !holds(); time.Sleep(time.Second) {
		if time.Now().After(deadline) {
			t.Errorf("waited %s for %s", podPatience, what)
			c.showOpsOnFailure(t)
			t.FailNow()
		}
	}
}

func (c *cluster) showOpsOnFailure(t *testing.T) {
	if !t.Failed() {
		return
	}
	for _, event := range c.list(t, "/api/v1/events") {
		t.Log(event.Text("involvedObject.name"), event.Text("reason"), event.Text("message"))
	}
	for _, pod := range c.list(t, "/api/v1/pods") {
		t.Log(pod.Text("metadata.name"), pod.Get("status"))
	}
	t.Log(scene.Shell(t, "tail -n 20 /var/log/pods/*/*/*.log | cut -c -600"))
}

// forward does kube-proxy's work for one service.
func forward(t *testing.T, ip, port, target string) {
	t.Helper()
	scene.Shell(t, "busybox ip address replace "+ip+"/32 dev lo")
	listener, err := net.Listen("tcp", net.JoinHostPort(ip, port))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	relay := func(to, from net.Conn) {
		defer to.Close()
		_, _ = io.Copy(to, from)
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", target)
			if err != nil {
				client.Close()
				continue
			}
			go relay(server, client)
			go relay(client, server)
		}
	}()
}

// receiver takes the webhook and the OTLP logs over HTTPS, with a certificate of its own.
type receiver struct {
	*httptest.Server
	mu    sync.Mutex
	posts []post
}

type post struct{ path, key, body string }

func startReceiver(t *testing.T) *receiver {
	r := &receiver{}
	r.Server = httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.posts = append(r.posts, post{request.URL.Path, request.Header.Get("X-Key"), string(body)})
	}))
	t.Cleanup(r.Close)
	return r
}

// has says whether a request came to that path with that key, and with each piece in its body.
func (r *receiver) has(path, key string, pieces ...string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.posts, func(p post) bool {
		return p.path == path && p.key == key && !slices.ContainsFunc(pieces, func(piece string) bool { return !strings.Contains(p.body, piece) })
	})
}
