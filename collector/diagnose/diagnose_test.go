package diagnose

import (
	"strings"
	"testing"

	"github.com/oomwhy/oomwhy/collector/event"
)

// row is an incident and its diagnosis.
type row struct {
	incident incident
	change   func(*event.Event)
	cause    event.Cause
	trend    event.Trend
	// culprit is a tenant's name, or "gone" for memory that was left behind.
	culprit string
	// says and never are looked for in the message and the fix together.
	says, never []string
}

func (r row) event() *event.Event {
	e := r.incident.event()
	if r.change != nil {
		r.change(e)
	}
	return e
}

func check(t *testing.T, rows map[string]row) {
	t.Helper()
	for name, r := range rows {
		d := Diagnose(r.event())
		var culprit string
		if d.Culprit != nil {
			culprit = d.Culprit.Cgroup
		}
		if d.LeftBehind {
			culprit += "gone"
		}
		culprit = strings.TrimSuffix(strings.TrimPrefix(culprit, "/pods/"), "/c")
		text := d.Message + " " + d.Fix
		t.Logf("%s: %s", name, text)
		if d.Cause != r.cause || d.Trend != r.trend || culprit != r.culprit {
			t.Errorf("%s: got %s, %q by %q; want %s, %q by %q", name, d.Cause, d.Trend, culprit, r.cause, r.trend, r.culprit)
		}
		for _, want := range r.says {
			if !strings.Contains(text, want) {
				t.Errorf("%s: no %q in %q", name, want, text)
			}
		}
		for _, unwanted := range r.never {
			if strings.Contains(text, unwanted) {
				t.Errorf("%s: %q in %q", name, unwanted, text)
			}
		}
	}
}

func words(texts ...string) []string { return texts }

var (
	small   = running("app", task{comm: "api", anon: 40})
	shell   = []task{{comm: "sh", anon: 2}}
	workers = []task{{comm: "python3", cmdline: "python3 app.py --queue thumbs", anon: 66}, {comm: "python3", count: 3, anon: 10}}
	build   = []task{{comm: "ld", anon: 29}, {comm: "cc1plus", count: 12, anon: 5.5}, {comm: "make", anon: 1}}
)

func lowered(limit, need float64) func(*event.Event) {
	return func(e *event.Event) {
		e.Domain.Memory.LimitBytes, e.Domain.Account.SizeBytes = mib(limit), *mib(limit)
		e.Domain.LimitLowered = &event.LimitChange{FromBytes: mib(128), NeedBytes: mib(need)}
		if need > limit {
			e.Trigger = &event.Process{PID: 7, Comm: "systemd", Cgroup: "/init.scope"}
		}
	}
}

func segment(s event.Segment) func(*event.Event) {
	return func(e *event.Event) { e.Domain.Account.Segments = []event.Segment{s} }
}

