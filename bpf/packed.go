package bpf

import (
	"errors"
	"fmt"

	"github.com/cilium/ebpf/btf"
	"golang.org/x/sys/unix"
)

// From Linux 6.10 a cgroup keeps only some of the statistics, packed into one array. BTF does not say in which order.

// packedNodeItems is that order from Linux 6.12 to 6.18, for the statistics that a NUMA node has too. An item that a
// kernel's release or configuration leaves out is missing from its enum as well. A cgroup's own items follow these.
var packedNodeItems = []string{
	"NR_INACTIVE_ANON", "NR_ACTIVE_ANON", "NR_INACTIVE_FILE", "NR_ACTIVE_FILE", "NR_UNEVICTABLE",
	"NR_SLAB_RECLAIMABLE_B", "NR_SLAB_UNRECLAIMABLE_B",
	"WORKINGSET_REFAULT_ANON", "WORKINGSET_REFAULT_FILE", "WORKINGSET_ACTIVATE_ANON", "WORKINGSET_ACTIVATE_FILE",
	"WORKINGSET_RESTORE_ANON", "WORKINGSET_RESTORE_FILE", "WORKINGSET_NODERECLAIM",
	"NR_ANON_MAPPED", "NR_FILE_MAPPED", "NR_FILE_PAGES", "NR_FILE_DIRTY", "NR_WRITEBACK",
	"NR_SHMEM", "NR_SHMEM_THPS", "NR_FILE_THPS", "NR_ANON_THPS",
	"NR_KERNEL_STACK_KB", "NR_PAGETABLE", "NR_SECONDARY_PAGETABLE", "NR_SWAPCACHE",
	"PGPROMOTE_SUCCESS", "PGDEMOTE_KSWAPD", "PGDEMOTE_DIRECT", "PGDEMOTE_KHUGEPAGED", "PGDEMOTE_PROACTIVE", "NR_HUGETLB",
}

// places gives the index of each statistic by the value of its enum.
type places map[uint64]int32

func (p places) of(item uint64) int32 {
	if place, kept := p[item]; kept {
		return place
	}
	return -1
}

// packedPlaces reads the kernel's own table or, where that is hidden, uses the known order if it fits this kernel.
func (l *Loader) packedPlaces(items map[string]uint64) (places, error) {
	table, err := l.copyTable()
	if err == nil {
		return placesInTable(table[:], items["NR_INACTIVE_ANON"]), nil
	}
	if known := knownPlaces(items, l.statArrayLength("lruvec_stats"), l.statArrayLength("memcg_vmstats")); known != nil {
		return known, nil
	}
	return nil, err
}

func placesInTable(table []uint8, firstItem uint64) places {
	found := places{}
	// 6.10 counts from 1 and marks absence with 0; later kernels count from 0 and use 255.
	for item, index := range table {
		if index != 255 && index >= table[firstItem] {
			found[uint64(item)] = int32(index - table[firstItem])
		}
	}
	return found
}

// knownPlaces is nil unless the known order fills both of the kernel's arrays exactly: that of the items which a node has too, and that of all.
func knownPlaces(items map[string]uint64, nodeItems, allItems int) places {
	known := places{}
	for _, name := range packedNodeItems {
		if item, exists := items[name]; exists {
			known[item] = int32(len(known))
		}
	}
	if len(known) != nodeItems {
		return nil
	}
	for item := items["NR_VM_NODE_STAT_ITEMS"]; item < items["MEMCG_NR_STAT"]; item++ {
		known[item] = int32(len(known))
	}
	if len(known) != allItems {
		return nil
	}
	return known
}

// statArrayLength is that of the first member of a struct of the kernel's, or 0 if it has no such array.
func (l *Loader) statArrayLength(name string) int {
	var stats *btf.Struct
	if l.types.TypeByName(name, &stats) != nil || len(stats.Members) == 0 {
		return 0
	}
	if state, ok := btf.As[*btf.Array](stats.Members[0].Type); ok {
		return int(state.Nelems)
	}
	return 0
}

func (l *Loader) copyTable() (table [128]uint8, err error) {
	spec, err := loadSlots()
	if err != nil {
		return table, err
	}
	collection, err := l.load(spec, []string{slotsProgCopyTable}, nil, nil)
	if err != nil {
		return table, withFix(err)
	}
	defer collection.Close()
	errno, err := collection.Programs[slotsProgCopyTable].Run(nil)
	switch {
	case err != nil:
		return table, err
	case errno != 0:
		return table, whyNoTable(unix.Errno(errno))
	}
	return table, collection.Variables[slotsVarTable].Get(&table)
}

func whyNoTable(errno unix.Errno) error {
	switch errno {
	case unix.EPERM:
		return errors.New("the kernel hides its addresses; set kernel.kptr_restrict=1 and grant CAP_SYSLOG")
	case unix.ENOENT:
		return errors.New("the kernel does not list mem_cgroup_stats_index; use one built with CONFIG_KALLSYMS_ALL=y, or try a newer oomwhy")
	}
	return fmt.Errorf("read mem_cgroup_stats_index: %w", errno)
}
