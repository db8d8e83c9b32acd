package warnings

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/host"
	"github.com/oomwhy/oomwhy/collector/internal/hosttest"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
	"github.com/oomwhy/oomwhy/internal/mem"
)

const (
	mib = hosttest.MiB
	pod = "/kubepods/burstable/pod11111111-2222-3333-4444-555555555555"
)

type bench struct {
	*hosttest.Node
	watcher *Warner
	t       *testing.T
	events  []*event.Event
}

func onBench(t *testing.T, name string, test func(*bench)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			b := &bench{Node: hosttest.NewNode(t, registry.Options{}), t: t}
			b.watcher = NewWarner(Options{
				Cgroups: b.Cgroups, Before: 10 * time.Minute,
				AddEvidence: func(e *event.Event, c *registry.Cgroup) {
					e.Domain = &event.Domain{Cgroup: cmp.Or(c, b.Find("/")).Path}
				},
				Emit: func(e *event.Event) { b.events = append(b.events, e) },
			})
			b.OnTick, b.OnRemoving = b.watcher.Tick, b.watcher.Forget
			test(b)
		})
	})
}

// grow adds to some sizes every second, and keeps the node's figures in step.
func (b *bench) grow(seconds int, each uint64, sizes ...*uint64) {
	for range seconds {
		for _, size := range sizes {
			*size += each
		}
		stat, _ := b.Make("/").Stat()
		b.RAM.Available, b.RAM.Stat.SwapBytes = new(b.RAM.Total-*stat.AnonBytes-*stat.ShmemBytes), stat.SwapBytes
		b.Pass(1)
	}
}

// expect takes each warning as "WORKLOAD in DOMAIN".
func (b *bench) expect(want ...string) {
	b.t.Helper()
	var got []string
	for _, e := range b.events {
		got = append(got, e.Workload.Cgroup+" in "+e.Domain.Cgroup)
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		b.t.Fatalf("the warnings are %q, want %q", got, want)
	}
}

func (b *bench) expectMessage(want string) {
	b.t.Helper()
	if got := b.events[0].Warning.Message; !strings.Contains(got, want) {
		b.t.Errorf("the message is %q, want %q in it", got, want)
	}
}

func container(digit string) string { return pod + "/" + strings.Repeat(digit, 64) }

func TestWhoIsWarnedOfWhichLimit(t *testing.T) {
	onBench(t, "its own", func(b *bench) {
		web := b.Make("/web.service").WithLimit(100)
		b.grow(90, mib, &web.Anon)
		b.expect("/web.service in /web.service")
		b.expectMessage("web.service will reach its memory limit of 100 MiB in about 20 s. It is 80% full and gains 1 MiB a second.")
		if left := b.watcher.TimesLeft()[b.Find(web.Path)]; left != 10*time.Second {
			b.t.Errorf("%s are left", left)
		}
		b.Pass(30)
		if times := b.watcher.TimesLeft(); len(times) > 0 {
			b.t.Errorf("at rest, the times left are %v", times)
		}
	})
	onBench(t, "a pod's, for the container that grows and not the largest", func(b *bench) {
		b.Make(pod).WithLimit(200)
		b.Make(container("a")).Holding(120)
		b.grow(79, mib, &b.Make(container("b")).Anon)
		b.expect(container("b") + " in " + pod)
		b.expectMessage("its pod's memory limit of 200 MiB")
	})
	onBench(t, "once, where a container and its pod have the same limit", func(b *bench) {
		b.Make(pod).WithLimit(100)
		b.Make(container("a")).Holding(2)
		b.grow(97, mib, &b.Make(container("b")).WithLimit(100).Anon)
		b.expect(container("b") + " in " + pod)
	})
	onBench(t, "a slice's, where all grow alike", func(b *bench) {
		b.Make("/a.slice").WithLimit(300)
		b.grow(95, mib, &b.Make("/a.slice/a.service").Anon, &b.Make("/a.slice/b.service").Anon, &b.Make("/a.slice/c.service").Anon)
		b.expect("/a.slice in /a.slice")
	})
	onBench(t, "the node's, over hours", func(b *bench) {
		b.Make("/db.service").Holding(600)
		b.grow(3*3600, 40_000, &b.Make("/leak.service").Anon)
		b.expect("/leak.service in /")
		b.expectMessage("The node will run out of memory in about 10 min.")
		b.expectMessage("leak.service is growing")
	})
	onBench(t, "the node's, for the root cgroup", func(b *bench) {
		b.Make("/db.service").Holding(600)
		b.grow(80, 5*mib, &b.Make("/").Anon)
		b.expect("/ in /")
	})
	onBench(t, "that of a node that is a container", func(b *bench) {
		// Such a root is an ordinary cgroup of the host's.
		b.Make("/").Remove()
		b.Make("/").WithLimit(100)
		b.grow(90, mib, &b.Make("/leak.service").Anon)
		b.expect("/leak.service in /")
		if capacity := b.events[0].Warning.CapacityBytes; capacity != 100*mib {
			b.t.Errorf("the capacity is %d", capacity)
		}
	})
	onBench(t, "not the node's, if its own comes first", func(b *bench) {
		b.Make("/db.service").Holding(700)
		b.grow(49, 4*mib, &b.Make("/web.service").WithLimit(200).Anon)
		b.expect("/web.service in /web.service")
	})
	onBench(t, "again after a kill", func(b *bench) {
		web := b.Make("/web.service").WithLimit(100)
		for range 2 {
			b.grow(49, 2*mib, &web.Anon)
			web.Anon = 0
			b.watcher.Killed(b.Find(web.Path))
		}
		b.expect("/web.service in /web.service", "/web.service in /web.service")
	})
	onBench(t, "nobody, with warnings off", func(b *bench) {
		b.watcher.Before = 0
		b.grow(99, mib, &b.Make("/web.service").WithLimit(100).Anon)
		b.expect()
	})
}