func commonIncidents() map[string]row {
	return map[string]row{
		"one of four workers leaks": {
			incident: alone(tenant{tasks: workers, history: levels(ramp(40, 96, 14))}), cause: "heap", trend: "steady_growth", culprit: "app",
			says: words("python3 (pid 100) held 66 of the 96 MiB", "4 MiB/s", "Either python3 leaks, or it may only need more"), never: words("thumbs"),
		},
		"a parallel build": {
			incident: alone(tenant{tasks: build, history: levels(ramp(0, 96, 14))}), cause: "many_processes", trend: "steady_growth", culprit: "app",
			says: words("12 cc1plus processes held 66 of the 96 MiB", "Lower -j. The jobs had not finished growing"), never: words("leak"),
		},
		"a plateau and one large allocation": {
			incident: alone(tenant{tasks: []task{{comm: "api", anon: 110}}, history: levels(ramp(0, 80, 8), ramp(80, 80, 20), ramp(80, 110, 1))}),
			cause:    "heap", trend: "spike", culprit: "app", says: words("30 MiB"), never: words("leak"),
		},
		"java": {
			incident: alone(running("", task{comm: "java", cmdline: "java -Xmx512m -Dpass=hunter2 Main", anon: 128})),
			cause:    "heap_setting", culprit: "app", says: words("-Xmx512m", "Set -Xmx64m", "704 MiB"), never: words("leak", "hunter2"),
		},
		"node": {
			incident: alone(running("", task{comm: "node", cmdline: "node --max-old-space-size=512 app.js", anon: 96})),
			cause:    "heap_setting", culprit: "app", says: words("Set --max-old-space-size=48"),
		},
		"unread pipes":    {incident: alone(tenant{tasks: shell, pipes: 60}), cause: "kernel_memory", culprit: "app", says: words("60 of the 62 MiB")},
		"sparse mappings": {incident: alone(running("", task{comm: "db", anon: 33, tables: 31})), cause: "page_tables", culprit: "app"},
		"unread sockets":  {incident: alone(tenant{tasks: shell, sockets: 60}), cause: "socket_buffers", culprit: "app"},
		"a locked file":   {incident: alone(tenant{tasks: shell, locked: 60}), cause: "locked_memory", culprit: "app"},
		"dirty pages":     {incident: alone(tenant{tasks: shell, dirty: 60}), cause: "dirty_cache", culprit: "app"},
		"its own tmpfs":   {incident: alone(tenant{tasks: shell, shmem: 60}), cause: "shared_memory", culprit: "app", says: words("tmpfs")},
		"a pod's tmpfs, written by a container that is gone": {
			incident: incident{domain: "/pods/app", tenants: []tenant{running("app", task{comm: "api", anon: 8})}, leftShmem: 56},
			cause:    "shared_memory", culprit: "gone", says: words("56 of the 64 MiB"), never: words("aise"),
		},
		"a dead process's segment": {
			incident: onNode(running("app", task{comm: "api", anon: 140}), tenant{name: "/", tasks: shell, shmem: 300}),
			change:   segment(event.Segment{ID: 3, Bytes: 300 << 20, CreatorGone: true}),
			cause:    "shared_memory", culprit: "gone", says: words("segment 3", "ipcrm -m 3"), never: words("request"),
		},
		"unused huge pages": {
			incident: incident{domain: "/", tenants: []tenant{running("app", task{comm: "api", anon: 150})}, hugePages: 300},
			cause:    "huge_pages", says: words("vm.nr_hugepages", "300 MiB"),
		},
		"an unkillable process in the root cgroup": {
			incident: onNode(running("app", task{comm: "api", anon: 150}), running("/", task{comm: "agent", anon: 280, unkillable: true})),
			cause:    "heap", culprit: "/", says: words("agent (pid 101, unkillable) in the root cgroup held 280"),
		},
		"a neighbour that filled the swap": {
			incident: incident{domain: "/", swapFull: true, tenants: []tenant{
				running("app", task{comm: "api", anon: 400, swap: 10}), running("hog", task{comm: "cache", anon: 28, swap: 364}),
			}},
			cause: "heap", culprit: "hog", says: words("swap was full", "364 MiB"),
		},
		"a leak into swap": {
			incident: alone(tenant{tasks: []task{{comm: "api", anon: 32, swap: 64}}, history: swappedBeyond(32, levels(ramp(32, 96, 30)))}),
			cause:    "heap", trend: "steady_growth", culprit: "app", says: words("RAM and swap"),
		},
		"a lowered limit": {
			incident: alone(running("", task{comm: "api", anon: 80})), change: lowered(32, 80),
			cause: "limit_lowered", culprit: "app", says: words("from 128 MiB to 32 MiB", "80 MiB"),
		},
		"earlyoom kills a bystander": {
			incident: onNode(small, tenant{name: "hog", tasks: []task{{comm: "leaker", anon: 350}}, history: levels(ramp(0, 350, 20))}),
			change: func(e *event.Event) {
				e.Kind, e.Limitation, e.Allocation = event.KindUserspaceKill, nil, nil
			},
			cause: "heap", trend: "steady_growth", culprit: "hog", says: words("leaker (pid 101) in hog/hog-0/hog"),
		},
		"a leak beyond its request": {
			incident: onNode(tenant{name: "app", tasks: []task{{comm: "api", anon: 400}}, request: 64, history: levels(ramp(0, 400, 20))}, running("b", shell...)),
			cause:    "heap", trend: "steady_growth", culprit: "app", never: words("request"),
		},
		"steady use beyond its request": {
			incident: onNode(tenant{name: "app", tasks: []task{{comm: "api", anon: 380}}, request: 64, history: levels(ramp(380, 380, 40))}, running("b", shell...)),
			cause:    "heap", trend: "flat", culprit: "app", says: words("Raise its request to 384 MiB"),
		},
		"five equal workloads": {
			incident: onNode(small, running("b", small.tasks...), running("c", small.tasks...), running("d", small.tasks...), running("e", small.tasks...)),
			cause:    "overcommitted",
		},
		"no free block of the size": {
			incident: incident{domain: "/", tenants: []tenant{small}, free: 40},
			change:   func(e *event.Event) { e.Allocation.Order = 3 }, cause: "fragmentation", says: words("8 contiguous pages"),
		},
		"hundreds of workers fill the node": {
			incident: onNode(small, running("web", task{comm: "php-fpm", count: 458, anon: 60})), cause: "many_processes", culprit: "web",
			says: words("458 php-fpm"),
		},
		"a balloon": {
			incident: outsideCounters(400, small), change: heldBy(event.Drivers{BalloonBytes: mib(390)}), cause: "driver_memory",
			says: words("balloon held 390 of the node's 440 MiB", "hypervisor"),
		},
		"a neighbour's swap in zram": {
			incident: outsideCounters(300, small, swapper), change: heldBy(event.Drivers{ZramBytes: mib(300)}), cause: "compressed_swap", culprit: "hog",
			says: words("pool of zram held 300 MiB of the node's 360 MiB"), never: words("zswap"),
		},
		"the node's slab": {
			incident: incident{domain: "/", tenants: []tenant{small}, slab: 400},
			change:   func(e *event.Event) { e.Domain.Account.Slabs = []event.SlabCache{{Name: "dentry", Bytes: 390 << 20}} },
			cause:    "kernel_memory", says: words("dentry"),
		},
	}
}

