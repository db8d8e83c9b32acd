package cgroupfs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/oomwhy/oomwhy/internal/mem"
	"github.com/oomwhy/oomwhy/internal/proc"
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
	Stat         mem.Stat
	// Available is the kernel's estimate of what can be had without swapping.
	Available, SwapTotal *uint64
	// UnusedHugePages is the part of Stat.HugePages, the reserved pool, that nobody uses.
	UnusedHugePages *uint64
}

// ReadHostMemory reads meminfo below procfs.
func ReadHostMemory(procfs string) (HostMemory, error) {
	m, err := proc.Meminfo(procfs)
	if err != nil {
		return HostMemory{}, err
	}
	if m.MemTotalBytes == nil || m.MemFreeBytes == nil || *m.MemFreeBytes > *m.MemTotalBytes {
		return HostMemory{}, fmt.Errorf("%s/meminfo has no MemTotal and MemFree", procfs)
	}
	memory := HostMemory{Total: *m.MemTotalBytes, Usage: *m.MemTotalBytes - *m.MemFreeBytes, Available: m.MemAvailableBytes, SwapTotal: m.SwapTotalBytes}
	memory.Stat = mem.Stat{ActiveFile: m.ActiveFileBytes, InactiveFile: m.InactiveFileBytes, Mapped: m.MappedBytes, Split: mem.Split{
		AnonBytes: m.AnonPagesBytes, FileBytes: mem.Sum(m.CachedBytes, m.BuffersBytes), ShmemBytes: m.ShmemBytes, DirtyBytes: m.DirtyBytes,
		KernelBytes: mem.Sum(m.SlabBytes, m.KernelStackBytes, m.PageTablesBytes, m.ZswapBytes), WritebackBytes: m.WritebackBytes,
		LockedBytes: m.UnevictableBytes, PageTableBytes: m.PageTablesBytes, SlabBytes: m.SlabBytes, ZswapBytes: m.ZswapBytes,
	}}
	if m.Hugetlb != nil {
		memory.Stat.HugePageBytes = new(*m.Hugetlb << 10)
	}
	if m.HugepagesizeBytes != nil {
		memory.UnusedHugePages = new(mem.OrZero(m.HugePagesFree) * *m.HugepagesizeBytes)
	}
	if m.SwapTotalBytes != nil && m.SwapFreeBytes != nil && *m.SwapFreeBytes <= *m.SwapTotalBytes {
		memory.Stat.SwapBytes = new(*m.SwapTotalBytes - *m.SwapFreeBytes)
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
