package cgroupfs

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/oomwhy/oomwhy/internal/mem"
)

// Stat reads memory.stat alone, which lacks the kernel's memory on v1, and swap on v2. It makes
// the kernel add up per-CPU counts, so it costs several times what Usage does.
func (c Cgroup) Stat() (mem.Stat, error) {
	if c.hierarchy.Unified() {
		return parseFile(c, "memory.stat", parseStatV2)
	}
	return parseFile(c, "memory.stat", parseStatV1)
}

// FullStat is Stat and the size that the cgroup version keeps in a file of its own.
func (c Cgroup) FullStat() (mem.Stat, error) {
	stat, err := c.Stat()
	field := &stat.KernelBytes
	if c.hierarchy.Unified() {
		field = &stat.SwapBytes
	}
	// Either file is missing where that accounting is off.
	if n, err := parseFile(c, c.file("memory.kmem.usage_in_bytes", "memory.swap.current"), parseNumber); err == nil {
		*field = &n
	}
	if !c.hierarchy.Unified() {
		stat.ReclaimableSlab = stat.KernelBytes
	}
	return stat, err
}

func parseStatV1(text string) (mem.Stat, error) {
	var stat mem.Stat
	err := parseKeys(text, func(key string) **uint64 {
		switch key {
		case "total_rss":
			return &stat.AnonBytes
		case "total_cache":
			return &stat.FileBytes
		case "total_shmem":
			return &stat.ShmemBytes
		case "total_dirty":
			return &stat.DirtyBytes
		case "total_inactive_file":
			return &stat.InactiveFile
		case "total_active_file":
			return &stat.ActiveFile
		case "total_mapped_file":
			return &stat.Mapped
		case "total_writeback":
			return &stat.WritebackBytes
		case "total_unevictable":
			return &stat.LockedBytes
		case "total_swap":
			return &stat.SwapBytes
		case "total_workingset_refault_anon", "total_workingset_refault_file":
			return &stat.Refaults
		case "total_workingset_restore_anon", "total_workingset_restore_file":
			return &stat.Restored
		case "total_pgpgout":
			return &stat.Reclaimed
		case "total_pgmajfault":
			return &stat.MajorFaults
		}
		return nil
	})
	return stat, err
}

func parseStatV2(text string) (mem.Stat, error) {
	var stat mem.Stat
	var kernelParts *uint64
	err := parseKeys(text, func(key string) **uint64 {
		switch key {
		case "anon":
			return &stat.AnonBytes
		case "file":
			return &stat.FileBytes
		case "shmem":
			return &stat.ShmemBytes
		case "file_dirty":
			return &stat.DirtyBytes
		case "inactive_file":
			return &stat.InactiveFile
		case "active_file":
			return &stat.ActiveFile
		case "file_mapped":
			return &stat.Mapped
		case "slab_reclaimable":
			return &stat.ReclaimableSlab
		case "kernel":
			return &stat.KernelBytes
		case "file_writeback":
			return &stat.WritebackBytes
		case "unevictable":
			return &stat.LockedBytes
		case "pagetables":
			return &stat.PageTableBytes
		case "slab":
			return &stat.SlabBytes
		case "zswap":
			return &stat.ZswapBytes
		case "hugetlb":
			return &stat.HugePageBytes
		case "kernel_stack", "percpu":
			return &kernelParts
		case "sock":
			return &stat.SocketBytes
		case "workingset_refault_anon", "workingset_refault_file":
			return &stat.Refaults
		case "workingset_restore_anon", "workingset_restore_file":
			return &stat.Restored
		case "pgsteal":
			return &stat.Reclaimed
		case "pgmajfault":
			return &stat.MajorFaults
		}
		return nil
	})
	if stat.KernelBytes == nil {
		// The sum came in 5.18.
		stat.KernelBytes = mem.Sum(kernelParts, stat.SlabBytes, stat.PageTableBytes)
	}
	return stat, err
}

// parseKeys reads "key number" lines, adding each number to the field that its
// key is given. Other keys are passed over: kernels add new ones.
func parseKeys(text string, fieldFor func(key string) **uint64) error {
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		field := fieldFor(key)
		if field == nil {
			continue
		}
		n, err := strconv.ParseUint(value, 10, 64)
		if err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
		if *field == nil {
			*field = new(uint64)
		}
		**field += n
	}
	return nil
}