func TestCommonIncidents(t *testing.T) { check(t, commonIncidents()) }

func TestNearMissesOfAKindOfMemory(t *testing.T) {
	api := []task{{comm: "api", anon: 60}}
	check(t, map[string]row{
		"some tmpfs":         {incident: alone(tenant{tasks: api, shmem: 40}), cause: "heap", culprit: "app"},
		"some of each":       {incident: alone(tenant{tasks: api, pipes: 15, sockets: 15, dirty: 15, locked: 15}), cause: "heap", culprit: "app"},
		"nothing stands out": {incident: alone(tenant{tasks: shell, pipes: 20, sockets: 20, dirty: 20, shmem: 20}), cause: "unknown", culprit: "app"},
		"clean cache":        {incident: alone(tenant{tasks: shell, cache: 60}), cause: "unknown", culprit: "app"},
		"locked heap": {
			incident: alone(tenant{tasks: api}), change: func(e *event.Event) { e.Domain.Memory.LockedBytes = mib(60) }, cause: "heap", culprit: "app",
		},
		"a locked file beside a smaller heap": {incident: alone(tenant{tasks: api, locked: 80}), cause: "locked_memory", culprit: "app"},
		"a locked file that is dirty too": {
			incident: alone(tenant{tasks: shell, locked: 60}), change: func(e *event.Event) { e.Domain.Memory.DirtyBytes = mib(60) }, cause: "locked_memory", culprit: "app",
		},
		"sockets outside a v1 usage": {
			incident: alone(tenant{tasks: api}), change: func(e *event.Event) { e.Domain.Memory.SocketBytes = mib(90) }, cause: "heap", culprit: "app",
		},
		"zswap is swapped heap": {
			incident: alone(tenant{tasks: []task{{comm: "api", anon: 10, swap: 60}}, pipes: 50}),
			change:   func(e *event.Event) { e.Domain.Memory.ZswapBytes = mib(50) }, cause: "heap", culprit: "app",
		},
		"tmpfs in swap": {
			incident: alone(tenant{tasks: []task{{comm: "api", anon: 20}}, shmem: 12}),
			change:   func(e *event.Event) { e.Domain.Memory.SwapBytes = mib(200) }, cause: "shared_memory", culprit: "app",
		},
		"a small pool of huge pages": {incident: incident{domain: "/", tenants: []tenant{small}, hugePages: 10}, cause: "heap", culprit: "app"},
		"a driver's memory": {
			incident: incident{domain: "/", tenants: []tenant{small}, lost: 200}, cause: "unknown", says: words("none of the kernel's statistics"),
		},
		"a segment in use": {
			incident: onNode(small, tenant{name: "db", tasks: shell, shmem: 300}),
			change:   segment(event.Segment{ID: 3, Bytes: 300 << 20, CreatorGone: true, Attached: 2}),
			cause:    "shared_memory", culprit: "db", never: words("ipcrm"),
		},
		"a live process's memfd in the root cgroup": {
			incident: onNode(small, running("/", task{comm: "agent", shmem: 300})),
			change:   func(e *event.Event) { e.Domain.Account.OwnerlessShmemBytes = mib(300) }, cause: "shared_memory", culprit: "/", says: words("agent"),
		},
		"a little left behind": {
			incident: incident{domain: "/pods/app", tenants: []tenant{{name: "app", tasks: shell, shmem: 50}}, leftShmem: 8}, cause: "shared_memory", culprit: "app",
		},
	})
}

