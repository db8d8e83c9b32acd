package history

import (
	"bytes"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/hosttest"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
	"github.com/oomwhy/oomwhy/internal/age/agetest"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// node is a made-up machine whose history goes to a buffer.
type node struct {
	*hosttest.Node
	*Recorder
	t      testing.TB
	stored bytes.Buffer
}

func (n *node) Append(b *Batch)       { _, _ = b.WriteTo(&n.stored) }
func (*node) WantsDescriptions() bool { return false }

func newNode(t testing.TB) *node {
	n := &node{Node: hosttest.NewNode(t, registry.Options{}), t: t}
	n.Recorder = NewRecorder(n.Cgroups, n)
	n.Cgroups.OnStat(n.Observe)
	n.OnTick, n.OnAdded, n.OnRemoving = n.Tick, n.Add, n.Remove
	return n
}

// series returns what is stored, by cgroup.
func (n *node) series() map[string]*Series {
	h, err := Read(bytes.NewReader(n.stored.Bytes()), Query{})
	if err != nil || h.Damaged+h.Unnamed > 0 {
		n.t.Fatalf("%+v, %v", h, err)
	}
	all := map[string]*Series{}
	for _, s := range h.Series {
		all[s.Workload.Cgroup] = s
	}
	return all
}

func (n *node) whole(path string) (all Point) {
	s := n.series()[path]
	if s == nil {
		n.t.Fatalf("nothing is stored of %s", path)
		return all
	}
	for _, p := range s.Points {
		all = all.Merge(p)
	}
	return all
}

func TestNewsIsStoredEarlyAndTheRestEachStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const path = "/system.slice/api.service"
		n := newNode(t)
		api := n.Make(path).Holding(40).WithLimit(400)
		api.File, api.Watermark = 300*mib, 340*mib
		n.Pass(11)
		if p, s := n.whole(path), n.series()[path]; p.Peak.Bytes() != 40*mib || p.Flags != Started || *s.LimitBytes != 400*mib || s.CeilingBytes != 400*mib {
			t.Errorf("a new service has %+v and %+v", p, s.Description)
		}
		size := n.stored.Len()
		n.Pass(200)
		if n.stored.Len() != size {
			t.Error("an idle service is stored within a step")
		}
		// The usage is back where it was, so only the rotation finds this.
		api.Watermark = 390 * mib
		n.Pass(71)
		if peak := n.whole(path).Peak.Bytes(); peak != 90*mib {
			t.Errorf("the peak between samples is %d", peak)
		}
		api.Remove()
		n.Pass(30)
		n.Make(path).Holding(10)
		n.Pass(300)
		if p := n.whole(path); len(n.series()) != 1 || p.Seconds-p.Watched < 29 || p.Seconds-p.Watched > 32 || p.Flags&Ended != 0 {
			t.Errorf("across a restart it has %+v", p)
		}
	})
}

func TestAKillIsStoredWithoutItsCgroup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t)
		for path, reason := range map[string]event.Reason{"/own": event.ReasonLimitExceeded, "/node": event.ReasonNodeExhausted} {
			n.Note(&event.Event{
				Time: time.Now(), Kind: event.KindOOMKill, Workload: &event.Workload{Cgroup: path}, Limitation: &event.Limitation{Reason: reason},
				Memory: &event.Memory{LimitBytes: hosttest.Size(64), Split: event.Split{AnonBytes: hosttest.Size(20)}},
			})
		}
		n.Pass(11)
		own, other := n.whole("/own"), n.whole("/node")
		if own.Peak.Bytes() != 64*mib || own.Flags != Killed|KilledAtLimit || other.Peak.Bytes() != 20*mib || other.Flags != Killed {
			t.Errorf("got %+v and %+v", own, other)
		}
	})
}