func TestWhatCounts(t *testing.T) {
	onBench(t, "page cache does not", func(b *bench) {
		b.grow(100, mib, &b.Make("/web.service").WithLimit(100).File)
		b.expect()
	})
	onBench(t, "nor do cached names", func(b *bench) {
		b.grow(100, mib, &b.Make("/web.service").WithLimit(100).Dentries)
		b.expect()
	})
	onBench(t, "a tmpfs does", func(b *bench) {
		web := b.Make("/web.service").WithLimit(100)
		b.grow(99, mib, &web.File, &web.Shmem)
		b.expect("/web.service in /web.service")
	})
	onBench(t, "swap puts the limit off", func(b *bench) {
		b.RAM.SwapTotal = hosttest.Size(1000)
		web := b.Make("/web.service").WithLimit(100).WithSwapLimit(100)
		b.grow(100, mib, &web.Anon)
		b.expect()
		b.grow(99, mib, &web.Swap)
		b.expect("/web.service in /web.service")
		b.expectMessage("and fill its 100 MiB of swap")
	})
	onBench(t, "unless an ancestor forbids it", func(b *bench) {
		b.RAM.SwapTotal = hosttest.Size(1000)
		b.Make("/a.slice").WithSwapLimit(0)
		b.grow(99, mib, &b.Make("/a.slice/web.service").WithLimit(100).Anon)
		b.expect("/a.slice/web.service in /a.slice/web.service")
	})
}

func TestAHundredLeaksAtOnceAreEachWarnedOf(t *testing.T) {
	onBench(t, "over 40 s", func(b *bench) {
		b.RAM.Total = 100 << 30
		var heaps []*uint64
		for i := range 100 {
			heaps = append(heaps, &b.Make(fmt.Sprintf("/leak%d.service", i)).WithLimit(80).Anon)
		}
		b.grow(39, 2*mib, heaps...)
		if len(b.events) != len(heaps) {
			b.t.Errorf("%d warnings", len(b.events))
		}
	})
}

func TestNoCgroupIsReadWhileNothingChanges(t *testing.T) {
	onBench(t, "at 90%", func(b *bench) {
		b.Make("/web.service").WithLimit(100).Holding(90)
		b.grow(70, 0)
		b.OnTick = func() {
			before := b.Reads
			b.watcher.Tick()
			if b.Reads != before {
				b.t.Fatalf("%d reads in a tick", b.Reads-before)
			}
		}
		b.grow(20, 0)
		b.expect()
	})
}

// twoProcesses shows a large process at rest, and a small one of a given size.
type twoProcesses struct {
	host.Processes
	small func() uint64
	last  *host.ProcessList
}

func (p *twoProcesses) Last(string) *host.ProcessList { return p.last }

func (p *twoProcesses) Want(string) {
	task := func(pid int, comm string, size uint64) mem.Task {
		return mem.Task{ProcessUsage: event.ProcessUsage{
			Process: event.Process{PID: pid, Comm: comm}, Cmdline: comm + "\x00--token=x\x00", Footprint: event.Footprint{AnonBytes: &size},
		}}
	}
	p.last = &host.ProcessList{At: time.Now(), Count: 2, Tasks: []mem.Task{task(1, "large", 85*mib), task(2, "small", p.small())}}
}

func TestWhichProcessGrows(t *testing.T) {
	onBench(t, "the small one", func(b *bench) {
		web := b.Make("/web.service").WithLimit(100).Holding(85)
		b.watcher.Processes = &twoProcesses{small: func() uint64 { return web.Anon - 85*mib }}
		b.grow(56, mib/4, &web.Anon)
		b.expect("/web.service in /web.service")
		b.expectMessage("small (pid 2) is growing")
		if got := b.events[0].Warning.Process.Cmdline; got != "small --token=***" {
			b.t.Errorf("its command line is %q", got)
		}
	})
	onBench(t, "none, when a tmpfs does", func(b *bench) {
		web := b.Make("/web.service").WithLimit(100).Holding(85)
		b.watcher.Processes = &twoProcesses{small: func() uint64 { return 0 }}
		b.grow(56, mib/4, &web.File, &web.Shmem)
		b.expect("/web.service in /web.service")
		if p := b.events[0].Warning.Process; p != nil {
			b.t.Errorf("%s is blamed", p.Comm)
		}
	})
}

func TestAKillEndsTheTimeLeftAtOnce(t *testing.T) {
	onBench(t, "before the next reading", func(b *bench) {
		leak := b.Make("/leak.service").WithLimit(64)
		b.grow(62, mib, &leak.Anon)
		if times := b.watcher.TimesLeft(); len(times) != 1 {
			b.t.Fatalf("before the kill the times left are %v", times)
		}
		b.watcher.Killed(b.Find(leak.Path))
		if times := b.watcher.TimesLeft(); len(times) != 0 {
			b.t.Errorf("after the kill the times left are %v", times)
		}
	})
}
