package evidence

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/hosttest"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
	"github.com/oomwhy/oomwhy/collector/workload"
)

// Each container's score stands for a request of 256 MiB, which may be its own or half of its pod's.
func TestAnEstimatedRequestIsWeighedAgainstThePod(t *testing.T) {
	const pod = "/kubepods/burstable/pod1/"
	app, helper := strings.Repeat("a", 64), strings.Repeat("b", 64)
	root := t.TempDir()
	for _, id := range []string{app, helper} {
		bundle := root + "/run/containerd/io.containerd.runtime.v2.task/k8s.io/" + id
		if err := os.MkdirAll(bundle, 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(bundle+"/config.json", []byte(`{"process": {"oomScoreAdj": 750}}`), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for _, test := range []struct {
		app, helper uint64
		want        event.Reason
		weighsPod   bool
	}{{384, 16, event.ReasonNodeExhausted, true}, {384, 200, event.ReasonRequestExceeded, false}, {200, 400, event.ReasonNodeExhausted, false}} {
		t.Run(fmt.Sprint(test.app, "+", test.helper), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				names := workload.NewDirectory(workload.Config{Rootfs: root})
				defer names.Close()
				n := hosttest.NewNode(t, registry.Options{Names: names})
				victim := n.Make(pod + app).Holding(test.app)
				n.Make(pod + helper).Holding(test.helper)
				n.Pass(2)
				e, _ := NewGatherer(n.Cgroups, Options{}).OOMKill(killIn(n, victim, ""))
				if e.Limitation.Reason != test.want || e.Limitation.Certainty != event.Inferred || (e.PodMemory != nil) != test.weighsPod {
					t.Errorf("got %+v and the pod's memory %+v", e.Limitation, e.PodMemory)
				}
				if test.weighsPod && *e.PodMemory.UsageBytes != (test.app+test.helper)*hosttest.MiB {
					t.Errorf("the pod held %d bytes", *e.PodMemory.UsageBytes)
				}
			})
		})
	}
}
