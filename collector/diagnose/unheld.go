package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// This file is about the node's memory that no process holds: a driver's, and the pools of compressed swap.

// driver is what is said of one.
type driver struct{ name, check, fix string }

// fixIfSo is for a driver that is only suspected.
func (d driver) fixIfSo() string {
	return fmt.Sprintf("Check %s. If that explains it, %s", d.check, strings.ToLower(d.fix[:1])+d.fix[1:])
}

var drivers = map[mem.Driver]driver{
	mem.DriverZFS: {
		"ZFS's ARC", "size in /proc/spl/kstat/zfs/arcstats",
		"Lower zfs_arc_max in /sys/module/zfs/parameters, and zfs_arc_min if it is higher, to what the workloads leave: the ARC may not shrink in time.",
	},
	mem.DriverBalloon: {
		"the hypervisor's balloon", "the machine's current and greatest memory on its hypervisor",
		"On the hypervisor, raise this machine's minimum or reserved memory to what its workloads need, or turn ballooning off.",
	},
	mem.DriverGPU: {
		"the GPU's buffers", "the drm- lines in /proc/*/fdinfo, or nvidia-smi",
		"Find the process whose buffers they are in the drm- lines of /proc/*/fdinfo, and make it use fewer: they are not in its RSS, so the kernel kills others first.",
	},
}

const fixUncounted = "Check the usual suspects: ZFS's ARC (size in /proc/spl/kstat/zfs/arcstats), a balloon (this machine's memory on its hypervisor), " +
	"zram (zramctl), a GPU (drm- lines in /proc/*/fdinfo), network buffers (/proc/net/sockstat) and other drivers (/proc/vmallocinfo)."

// measuredDriver is the one that the account gives most to, and total what it gives them all.
func (v *evidence) measuredDriver() (largest mem.Driver, total float64) {
	if !v.onNode() {
		return "", 0
	}
	var most float64
	for _, d := range []struct {
		driver mem.Driver
		size   *uint64
	}{{mem.DriverZFS, v.account.ARCBytes}, {mem.DriverBalloon, v.account.BalloonBytes}, {mem.DriverGPU, v.account.GPUBytes}} {
		if total += known(d.size); known(d.size) > most {
			largest, most = d.driver, known(d.size)
		}
	}
	return largest, total
}

// compressedPool is the least that zswap and zram held together.
func (v *evidence) compressedPool(s event.Split) float64 {
	if !v.onNode() {
		return known(s.ZswapBytes)
	}
	return max(known(s.ZswapBytes), known(v.account.ZswapBytes)+known(v.account.ZramBytes))
}

// boundUnheld bounds the drivers' memory and the pool, once the other kinds' RAM is known.
func (v *evidence) boundUnheld(pool float64) {
	v.kinds[event.CauseDriverMemory] = exactly(v.measured)
	if !v.onNode() {
		// In a cgroup the pool is its own swapped heap, and is judged as that.
		return
	}
	v.pool = bounds{pool, pool + min(v.unexplained, v.swap)}
	if v.swapUnknown() {
		v.pool.most = pool + v.unexplained
	}
	v.uncounted = v.current && v.memory.AnonBytes != nil && v.used > 0 && v.unexplained >= v.used*leastKindShare &&
		!slices.ContainsFunc(memoryKinds, func(kind event.Cause) bool { return v.kinds[kind].least >= v.unexplained })
	v.kinds[event.CauseDriverMemory] = bounds{v.measured, v.measured + v.unexplained + v.mayBeBalloon()}
	v.compressed = v.pool.atLeast(exactly(max(v.used*leastKindShare, 1)))
	for _, kind := range memoryKinds {
		v.compressed = min(v.compressed, v.kinds[kind].atLeast(v.pool).not())
	}
}

// mayBeBalloon is RAM that the kernel had been made to give up, if that is far more than it ever reserves for itself.
func (v *evidence) mayBeBalloon() float64 {
	if reserved := known(v.account.ReservedBytes); reserved >= v.size/2 {
		return reserved
	}
	return 0
}

// swapUnknown is for a log that lacks the lines of the node's swap.
func (v *evidence) swapUnknown() bool {
	return v.e.Source == event.SourceLog && v.onNode() && v.memory.AnonBytes != nil && v.memory.SwapBytes == nil
}

func (f *finding) describeDriver() (message string, held float64) {
	held = f.measured
	largest, _ := f.measuredDriver()
	name := drivers[largest].name
	if count := f.account.Drivers; held > 1.1*max(known(count.ARCBytes), known(count.BalloonBytes), known(count.GPUBytes)) {
		name = "drivers, above all " + name + ","
	}
	message = fmt.Sprintf("%s held %s", strings.ToUpper(name[:1])+name[1:], f.share(held))
	if list := f.processes.listed; len(list) > 0 && list[0].Comm != "" && list[0].heap.least > 0 {
		message += fmt.Sprintf(", and the largest process, %s, %s", list[0].Comm, formatBytes(list[0].heap.least))
	}
	return message, held
}

func (f *finding) fixDriver() string {
	largest, _ := f.measuredDriver()
	return drivers[largest].fix
}

// poolName tells the two apart where the account does. The kernel's own count is of both.
func (f *finding) poolName() string {
	switch zram := known(f.account.ZramBytes); {
	case zram >= f.pool.least/2:
		return "zram"
	case f.e.Source != event.SourceLog && f.memory.ZswapBytes != nil:
		return "zswap"
	}
	return "zram or zswap"
}

// poolHoldsFiles says that there was too little in swap to fill the pool, as when zram is a disk.
func (f *finding) poolHoldsFiles() bool { return !f.swapUnknown() && f.swap < f.pool.least/2 }

func (f *finding) describePool() (string, float64) {
	message := fmt.Sprintf("The compressed pool of %s held %s of the node's %s", f.poolName(), formatBytes(f.pool.least), formatBytes(f.size))
	if f.poolHoldsFiles() {
		return message + ", with little in swap", f.pool.least
	}
	swappers := slices.SortedStableFunc(slices.Values(f.suspects()), func(a, b process) int { return cmp.Compare(known(b.SwapBytes), known(a.SwapBytes)) })
	var owners []string
	for _, p := range swappers[:min(len(swappers), 2)] {
		if known(p.SwapBytes) >= max(f.swap/10, 1) {
			owners = append(owners, fmt.Sprintf("%s had %s", f.processName(p), formatBytes(known(p.SwapBytes))))
		}
	}
	if len(owners) > 0 {
		message += fmt.Sprintf("; of the %s in swap, %s", formatBytes(f.swap), strings.Join(owners, " and "))
	}
	return message, f.pool.least
}

func (f *finding) fixPool() string {
	if f.poolHoldsFiles() {
		return "Look in zramctl for a device that holds files, and delete them or mount it with discard."
	}
	shrink := "make zram smaller (zramctl shows how well it compresses) or lower zswap's max_pool_percent"
	switch f.poolName() {
	case "zram":
		shrink = "make zram smaller (zramctl shows how well it compresses), or swap to a disk"
	case "zswap":
		shrink = "lower max_pool_percent in /sys/module/zswap/parameters"
	}
	return "What is swapped there stays in RAM. Make those who swapped use less, or limit their swap; or " + shrink + "."
}
