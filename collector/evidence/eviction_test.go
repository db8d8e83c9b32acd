package evidence

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/host"
	"github.com/oomwhy/oomwhy/collector/internal/hosttest"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
	"github.com/oomwhy/oomwhy/collector/kube"
	"github.com/oomwhy/oomwhy/internal/mem"
)

const mebibyte = hosttest.MiB

// node has 1 GiB, of which pods may use 400 MiB, and plays the API server too.
type node struct {
	*hosttest.Node
	watcher   *Evictions
	published []*kube.Pod
	deleted   bool
	events    []*event.Event
	scans     int
}

func (n *node) Gone(string) bool { return n.deleted }

func (n *node) TakeEvicted() (pods []*kube.Pod) {
	pods, n.published = n.published, nil
	return pods
}

func onEvictingNode(t *testing.T, name string, test func(*testing.T, *node)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			n := &node{Node: hosttest.NewNode(t, registry.Options{})}
			n.Make("/kubepods").WithLimit(400)
			n.start(&ReportedEvictions{})
			test(t, n)
		})
	})
}

// countedScans finds no processes.
type countedScans struct {
	host.Processes
	count *int
}

func (s countedScans) Await(string, time.Duration) *host.ProcessList {
	*s.count++
	return nil
}

func (n *node) start(reported *ReportedEvictions) {
	n.watcher = NewEvictions(NewGatherer(n.Cgroups, Options{Processes: countedScans{count: &n.scans}}), n, reported)
	n.OnRemoving = n.watcher.Removing
	n.OnTick = func() {
		for _, evicted := range n.watcher.Tick() {
			n.events = append(n.events, evicted.Event)
		}
	}
}

func (n *node) container(pod string) *hosttest.Cgroup {
	return n.Make(fmt.Sprintf("/kubepods/burstable/pod%s/%064x", pod, pod))
}

func (n *node) grow(c *hosttest.Cgroup, stepMiB uint64, seconds int) {
	for range seconds {
		c.Anon += stepMiB * mebibyte
		n.Pass(1)
	}
}

// stop does what the kubelet does before it publishes an eviction.
func (n *node) stop(pod string) {
	c := n.container(pod)
	for _, left := range []uint64{c.Anon / 2, 0} {
		c.Anon = left
		n.Pass(1)
	}
	c.Remove()
	n.Make("/kubepods/burstable/pod" + pod).Remove()
	n.Drain()
}

func (n *node) publish(pod string, stopped time.Time) {
	n.published = append(n.published, &kube.Pod{
		Namespace: "shop", Name: pod, UID: pod, Request: hosttest.Size(64),
		Eviction: &kube.Eviction{Time: stopped, Threshold: hosttest.Size(100)},
	})
	n.Pass(1)
}

func (n *node) only(t *testing.T) *event.Event {
	t.Helper()
	if len(n.events) != 1 {
		t.Fatalf("%d events, want 1", len(n.events))
	}
	return n.events[0]
}

func expect(t *testing.T, e *event.Event, holds bool) {
	t.Helper()
	if text, _ := json.Marshal(e); !holds {
		t.Errorf("got %s", text)
	}
}

func culpritOf(e *event.Event) string {
	if e.Diagnosis == nil || e.Diagnosis.Culprit == nil {
		return ""
	}
	return e.Diagnosis.Culprit.Cgroup
}

