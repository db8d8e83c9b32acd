package diagnose

import (
	"testing"

	"github.com/oomwhy/oomwhy/collector/event"
)

// outsideCounters is a node on which some MiB are in none of the kernel's counters, and of which the account says more.
func outsideCounters(size float64, tenants ...tenant) incident {
	return incident{domain: "/", tenants: tenants, lost: size}
}

func accounted(change func(*event.Account)) func(*event.Event) {
	return func(e *event.Event) { change(e.Domain.Account) }
}

func heldBy(drivers event.Drivers) func(*event.Event) {
	return accounted(func(a *event.Account) { a.Drivers = drivers })
}

var swapper = running("hog", task{comm: "cache", anon: 20, swap: 400})

func TestMemoryThatNoProcessHolds(t *testing.T) {
	api := running("app", task{comm: "api", anon: 300})
	suspect := accounted(func(a *event.Account) { a.Suspect = "zfs" })
	reserved := func(size float64) func(*event.Event) {
		return accounted(func(a *event.Account) { a.ReservedBytes = mib(size) })
	}
	check(t, map[string]row{
		"the ARC": {
			incident: outsideCounters(400, small), change: heldBy(event.Drivers{ARCBytes: mib(390)}), cause: "driver_memory",
			says: words("ZFS's ARC held 390 of the node's 440 MiB", "the largest process, api, 40 MiB", "zfs_arc_max"),
		},
		"a GPU": {incident: outsideCounters(400, small), change: heldBy(event.Drivers{GPUBytes: mib(390)}), cause: "driver_memory", says: words("GPU's buffers held", "fdinfo")},
		"two drivers": {
			incident: outsideCounters(400, small), change: heldBy(event.Drivers{ARCBytes: mib(150), BalloonBytes: mib(240)}), cause: "driver_memory",
			says: words("Drivers, above all the hypervisor's balloon, held 390", "ballooning"),
		},
		"a smaller ARC beside a heap": {incident: outsideCounters(200, api), change: heldBy(event.Drivers{ARCBytes: mib(200)}), cause: "heap", culprit: "app", never: words("ARC")},
		"an ARC that explains little": {
			incident: outsideCounters(400, small), change: heldBy(event.Drivers{ARCBytes: mib(50)}), cause: "unknown", says: words("350 of the node's 440 MiB is in none", "zramctl"),
		},
		"nothing names the holder": {incident: outsideCounters(400, api), cause: "unknown", says: words("arcstats", "balloon", "zramctl", "fdinfo"), never: words("limit")},
		"a suspect":                {incident: outsideCounters(400, api), change: suspect, cause: "unknown", says: words("ZFS's ARC the suspect", "arcstats"), never: words("zramctl")},
		"a suspect with nothing":   {incident: outsideCounters(20, api), change: suspect, cause: "heap", culprit: "app", never: words("ARC")},
		"much RAM reserved":        {incident: onNode(api), change: reserved(900), cause: "unknown", says: words("900 MiB of the RAM was reserved", "api, held 300", "hypervisor")},
		"the usual reserve":        {incident: onNode(api), change: reserved(60), cause: "heap", culprit: "app"},
	})
}

func TestCompressedSwap(t *testing.T) {
	zswap := func(e *event.Event) { e.Domain.Memory.ZswapBytes, e.Domain.Memory.KernelBytes = mib(300), mib(300) }
	zram := func(size float64) func(*event.Event) { return heldBy(event.Drivers{ZramBytes: mib(size)}) }
	check(t, map[string]row{
		"zswap": {
			incident: outsideCounters(300, small, swapper), change: zswap, cause: "compressed_swap", culprit: "hog",
			says: words("pool of zswap held 300", "cache (pid 101) in hog/hog-0/hog had 400 MiB", "max_pool_percent"), never: words("zram"),
		},
		"two who swapped": {
			incident: outsideCounters(300, running("app", task{comm: "api", anon: 20, swap: 300}), swapper), change: zram(300), cause: "compressed_swap",
			says: words("cache (pid 101) had 400 MiB and api (pid 100) had 300 MiB"),
		},
		"a leak that swaps too": {
			incident: outsideCounters(150, running("app", task{comm: "api", anon: 200, swap: 400})), change: zram(150), cause: "heap", culprit: "app", never: words("zram"),
		},
		"a zram disk":             {incident: outsideCounters(300, small), change: zram(300), cause: "compressed_swap", says: words("little in swap", "holds files")},
		"a pool that is not read": {incident: outsideCounters(300, small, swapper), cause: "unknown", says: words("zramctl")},
	})
}

func TestANodeThatWasNotFull(t *testing.T) {
	idle := incident{domain: "/", tenants: []tenant{running("app", shell...)}, slab: 100, free: 900}
	movable := func(size float64) func(*event.Event) {
		return accounted(func(a *event.Account) { a.MovableFreeBytes = mib(size) })
	}
	cached := func(size float64) incident {
		return onNode(tenant{name: "app", tasks: []task{{comm: "api", anon: 400}}, cache: size})
	}
	by := func(comm, cgroup string) func(*event.Event) {
		return func(e *event.Event) { e.Trigger = &event.Process{PID: 70, Comm: comm, Cgroup: cgroup} }
	}
	check(t, map[string]row{
		"nearly all free":           {incident: idle, cause: "unknown", says: words("memory was not short"), never: words("pipes")},
		"free in the Movable zone":  {incident: idle, change: movable(890), cause: "fragmentation", says: words("Movable", "100 MiB of the rest", "online_kernel"), never: words("not short")},
		"a little of it there":      {incident: idle, change: movable(100), cause: "unknown", says: words("not short")},
		"a small Movable zone":      {incident: incident{domain: "/", tenants: idle.tenants, slab: 400, free: 100}, change: movable(100), cause: "kernel_memory"},
		"kswapd with much cache":    {incident: cached(200), change: by("kswapd0", "/"), cause: "heap", culprit: "app", says: words("200 MiB of clean cache", "min_ttl_ms")},
		"kswapd with little":        {incident: cached(10), change: by("kswapd0", "/"), cause: "heap", culprit: "app", never: words("min_ttl_ms")},
		"a process with much cache": {incident: cached(200), cause: "heap", culprit: "app", never: words("min_ttl_ms")},
		"a process of that name":    {incident: cached(200), change: by("kswapd0", "/pods/app/c"), cause: "heap", culprit: "app", never: words("min_ttl_ms")},
	})
}

func TestSharedMemoryThatIsInUse(t *testing.T) {
	mapping := func(comm string, shmem float64) incident {
		return onNode(running("app", task{comm: comm, anon: 10, shmem: shmem}))
	}
	check(t, map[string]row{
		"a VM":       {incident: mapping("qemu-system-x86", 400), cause: "shared_memory", culprit: "app", says: words("RAM of a virtual machine"), never: words("Delete", "files")},
		"PostgreSQL": {incident: mapping("postgres", 400), cause: "shared_memory", culprit: "app", says: words("shared_buffers"), never: words("Delete")},
		"any other":  {incident: mapping("qemuish", 400), cause: "shared_memory", culprit: "app", says: words("mapped by qemuish"), never: words("Delete", "virtual")},
		"files beside a VM": {
			incident: onNode(tenant{name: "app", tasks: []task{{comm: "kvm", anon: 10, shmem: 50}}, shmem: 400}), cause: "shared_memory", culprit: "app", says: words("Delete"),
		},
	})
}
