//go:build apiserver

package apiserver

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/output/kubeevents"
)

func (c *cluster) testRefusals(t *testing.T) {
	c.kubectl(t, "create", "namespace", "bank")
	c.kubectl(t, "-n", "bank", "create", "serviceaccount", "poster")
	c.pipe(t, `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"ending","finalizers":["example.com/hold"]}}`, "create", "-f", "-")
	c.kubectl(t, "delete", "namespace", "ending", "--wait=false")

	poster := kubeevents.New(c.clientOf(t, "bank", "poster"), nil, "n1", zerolog.New(t.Output()))
	for i, namespace := range []string{"gone", "ending", "bank"} {
		poster.Offer(&event.Event{
			Kind: event.KindOOMKill, Seq: uint64(i + 1), Time: time.Now().Add(-48 * time.Hour),
			Workload: &event.Workload{Namespace: namespace, Pod: "api-0", PodUID: "uid-" + namespace, Name: "app"},
		})
	}
	var running sync.WaitGroup
	running.Go(func() { poster.Run(t.Context()) })
	t.Cleanup(running.Wait)
	waitFor(t, "the poster to be blocked", poster.Blocked)
	if poster.Drops() != 0 || poster.Waiting() != 1 {
		t.Errorf("without rights, %d kills were dropped, and it waits from %d", poster.Drops(), poster.Waiting())
	}

	c.kubectl(t, "create", "clusterrole", "poster", "--verb=create", "--resource=events")
	c.kubectl(t, "create", "clusterrolebinding", "poster", "--clusterrole=poster", "--serviceaccount=bank:poster")
	waitFor(t, "every kill to be settled", func() bool { return poster.Waiting() == 0 })
	if events := c.kubectl(t, "-n", "bank", "get", "events"); !strings.Contains(events, "OOMKilled") || poster.Drops() != 2 || poster.Blocked() {
		t.Errorf("%d drops, want 2; %v; and the Events are %s", poster.Drops(), poster.Err(), events)
	}
}