func TestTheEvidenceIsFromBeforeThePodStopped(t *testing.T) {
	onEvictingNode(t, "its own growth, published after the registry forgot it", func(t *testing.T, n *node) {
		n.container("other").Holding(20)
		n.grow(n.container("a"), 16, 20)
		top := time.Now()
		n.stop("a")
		n.Pass(20)
		n.publish("a", top.Add(2*time.Second))
		e := n.only(t)
		expect(t, e, e.Eviction.Message == "The kubelet evicted shop/a because the node was low on memory for pods; it was using 320 MiB against a request of 64 MiB.")
		expect(t, e, e.Time.Equal(top) && len(e.History) >= 20 && e.History[len(e.History)-1].UsageBytes == 320*mebibyte)
		expect(t, e, mem.OrZero(e.Memory.AnonBytes) == 320*mebibyte && *e.Domain.Memory.UsageBytes == 340*mebibyte)
		expect(t, e, culpritOf(e) == e.Workload.Cgroup && e.Diagnosis.Trend == event.TrendSteadyGrowth && n.scans == 0)
		expect(t, e, e.Diagnosis.Fix == "Either shop/a leaks, or it may only need more. Raise its request well above 320 MiB once: a need levels off, and a leak does not.")
	})
	onEvictingNode(t, "a neighbour's growth", func(t *testing.T, n *node) {
		n.container("a").Holding(50)
		n.grow(n.container("other"), 14, 20)
		n.stop("a")
		n.publish("a", time.Now())
		e := n.only(t)
		expect(t, e, *e.Memory.UsageBytes == 50*mebibyte && culpritOf(e) == n.container("other").Path && n.scans == 1)
		expect(t, e, !strings.Contains(e.Diagnosis.Fix, "request"))
	})
	onEvictingNode(t, "a service's growth while the pods have room", func(t *testing.T, n *node) {
		n.container("a").Holding(80)
		n.grow(n.Make("/system.slice/indexer.service"), 40, 20)
		n.stop("a")
		n.RAM.Usage = 860 * mebibyte
		n.publish("a", time.Now())
		e := n.only(t)
		expect(t, e, e.Domain.Cgroup == "/" && *e.Domain.Memory.UsageBytes == 940*mebibyte && culpritOf(e) == "/system.slice/indexer.service")
	})
	onEvictingNode(t, "published too late to know the neighbours", func(t *testing.T, n *node) {
		n.grow(n.container("a"), 16, 5)
		n.stop("a")
		n.Pass(120)
		n.publish("a", time.Now())
		e := n.only(t)
		expect(t, e, *e.Memory.UsageBytes == 80*mebibyte && e.Diagnosis == nil && e.Consumers == nil)
	})
	onEvictingNode(t, "while the daemon was down", func(t *testing.T, n *node) {
		stopped := time.Now().Add(-time.Minute)
		n.publish("a", stopped)
		e := n.only(t)
		expect(t, e, e.Time.Equal(stopped) && e.Memory.UsageBytes == nil && e.Diagnosis == nil && e.Workload.DisplayName() == "shop/a")
	})
}

func TestAFirstStartWithTheClockAheadHidesNoEviction(t *testing.T) {
	onEvictingNode(t, "after the correction", func(t *testing.T, n *node) {
		n.start(&ReportedEvictions{Since: time.Now().AddDate(1, 0, 0)})
		n.publish("ancient", time.Now().Add(-2*lookBack))
		n.publish("a", time.Now())
		expect(t, n.only(t), n.only(t).Workload.Pod == "a")
	})
}

func TestEachEvictionIsReportedOnce(t *testing.T) {
	onEvictingNode(t, "across restarts", func(t *testing.T, n *node) {
		began := time.Now()
		n.publish("ancient", began.Add(-2*lookBack))
		n.publish("a", began)
		n.publish("a", began)
		n.only(t)
		n.Pass(2 * ticksPerPrune)
		checkpoint, err := json.Marshal(n.watcher.reported)
		if err != nil {
			t.Fatal(err)
		}
		n.publish("b", time.Time{})

		time.Sleep(24 * time.Hour)
		var restored ReportedEvictions
		if err := json.Unmarshal(checkpoint, &restored); err != nil {
			t.Fatal(err)
		}
		restored.Apply(n.events[1])
		n.events = nil
		n.start(&restored)
		for _, pod := range []string{"a", "b", "missed"} {
			n.publish(pod, began.Add(time.Hour))
		}
		expect(t, n.only(t), n.only(t).Workload.Pod == "missed")
	})
}

func TestWhatIsKeptIsBounded(t *testing.T) {
	onEvictingNode(t, "pods come and go", func(t *testing.T, n *node) {
		for i := range 2 * maxStopped {
			n.container(fmt.Sprint(i)).Holding(2)
			n.stop(fmt.Sprint(i))
		}
		n.publish("a", time.Now())
		if kept := len(n.watcher.stopped); kept != maxStopped {
			t.Errorf("%d stopped pods are kept", kept)
		}
		n.deleted = true
		n.Pass(int(keepStopped.Seconds()) + ticksPerPrune)
		if len(n.watcher.stopped)+len(n.watcher.reported.Pods) != 0 {
			t.Errorf("%d stopped pods and %v are still kept", len(n.watcher.stopped), n.watcher.reported.Pods)
		}
	})
}
