package cgroupfs

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"
)

// HostReclaim is the host's counters of paging, from /proc/vmstat and /proc/pressure/memory.
type HostReclaim struct {
	// Shortages rises only when the host, not a cgroup, is short of memory.
	Shortages uint64
	// Reclaimed counts the pages that the host's shortages freed.
	Reclaimed uint64
	// These are as in Stat. They include what cgroups' limits cause.
	Refaults, Restored, MajorFaults *uint64
	// RefaultSampling is N if the kernel may count only one refault in N, and 0 if it counts all.
	RefaultSampling uint64
	// Stalled is as Cgroup.Stalled gives it, and nil where PSI is off.
	Stalled *time.Duration
}

// ReadHostReclaim reads the two files below procfs.
func ReadHostReclaim(procfs string) (HostReclaim, error) {
	reclaim, err := parseHostFile(procfs, "vmstat", parseHostReclaim)
	if stalled, err := parseHostFile(procfs, "pressure/memory", parseStalled); err == nil {
		reclaim.Stalled = &stalled
	}
	reclaim.RefaultSampling = refaultSampling()
	return reclaim, err
}

// refaultSampling is read once, since a node switches MGLRU at boot and an idle daemon should read little.
var refaultSampling = sync.OnceValue(func() uint64 { return readRefaultSampling("/sys") })

// readRefaultSampling gives the number of NUMA nodes under MGLRU, which counts a refault only
// if the page comes back to the node that it left. In a shortage it goes to any of them.
func readRefaultSampling(sysfs string) uint64 {
	const mainSwitch = 1
	text, _ := os.ReadFile(sysfs + "/kernel/mm/lru_gen/enabled")
	if features, _ := strconv.ParseUint(strings.TrimSpace(string(text)), 0, 64); features&mainSwitch == 0 {
		return 0
	}
	nodes, _ := filepath.Glob(sysfs + "/devices/system/node/node[0-9]*")
	return uint64(len(nodes))
}

func parseHostReclaim(text string) (reclaim HostReclaim, err error) {
	var background *uint64
	direct, stalls := new(uint64), new(uint64)
	err = parseKeys(text, func(key string) **uint64 {
		switch key {
		case "pgsteal_kswapd":
			return &background
		case "pgsteal_direct":
			return &direct
		case "allocstall_dma", "allocstall_dma32", "allocstall_normal", "allocstall_movable":
			return &stalls
		case "workingset_refault", "workingset_refault_anon", "workingset_refault_file":
			return &reclaim.Refaults
		case "workingset_restore", "workingset_restore_anon", "workingset_restore_file":
			return &reclaim.Restored
		case "pgmajfault":
			return &reclaim.MajorFaults
		}
		return nil
	})
	if err != nil || background == nil {
		return HostReclaim{}, errors.Join(err, errors.New("no pgsteal_kswapd count"))
	}
	reclaim.Shortages, reclaim.Reclaimed = *background+*stalls, *background+*direct
	return reclaim, nil
}