func TestNearMissesAmongProcessesAndWorkloads(t *testing.T) {
	equal := func(n int) incident { return alone(running("", task{comm: "worker", count: n, anon: 20})) }
	check(t, map[string]row{
		"four equal workers":  {incident: equal(4), cause: "heap", culprit: "app", says: words("4 worker processes held 80")},
		"eight equal workers": {incident: equal(8), cause: "many_processes", culprit: "app"},
		"one large among many": {
			incident: alone(running("", task{comm: "php", anon: 120}, task{comm: "php", count: 20, anon: 8})), cause: "heap", culprit: "app",
		},
		"many names": {
			incident: alone(running("", task{comm: "a", count: 3, anon: 8}, task{comm: "b", count: 3, anon: 8}, task{comm: "c", count: 3, anon: 8})),
			cause:    "many_processes", culprit: "app", says: words("9 processes"),
		},
		"one stands out among many workloads": {
			incident: onNode(small, running("b", small.tasks...), running("c", small.tasks...), running("d", small.tasks...), running("e", small.tasks...),
				running("big", task{comm: "db", anon: 100})),
			cause: "heap", culprit: "big",
		},
		"the largest kept to its request": {
			incident: onNode(small, tenant{name: "db", tasks: []task{{comm: "db", anon: 400}}, request: 512}), cause: "heap", never: words("limit db"),
		},
		"a neighbour's cache is not held": {incident: onNode(running("app", task{comm: "api", anon: 200}), tenant{name: "b", tasks: shell, cache: 250}), cause: "heap", culprit: "app"},
		"a neighbour with a little of a full swap": {
			incident: incident{domain: "/", swapFull: true, tenants: []tenant{running("app", task{comm: "api", anon: 400}), running("b", task{comm: "idle", swap: 64})}},
			cause:    "heap", culprit: "app",
		},
		"a process below its workload's cgroup": {
			incident: onNode(small, running("hog", task{comm: "db", anon: 400})),
			change:   func(e *event.Event) { e.Processes[0].Cgroup += "/init.scope" }, cause: "heap", culprit: "hog", says: words("db (pid 101) in hog"),
		},
	})
}

func TestNearMissesOfALoweredLimitAndOfFragmentation(t *testing.T) {
	order := func(n int) func(*event.Event) { return func(e *event.Event) { e.Allocation.Order = n } }
	unrecorded := func(limit float64, trigger *event.Process) func(*event.Event) {
		return func(e *event.Event) { e.Domain.Memory.LimitBytes, e.Trigger = mib(limit), trigger }
	}
	check(t, map[string]row{
		"lowered, and filled later":   {incident: alone(small), change: lowered(40, 20), cause: "heap", culprit: "app"},
		"a log of a lowering":         {incident: alone(small), change: unrecorded(16, &event.Process{PID: 7, Comm: "sh"}), cause: "limit_lowered", culprit: "app"},
		"above it, by its own doing":  {incident: alone(small), change: unrecorded(16, &event.Process{PID: 100, Comm: "api"}), cause: "heap", culprit: "app"},
		"above it, with no trigger":   {incident: alone(small), change: unrecorded(16, nil), cause: "unknown", culprit: "app"},
		"a thread with its own name":  {incident: alone(small), change: unrecorded(40, &event.Process{PID: 7, Comm: "GC Thread#0"}), cause: "heap", culprit: "app"},
		"a large block, nothing free": {incident: incident{domain: "/", tenants: []tenant{small}, free: 2}, change: order(2), cause: "heap", culprit: "app"},
		"one page, with reserves free": {
			incident: incident{domain: "/", tenants: []tenant{small}, free: 15}, cause: "heap", culprit: "app",
		},
	})
}

