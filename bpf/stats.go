package bpf

import (
	"cmp"
	"os"

	"github.com/cilium/ebpf/btf"

	"github.com/oomwhy/oomwhy/internal/mem"
)

// The statistics of a memory entry, in the order in which they are stored.
const (
	statAnon = iota
	statFile
	statShmem
	statDirty
	statInactiveFile
	statKernel
	statSocket
	statSwap
	statSlabReclaimable
	statSlabUnreclaimable
	statKernelStack
	statPageTables
	// These are in a more_memory entry.
	statWriteback
	statUnevictable
	statZswap
	statHugePages
	// These are in a node entry only.
	statFree
	statZsmalloc
	statSwapCache
	allStatCount

	statCount       = statWriteback
	cgroupStatCount = statFree
)

var statItems = [allStatCount]string{
	"NR_ANON_MAPPED", "NR_FILE_PAGES", "NR_SHMEM", "NR_FILE_DIRTY", "NR_INACTIVE_FILE",
	"MEMCG_KMEM", "MEMCG_SOCK", "MEMCG_SWAP",
	"NR_SLAB_RECLAIMABLE_B", "NR_SLAB_UNRECLAIMABLE_B", "NR_KERNEL_STACK_KB", "NR_PAGETABLE",
	"NR_WRITEBACK", "NR_UNEVICTABLE", "MEMCG_ZSWAP_B", "NR_HUGETLB",
	"NR_FREE_PAGES", "NR_ZSPAGES", "NR_SWAPCACHE",
}

// statSlots finds where this kernel keeps each statistic, -1 where unknown. The error says why all are unknown.
func (l *Loader) statSlots() (_ [cgroupStatCount]int32, err error) {
	items := l.enumValues("node_stat_item", "memcg_stat_item")
	place := func(item uint64) int32 { return int32(item) }
	if length := l.statArrayLength("lruvec_stats"); length > 0 && uint64(length) != items["NR_VM_NODE_STAT_ITEMS"] {
		var packed places
		packed, err = l.packedPlaces(items)
		place = packed.of
	}
	slots := placed(items, place)
	return [cgroupStatCount]int32(slots[:cgroupStatCount]), err
}

// slotsIn finds each statistic in the array that an enum of the kernel's indexes.
func (l *Loader) slotsIn(enum string) [allStatCount]int32 {
	return placed(l.enumValues(enum), func(item uint64) int32 { return int32(item) })
}

func placed(items map[string]uint64, place func(item uint64) int32) (slots [allStatCount]int32) {
	for i, name := range statItems {
		slots[i] = -1
		if item, ok := items[name]; ok {
			slots[i] = place(item)
		}
	}
	return slots
}

func (l *Loader) enumValues(names ...string) map[string]uint64 {
	values := map[string]uint64{}
	for _, name := range names {
		var enum *btf.Enum
		if l.types.TypeByName(name, &enum) != nil {
			continue
		}
		for _, value := range enum.Values {
			values[value.Name] = value.Value
		}
	}
	return values
}

// rawStats are the statistics of an entry, each in the kernel's unit for it.
type rawStats struct {
	values [allStatCount]int64
	// read has a bit for each that the kernel keeps.
	read uint32
}

func (r *rawStats) bytes(stat int, unit uint64) *uint64 {
	if r.read&(1<<stat) == 0 {
		return nil
	}
	// A sum can be below zero until every CPU's share is added.
	return new(uint64(max(r.values[stat], 0)) * unit)
}

// decode takes the unit of slab, which is bytes in a cgroup and pages in a node.
func (r *rawStats) decode(slabUnit uint64) mem.Stat {
	page := uint64(os.Getpagesize())
	stats := mem.Stat{InactiveFile: r.bytes(statInactiveFile, page), Split: mem.Split{
		AnonBytes: r.bytes(statAnon, page), FileBytes: r.bytes(statFile, page), ShmemBytes: r.bytes(statShmem, page),
		DirtyBytes:  r.bytes(statDirty, page),
		KernelBytes: r.bytes(statKernel, page), SocketBytes: r.bytes(statSocket, page), SwapBytes: r.bytes(statSwap, page),
		WritebackBytes: r.bytes(statWriteback, page), LockedBytes: r.bytes(statUnevictable, page), HugePageBytes: r.bytes(statHugePages, page),
		PageTableBytes: r.bytes(statPageTables, page), ZswapBytes: cmp.Or(r.bytes(statZswap, 1), r.bytes(statZsmalloc, page)),
		SlabBytes: mem.Sum(r.bytes(statSlabReclaimable, slabUnit), r.bytes(statSlabUnreclaimable, slabUnit)),
	}}
	if stats.KernelBytes == nil {
		// A node keeps only the parts, as a cgroup did before 5.18.
		stats.KernelBytes = mem.Sum(stats.SlabBytes, r.bytes(statKernelStack, 1024), stats.PageTableBytes, stats.ZswapBytes)
	}
	return stats
}
