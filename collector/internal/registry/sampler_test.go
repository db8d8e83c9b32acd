package registry_test

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/oomwhy/oomwhy/collector/internal/hosttest"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
)

// sweptNode has settled services of 64 MiB under limits of 256 MiB, and a sweep that reads no file.
type sweptNode struct {
	*hosttest.Node
	services []*hosttest.Cgroup
	sweepErr error
}

func newSweptNode(t *testing.T, services int) *sweptNode {
	n := &sweptNode{}
	n.Node = hosttest.NewNode(t, registry.Options{Sweep: func(yield func(id, usage uint64)) error {
		for _, service := range n.services {
			if n.sweepErr == nil {
				yield(service.ID, service.Anon)
			}
		}
		return n.sweepErr
	}})
	for i := range services {
		n.services = append(n.services, n.Make(fmt.Sprintf("/%d.service", i)).WithLimit(256).Holding(64))
	}
	n.Pass(70)
	return n
}

// change moves the usage of the first services by a step each second, and returns the files read in those seconds.
func (n *sweptNode) change(services, seconds int, step func(second int) int64) (reads int) {
	n.Reads = 0
	for second := range seconds {
		for _, service := range n.services[:services] {
			service.Anon = uint64(int64(service.Anon) + step(second))
		}
		n.Pass(1)
	}
	return n.Reads
}

func hover(second int) int64 { return int64(1-2*(second%2)) * hosttest.MiB }

func TestHoveringCgroupsAreSampledByEachSweepWithFewFiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newSweptNode(t, 1000)
		n.change(100, 21, hover)
		if reads := n.change(100, 30, func(second int) int64 { return hover(second + 1) }); reads > 30*5 {
			t.Errorf("30 ticks read %d files", reads)
		}
		service := n.services[0]
		history := n.Cgroups.History(n.Find(service.Path), time.Now(), nil)
		for i := 1; i < len(history); i++ {
			if history[i].Time.Sub(history[i-1].Time) > 5*time.Second {
				t.Errorf("samples are more than a sweep apart: %v", history)
			}
		}
		if len(history) < 10 || time.Since(history[len(history)-1].Time) >= 5*time.Second {
			t.Errorf("the history is %v, want it to reach the last sweep", history)
		}
	})
}

func TestARampIsSampledEverySecondOnceASweepHasSeenIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newSweptNode(t, 1000)
		n.change(1, 25, func(int) int64 { return 4 * hosttest.MiB })
		history := n.Cgroups.History(n.Find(n.services[0].Path), time.Now(), nil)
		if len(history) < 20 || history[len(history)-1].UsageBytes != n.services[0].Anon {
			t.Errorf("the history is %v, want 20 samples up to %d bytes", history, n.services[0].Anon)
		}
	})
}

func TestAmongManyThatGrowOnlyAChangingCacheKeepsMemoryStatRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newSweptNode(t, 25)
		streamer := n.services[0]
		grow := func(int) int64 { streamer.File += 64 << 10; return 10 * hosttest.MiB }
		n.change(25, 5, grow)
		reads := n.change(25, 9, grow)
		if got := n.Find(streamer.Path).Cache; reads > 25*9/2 || got != streamer.File {
			t.Errorf("9 ticks read %d files, and the cache is %d, want %d", reads, got, streamer.File)
		}
	})
}

func TestTheRegistryRestsUntilTheNextSweep(t *testing.T) {
	for name, test := range map[string]struct {
		services  int
		available uint64
		step      func(int) int64
		sweepErr  error
		rests     bool
	}{
		"where usage hovers":              {1000, 512, hover, nil, true},
		"but not on a node that is short": {1000, 200, hover, nil, false},
		"nor while a workload grows":      {1000, 512, func(int) int64 { return 4 * hosttest.MiB }, nil, false},
		"nor while the sweep fails":       {1000, 512, hover, errors.New("refused"), false},
		"nor on a small node":             {100, 512, hover, nil, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				n := newSweptNode(t, test.services)
				n.RAM.Available, n.sweepErr = hosttest.Size(test.available), test.sweepErr
				n.change(10, 20, test.step)
				var longest time.Duration
				for second := range 10 {
					n.change(10, 1, func(int) int64 { return test.step(second) })
					longest = max(longest, n.Cgroups.Rest())
				}
				if test.rests && longest != 5*time.Second || !test.rests && longest > time.Second {
					t.Errorf("its longest rest is %s", longest)
				}
			})
		})
	}
}

func TestMemoryStatFollowsALargeChangeAtOnceAndSmallOnesLater(t *testing.T) {
	for name, test := range map[string]struct {
		step      int64
		mostStale time.Duration
	}{
		"over a twentieth of the room left": {10 * hosttest.MiB, time.Second},
		"small changes that add up":         {hosttest.MiB, 10 * time.Second},
		"a page at a time":                  {4096, 30 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				n := newSweptNode(t, 2)
				n.change(1, 1, func(int) int64 { return test.step })
				for range 65 {
					n.change(1, 1, func(int) int64 { return test.step })
					stat, _ := n.Find(n.services[0].Path).StatBefore(n.Cgroups.Now())
					if stale := time.Duration(int64(n.services[0].Anon-*stat.AnonBytes)/test.step) * time.Second; stale >= test.mostStale {
						t.Fatalf("memory.stat is %s old", stale)
					}
				}
			})
		})
	}
}

func TestNoChangeIsLostWhenMoreChangeThanOneTickNotes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newSweptNode(t, 1000)
		n.change(1000, 1, hover)
		n.Pass(10)
		for _, service := range n.services {
			if usage := n.Find(service.Path).Usage; usage != service.Anon {
				t.Fatalf("%s has %d bytes, want %d", service.Path, usage, service.Anon)
			}
		}
	})
}

func TestFilesAreReadWhileTheSweepFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newSweptNode(t, 2)
		n.sweepErr = errors.New("refused")
		n.change(1, 1, hover)
		if usage := n.Find(n.services[0].Path).Usage; usage != n.services[0].Anon {
			t.Errorf("the usage is %d, want %d", usage, n.services[0].Anon)
		}
	})
}

func TestNearALimitEveryChangeHasMemoryStatRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newSweptNode(t, 2)
		service := n.services[0].Holding(240)
		n.change(1, 10, func(int) int64 { return 4096 })
		if stat, _ := n.Find(service.Path).StatBefore(n.Cgroups.Now()); *stat.AnonBytes != service.Anon {
			t.Errorf("memory.stat has %d bytes, want %d", *stat.AnonBytes, service.Anon)
		}
	})
}