func TestEpisodesAndEventsWithNothingToSay(t *testing.T) {
	episode := func(state event.PressureState, phase event.Phase) func(*event.Event) {
		return func(e *event.Event) {
			e.Kind, e.Limitation, e.Victims, e.Trigger = event.KindPressure, nil, nil, nil
			e.Pressure = &event.Pressure{State: state, Phase: phase}
		}
	}
	check(t, map[string]row{
		"thrashing": {
			incident: alone(tenant{tasks: small.tasks, cache: 12}), change: episode(event.Thrashing, event.PhaseStart),
			cause: "heap", culprit: "app", says: words("room for the files"),
		},
		"throttled": {incident: alone(small), change: episode(event.Throttled, event.PhaseStart), cause: "heap", culprit: "app", says: words("memory.high")},
		"stuck":     {incident: alone(small), change: episode(event.Stuck, event.PhaseStart), cause: "heap", culprit: "app", says: words("-1000")},
		"a later kind, with no domain": {
			incident: onNode(small, running("hog", task{comm: "db", anon: 400})),
			change:   func(e *event.Event) { e.Kind, e.Limitation, e.Domain = "eviction", nil, nil }, cause: "unknown", culprit: "hog",
		},
	})
	for name, change := range map[string]func(*event.Event){
		"an episode's end": episode(event.Thrashing, event.PhaseEnd),
		"SysRq":            func(e *event.Event) { e.Limitation.Reason = event.ReasonForced },
		"a gap":            func(e *event.Event) { e.Kind = event.KindGap },
	} {
		if d := Diagnose(row{incident: alone(small), change: change}.event()); d != nil {
			t.Errorf("%s has the diagnosis %+v", name, d)
		}
	}
}

func TestATenantLearnsNothingOfOthers(t *testing.T) {
	for name, r := range commonIncidents() {
		e := r.event()
		text := ForTenant(e)
		if own := r.culprit == "app" || r.incident.domain == "/pods/app"; own != strings.Contains(text, Diagnose(e).Message) {
			t.Errorf("%s: %q", name, text)
		} else if !own && (text == "" || strings.ContainsAny(text, "0123456789")) {
			t.Errorf("%s: %q", name, text)
		}
		for _, secret := range words("hog", "agent", "leaker", "php-fpm", "dentry", "thumbs", "hunter2") {
			if strings.Contains(text, secret) {
				t.Errorf("%s: %q", name, text)
			}
		}
	}
}

func TestAnEventWithOnlyTheVictimsRSSGetsAdviceAndNoCause(t *testing.T) {
	released := func(e *event.Event) {
		e.Processes, e.ProcessGroups, e.ProcessCount, e.Victims[0].Footprint = nil, nil, 0, event.Footprint{}
	}
	growing := levels(ramp(0, 96, 14))
	check(t, map[string]row{
		"a leak": {
			incident: alone(tenant{tasks: []task{{comm: "api", anon: 96}}, history: growing}), change: released,
			cause: "unknown", trend: "steady_growth", culprit: "app", says: words("Either api leaks"),
		},
		"a build": {
			incident: alone(tenant{tasks: build, history: growing}), change: released,
			cause: "unknown", trend: "steady_growth", culprit: "app", never: words("leak"),
		},
	})
}

func TestWhyASmallVictimWasChosen(t *testing.T) {
	big := onNode(small, running("hog", task{comm: "db", anon: 400}))
	for _, c := range []struct {
		incident incident
		adj      int
		want     bool
	}{{big, 900, true}, {big, 0, false}, {big, 10, false}, {onNode(small, running("b", shell...)), 900, false}, {alone(small), 900, false}} {
		e := c.incident.event()
		e.Victims[0].OOMScoreAdj = &c.adj
		if got := WhyChosen(e); strings.Contains(got, "A small victim") != c.want {
			t.Errorf("oom_score_adj %d: %q", c.adj, got)
		}
	}
}

func TestKernelLogsPlaceOnlyTheVictim(t *testing.T) {
	asLog := func(e *event.Event) {
		for _, loss := range words("only RSS", "no cgroups", "no consumers", "no command lines") {
			losses[loss](e)
		}
		e.Memory = &event.Memory{UsageBytes: e.Victims[0].AnonBytes}
	}
	php := func(anon float64) task { return task{comm: "php", anon: anon} }
	check(t, map[string]row{
		"the victim held most": {incident: onNode(running("app", php(900), php(50), php(50))), change: asLog, cause: "heap", culprit: "app"},
		"others of its name held more": {
			incident: onNode(running("app", php(420), php(300), php(150), php(130))), change: asLog,
			cause: "heap", says: words("2 php processes"), never: words("the others"),
		},
		"a runtime": {
			incident: alone(running("", task{comm: "java", anon: 1024})), change: asLog,
			cause: "unknown", culprit: "app", says: words("java (pid 100) held", "no more than 768 MiB"),
		},
	})
}
