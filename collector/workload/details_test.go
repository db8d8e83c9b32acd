package workload

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/rs/zerolog"

	"github.com/oomwhy/oomwhy/collector/kube"
)

// onePod returns a Pods that knows shop/api-0, whose container app runs as idA.
func onePod(t *testing.T) *kube.Pods {
	watching := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("watch") != "" {
			close(watching)
			<-r.Context().Done()
			return
		}
		fmt.Fprintf(w, `{"metadata": {"resourceVersion": "1"}, "items": [{
			"metadata": {"namespace": "shop", "name": "api-0", "uid": %q,
				"ownerReferences": [{"kind": "StatefulSet", "name": "api", "controller": true}]},
			"spec": {"containers": [{"name": "app", "image": "shop/api:4", "resources": {"requests": {"memory": "64"}}}]},
			"status": {"containerStatuses": [{"name": "app", "containerID": "containerd://%s"}]}}]}`, podUID, idA)
	}))
	t.Cleanup(server.Close)
	client, err := kube.NewClient(kube.Config{Server: server.URL, Node: "n1"})
	must(t, err)
	pods := kube.NewPods(client, zerolog.Nop())
	var running sync.WaitGroup
	running.Go(func() { pods.Run(t.Context()) })
	t.Cleanup(running.Wait)
	<-watching
	return pods
}

func TestNamesAndRequestsFromKubernetes(t *testing.T) {
	pods := onePod(t)
	for name, test := range map[string]struct {
		below   string
		state   *record
		series  string
		request bool
	}{
		"by id":                   {"/" + idA, nil, "shop/api-0/app", true},
		"by name, before status":  {"/" + idB, &record{namespace: "shop", pod: "api-0", name: "app"}, "shop/api-0/app", true},
		"the pod":                 {"", nil, "shop/api-0", false},
		"pause":                   {"/" + idB, &record{namespace: "shop", pod: "api-0", sandbox: true}, "shop/api-0/POD", false},
		"conmon":                  {"/crio-conmon-" + idA, nil, "conmon", false},
		"a job in the container":  {"/" + idA + "/oomwhy-exec-x", nil, "x", false},
		"a nested container":      {"/" + idA + "/docker/" + idB, nil, "shop/api-0/" + idB, false},
		"nested, with app's name": {"/" + idA + "/lxc.payload.app", nil, "app", false},
	} {
		id := Identify(podDir + test.below)
		got := describe(&id, test.state, pods)
		if got.Labels().Workload != test.series || (got.podRequest != nil && *got.podRequest == 64) != test.request {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
