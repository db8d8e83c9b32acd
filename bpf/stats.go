package bpf

import (
	"os"

	"github.com/cilium/ebpf/btf"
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
	statCount
)

var statItems = [statCount]string{
	"NR_ANON_MAPPED", "NR_FILE_PAGES", "NR_SHMEM", "NR_FILE_DIRTY", "NR_INACTIVE_FILE",
	"MEMCG_KMEM", "MEMCG_SOCK", "MEMCG_SWAP",
	"NR_SLAB_RECLAIMABLE_B", "NR_SLAB_UNRECLAIMABLE_B", "NR_KERNEL_STACK_KB", "NR_PAGETABLE",
}

// Stats is a cgroup's memory by kind, in bytes, nil where the kernel does not
// tell. The kernel adds up its per-CPU counts lazily, so it can be 2 s old.
type Stats struct {
	Anon, File, Shmem, Dirty, InactiveFile, Kernel, Socket, Swap *uint64
}

// statSlots finds where this kernel keeps each statistic, -1 where unknown.
func (l *Loader) statSlots() [statCount]int32 {
	items := l.enumValues("node_stat_item", "memcg_stat_item")
	place := func(item uint64) int32 { return int32(item) }
	var packed *btf.Struct
	if l.types.TypeByName("lruvec_stats", &packed) == nil && !coversAllItems(packed, items["NR_VM_NODE_STAT_ITEMS"]) {
		place = l.packedPlaces(items["NR_INACTIVE_ANON"])
	}
	var slots [statCount]int32
	for i, name := range statItems {
		slots[i] = -1
		if item, ok := items[name]; ok {
			slots[i] = place(item)
		}
	}
	return slots
}

// coversAllItems is false on kernels that pack their statistics.
func coversAllItems(stats *btf.Struct, items uint64) bool {
	state, ok := btf.As[*btf.Array](stats.Members[0].Type)
	return ok && uint64(state.Nelems) == items
}

// packedPlaces reads the kernel's table. That needs CAP_SYSLOG and
// CONFIG_KALLSYMS_ALL; without it every place is unknown.
func (l *Loader) packedPlaces(firstItem uint64) func(item uint64) int32 {
	table, ok := l.copyTable()
	return func(item uint64) int32 {
		// 6.10 counts from 1 and marks absence with 0; later kernels count from 0 and use 255.
		if !ok || item >= uint64(len(table)) || table[item] == 255 {
			return -1
		}
		return int32(table[item]) - int32(table[firstItem])
	}
}

func (l *Loader) copyTable() (table [128]uint8, ok bool) {
	spec, err := loadSlots()
	if err != nil {
		return table, false
	}
	collection, err := l.load(spec, []string{slotsProgCopyTable}, nil, nil)
	if err != nil {
		return table, false
	}
	defer collection.Close()
	status, err := collection.Programs[slotsProgCopyTable].Run(nil)
	ok = err == nil && status == 0 && collection.Variables[slotsVarTable].Get(&table) == nil
	return table, ok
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

func decodeStats(entry *killsMemoryEntry) Stats {
	page := uint64(os.Getpagesize())
	read := func(stat int, unit uint64) *uint64 {
		if entry.StatsRead&(1<<stat) == 0 {
			return nil
		}
		// A sum can be below zero until every CPU's share is added.
		return new(uint64(max(entry.Stats[stat], 0)) * unit)
	}
	stats := Stats{
		Anon: read(statAnon, page), File: read(statFile, page), Shmem: read(statShmem, page),
		Dirty: read(statDirty, page), InactiveFile: read(statInactiveFile, page),
		Kernel: read(statKernel, page), Socket: read(statSocket, page), Swap: read(statSwap, page),
	}
	if stats.Kernel == nil && entry.StatsRead != 0 {
		// Before 5.18 the kernel keeps only the parts.
		stats.Kernel = new(uint64)
		for _, part := range []*uint64{read(statSlabReclaimable, 1), read(statSlabUnreclaimable, 1), read(statKernelStack, 1024), read(statPageTables, page)} {
			if part != nil {
				*stats.Kernel += *part
			}
		}
	}
	return stats
}
