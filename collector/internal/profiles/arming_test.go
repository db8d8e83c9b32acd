package profiles

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/hosttest"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
	"github.com/oomwhy/oomwhy/internal/mem"
)

const mib = hosttest.MiB

// node is a made-up machine with an Armer, whose Recorder it is.
type node struct {
	*hosttest.Node
	watcher  *Armer
	armed    []uint64
	reported []*event.Event
	prepared bool
}

func (n *node) Arm(ids []uint64) bool { n.armed = ids; return true }

func (n *node) Prepare() { n.prepared = true }

func (*node) Holds(uint64, mem.Split) {}

func (n *node) Report(_ uint64, e *event.Event, _ []event.Victim) { n.reported = append(n.reported, e) }

func onNode(t *testing.T, name string, test func(*testing.T, *node)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			n := &node{Node: hosttest.NewNode(t, registry.Options{})}
			n.watcher = NewArmer(n.Cgroups, n)
			n.OnTick, n.OnRemoving = n.watcher.Tick, n.watcher.Forget
			test(t, n)
		})
	})
}

func (n *node) isArmed(c *hosttest.Cgroup) bool { return slices.Contains(n.armed, c.ID) }

// armedSeconds changes the machine each second, and counts those in which the cgroup is armed.
func (n *node) armedSeconds(c *hosttest.Cgroup, seconds int, change func(second uint64)) (armed int) {
	for second := range uint64(seconds) {
		change(second)
		if n.Pass(1); n.isArmed(c) {
			armed++
		}
	}
	return armed
}

func TestGrowthTowardsALimitArms(t *testing.T) {
	onNode(t, "a leak of half a minute", func(t *testing.T, n *node) {
		c := n.Make("/a.service").WithLimit(300)
		if armed := n.armedSeconds(c, 30, func(uint64) { c.Anon += 10 * mib }); armed < 15 {
			t.Errorf("armed for %d s, want the last 15", armed)
		}
		if n.Pass(21); len(n.armed) > 0 {
			t.Error("still armed 21 s after the growth ended")
		}
	})
	onNode(t, "a leak of days", func(t *testing.T, n *node) {
		c := n.Make("/a.service").WithLimit(100).Holding(96)
		n.armedSeconds(c, 3600, func(second uint64) { c.Anon = 96*mib + second/300*(256<<10) })
		if !n.isArmed(c) {
			t.Error("not armed 1 MiB from the limit")
		}
	})
	onNode(t, "a heap that displaces cache", func(t *testing.T, n *node) {
		c := n.Make("/a.service").WithLimit(100)
		n.armedSeconds(c, 20, func(second uint64) {
			// The usage stands still, so only the reclaim has the registry look at the cgroup.
			c.Anon, c.File = second*4*mib, (100-second*4)*mib
			n.Cgroups.Reclaiming(n.Find(c.Path))
		})
		if !n.isArmed(c) {
			t.Error("not armed")
		}
	})
	onNode(t, "a slice's limit", func(t *testing.T, n *node) {
		n.Make("/a.slice").WithLimit(200)
		still, c := n.Make("/a.slice/still.service").Holding(150), n.Make("/a.slice/b.service").WithLimit(900)
		n.armedSeconds(c, 10, func(uint64) { c.Anon += mib })
		if !n.isArmed(c) || n.isArmed(still) {
			t.Errorf("armed %v, want only %d", n.armed, c.ID)
		}
	})
	onNode(t, "the node's memory", func(t *testing.T, n *node) {
		c := n.Make("/a.service")
		n.armedSeconds(c, 10, func(second uint64) { c.Anon, n.RAM.Available = c.Anon+10*mib, hosttest.Size(300-10*second) })
		if !n.isArmed(c) {
			t.Error("not armed")
		}
	})
}

func TestNearMissesDoNotArm(t *testing.T) {
	for name, change := range map[string]func(c *hosttest.Cgroup, second uint64){
		"a start-up far from the limit": func(c *hosttest.Cgroup, second uint64) { c.Holding(min(second*10, 200)) },
		"page cache":                    func(c *hosttest.Cgroup, second uint64) { c.File = min(second*50, 1000) * mib },
		"cached names":                  func(c *hosttest.Cgroup, second uint64) { c.Dentries = min(second*50, 1000) * mib },
		"a full limit that stays so":    func(c *hosttest.Cgroup, second uint64) { c.Anon = 990*mib + second%2*(256<<10) },
		"a heap that is collected":      func(c *hosttest.Cgroup, second uint64) { c.Holding(700 + (second+9)%10*25) },
	} {
		onNode(t, name, func(t *testing.T, n *node) {
			c := n.Make("/a.service").WithLimit(1000)
			if armed := n.armedSeconds(c, 120, func(second uint64) { change(c, second) }); armed > 0 {
				t.Errorf("armed for %d s", armed)
			}
		})
	}
}

func TestAFillingHeapArmsAWorkloadWithRoomToSpare(t *testing.T) {
	for name, limit := range map[string]event.Limit{"a heap's warning": event.LimitJavaHeap, "a cgroup's warning": ""} {
		onNode(t, name, func(t *testing.T, n *node) {
			c := n.Make("/a.service").WithLimit(1000).Holding(100)
			n.Pass(1)
			n.watcher.Stored(&event.Event{
				Kind: event.KindWarning, Workload: &event.Workload{Cgroup: c.Path}, Warning: &event.Warning{Limit: limit, SecondsLeft: 20},
			})
			if n.Pass(30); n.isArmed(c) != (limit != "") {
				t.Errorf("armed %v", n.armed)
			}
			if n.Pass(31); len(n.armed) > 0 {
				t.Error("still armed long after the error was due")
			}
		})
	}
}

