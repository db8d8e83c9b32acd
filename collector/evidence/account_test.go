package evidence

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/hosttest"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/internal/mem"
)

func parts(a *event.Account) map[string]uint64 {
	all := map[string]uint64{}
	for name, part := range map[string]*uint64{
		"workloads": a.WorkloadBytes, "root": a.RootBytes, "left behind": a.LeftBehindBytes, "unplaced": a.UnplacedBytes,
		"huge pages": a.HugePageBytes, "page tables": a.PageTableBytes, "slab": a.SlabBytes, "sockets": a.SocketBytes,
		"outside": a.OutsideBytes, "zswap": a.ZswapBytes, "kernel": a.KernelBytes, "free": a.FreeBytes, "other": &a.OtherBytes,
	} {
		if known(part) > 0 {
			all[name] = *part
		}
	}
	return all
}

func expectAccount(t *testing.T, e *event.Event, ownerlessShmem uint64, want map[string]uint64) {
	t.Helper()
	for name := range want {
		want[name] *= mib
	}
	if diff := cmp.Diff(want, parts(e.Domain.Account)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if got := known(e.Domain.Account.OwnerlessShmemBytes); got != ownerlessShmem*mib {
		t.Errorf("%d MiB of shared memory has no owner, want %d", got/mib, ownerlessShmem)
	}
}

// withSplit gives a kill a cgroup's statistics, in MiB.
func withSplit(kill *source.Kill, cgroup string, anon, shmem uint64) {
	memory := kill.Memory[cgroup]
	memory.Split = event.Split{AnonBytes: size(anon), FileBytes: size(shmem), ShmemBytes: size(shmem)}
	kill.Memory[cgroup] = memory
}

func TestTheAccountOfAPod(t *testing.T) {
	for name, test := range map[string]struct {
		writerGone bool
		ownerless  uint64
		want       map[string]uint64
	}{
		"a tmpfs whose writer is gone": {true, 56, map[string]uint64{"workloads": 8, "left behind": 56}},
		"a tmpfs whose writer lives":   {false, 0, map[string]uint64{"workloads": 64}},
	} {
		onNode(t, name, func(t *testing.T, n *hosttest.Node, b *Gatherer) {
			holder := n.Make("/pod.slice").WithLimit(64)
			if !test.writerGone {
				holder = n.Make("/pod.slice/writer.service")
			}
			holder.File, holder.Shmem = 56*mib, 56*mib
			victim := n.Make("/pod.slice/app.service").Holding(8)
			n.Pass(2)
			kill := killIn(n, victim, "/pod.slice")
			withSplit(kill, "/pod.slice", 8, 56)
			withSplit(kill, victim.Path, 8, 0)
			e, _ := b.OOMKill(kill)
			expectAccount(t, e, test.ownerless, test.want)
		})
	}
	onNode(t, "a heap that nobody sampled is not left behind", func(t *testing.T, n *hosttest.Node, b *Gatherer) {
		n.Make("/pod.slice").WithLimit(64)
		victim, brief := n.Make("/pod.slice/app.service").Holding(8), n.Make("/pod.slice/brief.service")
		n.Pass(2)
		brief.Holding(56)
		kill := killIn(n, victim, "/pod.slice")
		brief.Holding(0)
		withSplit(kill, "/pod.slice", 64, 0)
		e, _ := b.OOMKill(kill)
		expectAccount(t, e, 0, map[string]uint64{"workloads": 64})
	})
}

func TestAKernelThatCountsNoPageTables(t *testing.T) {
	for name, test := range map[string]struct{ counted, want uint64 }{"its 0 is replaced": {0, 30}, "any other figure stands": {2, 2}} {
		onNode(t, name, func(t *testing.T, n *hosttest.Node, b *Gatherer) {
			victim := n.Make("/db.service").WithLimit(64).Holding(64)
			n.Pass(2)
			kill := killIn(n, victim, victim.Path)
			memory := kill.Memory[victim.Path]
			memory.Split = event.Split{AnonBytes: size(32), KernelBytes: size(32), SlabBytes: size(1), PageTableBytes: size(test.counted)}
			kill.Memory[victim.Path] = memory
			kill.Tasks = []mem.Task{{CgroupID: victim.ID, ProcessUsage: event.ProcessUsage{
				Process: event.Process{PID: 3, Comm: "db"}, RSSBytes: 32 * mib, Footprint: event.Footprint{AnonBytes: size(32), PageTableBytes: size(30)},
			}}}
			e, _ := b.OOMKill(kill)
			expectAccount(t, e, 0, map[string]uint64{"workloads": 32, "slab": 1, "page tables": test.want, "kernel": 31 - test.want})
			if got := known(e.Memory.PageTableBytes); got != test.want*mib {
				t.Errorf("the workload has %d bytes of page tables", got)
			}
		})
	}
}

// nodeKill is a host OOM with 300 MiB in a root process, 100 MiB in the victim's unit and 500 left in tmpfs by a removed one.
func nodeKill(n *hosttest.Node) *source.Kill {
	victim := n.Make("/app.service").Holding(100)
	n.Pass(2)
	kill := killIn(n, victim, "")
	withSplit(kill, victim.Path, 100, 0)
	kill.Memory["/"] = event.Memory{UsageBytes: size(600)}
	kill.Node = &mem.Node{SizeBytes: 1024 * mib, FreeBytes: 10 * mib, Split: event.Split{
		AnonBytes: size(400), FileBytes: size(520), ShmemBytes: size(500), KernelBytes: size(40), SlabBytes: size(30), PageTableBytes: size(6),
	}}
	kill.Tasks = []mem.Task{{CgroupID: 1, ProcessUsage: event.ProcessUsage{
		Process: event.Process{PID: 3, Comm: "agent"}, Cmdline: "agent\x00--token=hunter2\x00", RSSBytes: 300 * mib, Footprint: event.Footprint{AnonBytes: size(300)},
	}}}
	return kill
}

func TestTheAccountOfTheNode(t *testing.T) {
	onNode(t, "every owner", func(t *testing.T, n *hosttest.Node, b *Gatherer) {
		e, _ := b.OOMKill(nodeKill(n))
		expectAccount(t, e, 500, map[string]uint64{
			"workloads": 100, "root": 320, "left behind": 500, "slab": 30, "page tables": 6, "kernel": 4, "free": 10, "other": 54,
		})
		if p := e.Processes[0]; p.Cgroup != "/" || !strings.HasPrefix(p.Cmdline, "agent --token=") || strings.Contains(p.Cmdline, "hunter2") {
			t.Errorf("the process is %+v", p)
		}
	})
	onNode(t, "a NUMA node's owners are unknown", func(t *testing.T, n *hosttest.Node, b *Gatherer) {
		kill := nodeKill(n)
		kill.Cause, kill.Node.NUMANodes = mem.CauseNUMA, "1"
		e, _ := b.OOMKill(kill)
		expectAccount(t, e, 0, map[string]uint64{"unplaced": 920, "slab": 30, "page tables": 6, "kernel": 4, "free": 10, "other": 54})
	})
	onNode(t, "none from a reading after the kill", func(t *testing.T, n *hosttest.Node, b *Gatherer) {
		kill := nodeKill(n)
		time.Sleep(4 * time.Second)
		kill.Time, kill.Node = time.Now(), nil
		n.RAM.Stat.AnonBytes = size(300)
		if e, _ := b.OOMKill(kill); e.Domain.Account != nil {
			t.Errorf("the account is %+v", e.Domain.Account)
		}
	})
}

func TestThePartsAddUpWhateverWasRead(t *testing.T) {
	for seed := range uint64(200) {
		onNode(t, fmt.Sprint(seed), func(t *testing.T, n *hosttest.Node, b *Gatherer) {
			random := rand.New(rand.NewPCG(seed, 0))
			kill := nodeKill(n)
			split := &kill.Node.Split
			for _, figure := range []**uint64{&split.FileBytes, &split.ShmemBytes, &split.KernelBytes, &split.SlabBytes, &split.PageTableBytes, &split.ZswapBytes} {
				*figure = []*uint64{nil, size(random.Uint64N(100)), size(random.Uint64N(2000))}[random.IntN(3)]
			}
			kill.Node.FreeBytes = random.Uint64N(1200) * mib
			e, _ := b.OOMKill(kill)
			var sum uint64
			for _, part := range parts(e.Domain.Account) {
				sum += part
			}
			if sum != 1024*mib || e.Domain.Account.SizeBytes != sum {
				t.Errorf("the parts add up to %d: %v", sum, parts(e.Domain.Account))
			}
		})
	}
}

func TestSwapStates(t *testing.T) {
	for want, test := range map[event.SwapState][]struct{ total, nodeUsed, used, limit *uint64 }{
		event.SwapNone:      {{size(0), size(0), size(0), size(0)}},
		event.SwapForbidden: {{size(100), size(100), size(0), size(0)}},
		event.SwapFull:      {{size(100), size(98), size(1), nil}, {size(100), size(40), size(32), size(32)}},
		event.SwapAvailable: {{size(100), size(80), size(80), nil}, {size(100), size(40), size(20), size(32)}, {size(100), nil, nil, nil}},
	} {
		for i, figures := range test {
			if got := swapOf(figures.total, figures.nodeUsed, figures.used, figures.limit); got.State != want {
				t.Errorf("case %d of %s is %s", i, want, got.State)
			}
		}
	}
}

func TestALoweredLimit(t *testing.T) {
	for name, test := range map[string]struct {
		// noticed is how long before the kill the registry read the new limit. It is negative if it has not.
		noticed int
		want    bool
	}{"the write is still killing": {-1, true}, "just before": {2, true}, "long before": {90, false}} {
		onNode(t, name, func(t *testing.T, n *hosttest.Node, b *Gatherer) {
			web := n.Make("/web.service").WithLimit(100).Holding(60)
			n.Pass(2)
			web.WithLimit(32)
			if test.noticed >= 0 {
				n.Pass(test.noticed)
			}
			e, _ := b.OOMKill(killIn(n, web, web.Path))
			change := e.Domain.LimitLowered
			if (change != nil) != test.want || test.want && (*change.FromBytes != 100*hosttest.MiB || *change.NeedBytes != 60*hosttest.MiB) {
				t.Errorf("the change is %+v", change)
			}
		})
	}
}
