package cgroupfs

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/oomwhy/oomwhy/internal/optional"
)

// Stat is memory.stat for a cgroup and its descendants. Reading it makes the
// kernel add up per-CPU counts, so it costs several times what Usage does.
type Stat struct {
	// Sizes. File includes Shmem and Dirty.
	Anon, File, Shmem, Dirty, InactiveFile, Kernel, Socket, Swap *uint64
	// Writeback is a part of File. Locked is pages of any kind that cannot be evicted.
	Writeback, Locked *uint64
	// ActiveFile is the page cache that was used again. Mapped is the part of File that processes have mapped.
	ActiveFile, Mapped *uint64
	// ReclaimableSlab is the part of Slab that caches names and inodes. Only v2 has it.
	ReclaimableSlab *uint64
	// These are parts of Kernel.
	PageTables, Slab, Zswap *uint64
	// HugePages is in a cgroup's usage only with memory_hugetlb_accounting.
	HugePages *uint64
	// Refaults counts the pages that were reclaimed and soon needed again.
	Refaults *uint64
	// Restored counts those of them that were in active use when they were reclaimed.
	// The count of activated pages would not do: MGLRU adds every recent refault to it.
	Restored *uint64
	// Reclaimed counts pages. On v1 it is all pages uncharged, for any reason.
	Reclaimed *uint64
	// MajorFaults counts the times that a task waited for a page to be read.
	MajorFaults *uint64
}

// Stat reads memory.stat alone: Kernel is nil on v1, and Swap on v2.
func (c Cgroup) Stat() (Stat, error) {
	if c.hierarchy.Unified() {
		return parseFile(c, "memory.stat", parseStatV2)
	}
	return parseFile(c, "memory.stat", parseStatV1)
}

// FullStat is Stat and the size that the cgroup version keeps in a file of its own.
func (c Cgroup) FullStat() (Stat, error) {
	stat, err := c.Stat()
	field := &stat.Kernel
	if c.hierarchy.Unified() {
		field = &stat.Swap
	}
	// Either file is missing where that accounting is off.
	if n, err := parseFile(c, c.file("memory.kmem.usage_in_bytes", "memory.swap.current"), parseNumber); err == nil {
		*field = &n
	}
	return stat, err
}

func parseStatV1(text string) (Stat, error) {
	var stat Stat
	err := parseKeys(text, func(key string) **uint64 {
		switch key {
		case "total_rss":
			return &stat.Anon
		case "total_cache":
			return &stat.File
		case "total_shmem":
			return &stat.Shmem
		case "total_dirty":
			return &stat.Dirty
		case "total_inactive_file":
			return &stat.InactiveFile
		case "total_active_file":
			return &stat.ActiveFile
		case "total_mapped_file":
			return &stat.Mapped
		case "total_writeback":
			return &stat.Writeback
		case "total_unevictable":
			return &stat.Locked
		case "total_swap":
			return &stat.Swap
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

func parseStatV2(text string) (Stat, error) {
	var stat Stat
	var kernelParts *uint64
	err := parseKeys(text, func(key string) **uint64 {
		switch key {
		case "anon":
			return &stat.Anon
		case "file":
			return &stat.File
		case "shmem":
			return &stat.Shmem
		case "file_dirty":
			return &stat.Dirty
		case "inactive_file":
			return &stat.InactiveFile
		case "active_file":
			return &stat.ActiveFile
		case "file_mapped":
			return &stat.Mapped
		case "slab_reclaimable":
			return &stat.ReclaimableSlab
		case "kernel":
			return &stat.Kernel
		case "file_writeback":
			return &stat.Writeback
		case "unevictable":
			return &stat.Locked
		case "pagetables":
			return &stat.PageTables
		case "slab":
			return &stat.Slab
		case "zswap":
			return &stat.Zswap
		case "hugetlb":
			return &stat.HugePages
		case "kernel_stack", "percpu":
			return &kernelParts
		case "sock":
			return &stat.Socket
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
	if stat.Kernel == nil {
		// The sum came in 5.18.
		stat.Kernel = optional.Sum(kernelParts, stat.Slab, stat.PageTables)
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