func TestAWorkloadWithSwapToSpareIsNotArmed(t *testing.T) {
	onNode(t, "at its limit", func(t *testing.T, n *node) {
		n.RAM.SwapTotal = hosttest.Size(8000)
		c := n.Make("/a.service").WithLimit(100).Holding(100)
		swapOut := func(uint64) {
			c.Swap += mib
			n.Cgroups.Reclaiming(n.Find(c.Path))
		}
		if armed := n.armedSeconds(c, 60, swapOut); armed > 0 {
			t.Errorf("armed for %d s", armed)
		}
		if c.WithSwapLimit(100); n.armedSeconds(c, 30, swapOut) == 0 {
			t.Error("not armed as its swap runs out")
		}
	})
}

func TestTheMostUrgentAreArmed(t *testing.T) {
	onNode(t, "twenty", func(t *testing.T, n *node) {
		var slow []*hosttest.Cgroup
		for i := range 20 {
			slow = append(slow, n.Make(fmt.Sprintf("/slow%d.service", i)).WithLimit(200).Holding(110))
		}
		fast := n.Make("/fast.service").WithLimit(200)
		n.armedSeconds(fast, 15, func(second uint64) {
			for _, c := range slow {
				c.Anon += mib
			}
			fast.Holding((max(second, 10) - 10) * 30)
		})
		if len(n.armed) != maxArmed || !n.isArmed(fast) {
			t.Errorf("armed %v, want %d with %d among them", n.armed, maxArmed, fast.ID)
		}
	})
}

func TestWhoseProfileFollowsAKill(t *testing.T) {
	const grower, other = "/a.slice/grower.service", "/other.service"
	kill := func(kind event.Kind, victim, culprit string) *event.Event {
		e := &event.Event{Seq: 7, Kind: kind, Workload: &event.Workload{Cgroup: victim}}
		if culprit != "" {
			e.Diagnosis = &event.Diagnosis{Culprit: &event.Workload{Cgroup: culprit}}
		}
		return e
	}
	for name, test := range map[string]struct {
		e       *event.Event
		follows bool
	}{
		"the victim's":             {kill(event.KindOOMKill, grower, ""), true},
		"the culprit's":            {kill(event.KindOOMKill, other, grower), true},
		"a member's in an evicted": {kill(event.KindEviction, "/a.slice", ""), true},
		"not an innocent victim's": {kill(event.KindOOMKill, grower, other), false},
		"not a bystander's":        {kill(event.KindOOMKill, other, ""), false},
		"none after a warning":     {kill(event.KindWarning, grower, ""), false},
	} {
		onNode(t, name, func(t *testing.T, n *node) {
			n.Make(other)
			c := n.Make(grower).WithLimit(100)
			n.armedSeconds(c, 9, func(uint64) { c.Anon += 10 * mib })
			c.Remove()
			n.Pass(2)
			n.watcher.Stored(test.e)
			if follows := len(n.reported) == 1 && n.reported[0].Workload.Cgroup == grower && n.reported[0].Profile.KillSeq == 7; follows != test.follows || !follows && n.reported != nil {
				t.Errorf("reported %v", n.reported)
			}
			if n.Pass(15); len(n.armed) > 0 {
				t.Errorf("the removed cgroup is still known: %v", n.armed)
			}
		})
	}
}

func TestTheUnwinderIsStartedBeforeArming(t *testing.T) {
	for name, test := range map[string]struct {
		holding uint64
		killed  string
		want    bool
	}{
		"a third full, with three minutes left": {holding: 110, want: true},
		"nearly empty":                          {holding: 10},
		"nearly empty, and killed before":       {holding: 10, killed: "a.service", want: true},
		"nearly empty, and another was killed":  {holding: 10, killed: "b.service"},
	} {
		onNode(t, name, func(t *testing.T, n *node) {
			c := n.Make("/a.service").WithLimit(300).Holding(test.holding)
			if test.killed != "" {
				n.watcher.Stored(&event.Event{Kind: event.KindOOMKill, Workload: &event.Workload{Cgroup: "/" + test.killed, Unit: test.killed}})
			}
			if n.Pass(10); n.prepared {
				t.Error("prepared for a workload that stands still")
			}
			if armed := n.armedSeconds(c, 25, func(uint64) { c.Anon += mib }); armed > 0 || n.prepared != test.want {
				t.Errorf("armed for %d s, prepared %t", armed, n.prepared)
			}
		})
	}
}

func TestKillsAreRememberedByOwnerForAWhile(t *testing.T) {
	replica := func(pod string) *event.Workload {
		return &event.Workload{Namespace: "shop", Pod: pod, Owner: "api", Name: "app"}
	}
	var killed killedBefore
	killed.add(replica("api-1"), 0)
	if !killed.has(replica("api-2"), time.Hour) || killed.has(replica("api-1"), killedTime) {
		t.Errorf("got %v", killed)
	}
	for i := range 2 * maxKilled {
		killed.add(&event.Workload{Name: fmt.Sprint(i / 2)}, 0)
	}
	if len(killed) != maxKilled || killed.has(replica("api-1"), 0) {
		t.Errorf("%d are kept, the first being %v", len(killed), killed[0])
	}
}
