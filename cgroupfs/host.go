package cgroupfs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/oomwhy/oomwhy/internal/optional"
)

// HostEvents is the root's counterpart of Events, from /proc/vmstat.
type HostEvents struct {
	// Kills counts every OOM kill since boot, as Events.Kills does.
	Kills uint64
	// Stalls counts the allocations that had to reclaim because the host, not a cgroup, was short.
	Stalls uint64
}

// ReadHostEvents reads vmstat below procfs.
func ReadHostEvents(procfs string) (HostEvents, error) {
	return parseHostFile(procfs, "vmstat", parseHostEvents)
}

func parseHostEvents(text string) (HostEvents, error) {
	var kills *uint64
	stalls := new(uint64)
	err := parseKeys(text, func(key string) **uint64 {
		switch {
		case key == "oom_kill":
			return &kills
		case strings.HasPrefix(key, "allocstall"):
			return &stalls
		}
		return nil
	})
	if err != nil || kills == nil {
		return HostEvents{}, errors.Join(err, errors.New("no oom_kill count; it needs Linux 4.13"))
	}
	return HostEvents{*kills, *stalls}, nil
}

// HostMemory is the root's counterpart of Limit, Usage and Stat, from /proc/meminfo.
type HostMemory struct {
	Total, Usage uint64
	Stat         Stat
	// Available is the kernel's estimate of what can be had without swapping.
	Available, SwapTotal *uint64
	// UnusedHugePages is the part of Stat.HugePages, the reserved pool, that nobody uses.
	UnusedHugePages *uint64
}

// ReadHostMemory reads meminfo below procfs.
func ReadHostMemory(procfs string) (HostMemory, error) {
	return parseHostFile(procfs, "meminfo", parseHostMemory)
}

func parseHostMemory(text string) (HostMemory, error) {
	kib := make(map[string]uint64, strings.Count(text, "\n"))
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(line, ":")
		if n, err := parseNumber(strings.TrimSuffix(value, "kB\n")); err == nil {
			kib[key] = n
		}
	}
	sum := func(keys ...string) *uint64 {
		var total uint64
		for _, key := range keys {
			n, ok := kib[key]
			if !ok {
				return nil
			}
			total += n * 1024
		}
		return &total
	}
	total, free := sum("MemTotal"), sum("MemFree")
	if total == nil || free == nil || *free > *total {
		return HostMemory{}, errors.New("no MemTotal and MemFree")
	}
	memory := HostMemory{Total: *total, Usage: *total - *free, Stat: Stat{
		Anon: sum("AnonPages"), File: sum("Cached", "Buffers"), Shmem: sum("Shmem"), Dirty: sum("Dirty"),
		InactiveFile: sum("Inactive(file)"), Kernel: sum("Slab", "KernelStack", "PageTables"),
		Writeback: sum("Writeback"), Locked: sum("Unevictable"), PageTables: sum("PageTables"), Slab: sum("Slab"),
		Zswap: sum("Zswap"), HugePages: sum("Hugetlb"), Mapped: sum("Mapped"),
	}, Available: sum("MemAvailable"), SwapTotal: sum("SwapTotal")}
	if memory.Stat.Kernel != nil {
		memory.Stat.Kernel = optional.Sum(memory.Stat.Kernel, memory.Stat.Zswap)
	}
	if size := sum("Hugepagesize"); size != nil {
		memory.UnusedHugePages = new(kib["HugePages_Free"] * *size)
	}
	if swap, unused := sum("SwapTotal"), sum("SwapFree"); swap != nil && unused != nil && *unused <= *swap {
		memory.Stat.Swap = new(*swap - *unused)
	}
	return memory, nil
}

func parseHostFile[T any](procfs, name string, parse func(string) (T, error)) (value T, err error) {
	file := filepath.Join(procfs, name)
	text, err := os.ReadFile(file)
	if err != nil {
		return value, err
	}
	value, err = parse(string(text))
	if err != nil {
		err = fmt.Errorf("parse %s: %w", file, err)
	}
	return value, err
}