func TestALeakThatEndsInEvictionsIsGivenNoSize(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const pod, path = "/pod", "/pod/app.service"
		n := newNode(t)
		for range 4 {
			app := n.Make(path).Holding(20)
			for range 40 {
				app.Anon += 10 * mib
				n.Pass(60)
			}
			container, evicted := n.Find(path), time.Now()
			app.Remove()
			// The kubelet tells of it only once the container has gone.
			n.Pass(20)
			n.Note(&event.Event{Time: evicted, Kind: event.KindEviction, Eviction: &event.Eviction{}, Workload: &event.Workload{Cgroup: pod}}, container)
			n.Pass(20)
		}
		n.Flush()
		points := n.series()[path].Points
		if advice := Advise(SizingEvidence{Replicas: [][]Point{points}}); advice.Verdict != Leaking || advice.Limit != 0 {
			t.Errorf("got %+v", advice)
		}
	})
}

func TestANewCgroupWaitsForItsNames(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t)
		n.Pass(20)
		n.Make("/a").Holding(40)
		n.Pass(2)
		if n.stored.Len() > 0 {
			t.Errorf("it is stored at once: %s", &n.stored)
		}
		n.Pass(11)
		if p := n.whole("/a"); p.Flags != Started {
			t.Errorf("got %+v", p)
		}
	})
}

func TestUnstoredChangesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t)
		n.Make("/a").Holding(40)
		n.Pass(3)
		first, second := n.Unstored().Size(), n.Unstored().Size()
		n.Flush()
		if first == 0 || second != first || n.stored.Len() != first {
			t.Errorf("the batches have %d, %d and %d bytes", first, second, n.stored.Len())
		}
	})
}

func TestChurnIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t)
		for second := range 300 {
			var made []*hosttest.Cgroup
			for i := range 10 {
				made = append(made, n.Make(fmt.Sprintf("/job-%d-%d", second, i)).Holding(10))
			}
			n.Pass(1)
			for _, c := range made {
				c.Remove()
			}
		}
		if n.stored.Len() > 2*earlyBytes || n.Drops() < 2000 {
			t.Errorf("3,000 jobs take %d bytes, with %d dropped", n.stored.Len(), n.Drops())
		}
	})
}

func TestNeedIsWhatReclaimCannotDrop(t *testing.T) {
	size := hosttest.Size
	// Of 500 MiB of file pages, 50 are tmpfs and 30 are locked.
	got := readingOf(mem.Stat{ActiveFile: size(20), InactiveFile: size(400), Mapped: size(110), ReclaimableSlab: size(200), Split: mem.Split{
		AnonBytes: size(100), FileBytes: size(500), ShmemBytes: size(50),
		KernelBytes: size(210), SocketBytes: size(5), SwapBytes: size(7),
	}}, 0)
	if want := (Reading{Need: 202 * mib, Swap: 7 * mib, Reclaimable: 620 * mib, Reused: 60 * mib}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestNoPointSpansAStepOfTheClock(t *testing.T) {
	for _, step := range []time.Duration{agetest.Year, -agetest.Year} {
		synctest.Test(t, func(t *testing.T) {
			const path = "/system.slice/api.service"
			n := newNode(t)
			n.Make(path).Holding(40)
			n.Pass(100)
			killed := time.Now()
			n.Note(&event.Event{Time: killed, Kind: event.KindOOMKill, Workload: &n.series()[path].Workload})
			n.wall = func() time.Time { return time.Now().Add(step) }
			n.Pass(50)
			n.Flush()
			var before, after Point
			for _, p := range n.series()[path].Points {
				if time.Unix(p.Start, 0).Sub(killed).Abs() < time.Hour {
					before = before.Merge(p)
				} else {
					after = after.Merge(p)
				}
			}
			if before.Flags&Killed == 0 || before.Seconds < 99 || before.Seconds > 101 || after.Flags != 0 || after.Seconds < 49 || after.Seconds > 51 {
				t.Errorf("before a step of %v there is %+v, and after it %+v", step, before, after)
			}
		})
	}
}
