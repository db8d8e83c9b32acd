package oomlog

import (
	"cmp"
	"math/bits"
	"slices"
	"strings"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/mem"
)

const (
	maxNUMANodes = 1024
	maxSlabs     = 5
)

// nodeMemory is the part of a report that describes the host's memory.
type nodeMemory struct {
	// pages holds the host's totals, and totals those of the lines such as "130933 pages RAM". Both count pages.
	pages, totals figures
	numa          map[uint64]*numaNode
	// open is where the rest of a line goes that a terminal or a mail has wrapped.
	open                *figures
	smallestBlock       uint64
	swapFree, swapTotal *uint64
	inSlabs             bool
	slabs               []event.SlabCache
	// freeByZone is in bytes, for all NUMA nodes together.
	freeByZone figures
	// damaged says that a line of a NUMA node or a zone is cut.
	damaged bool
}

// totalNames follow a count of pages.
var totalNames = []string{"pages RAM", "pages of RAM", "pages reserved", "reserved pages", "total pagecache pages", "pages in swap cache"}

// numaNode has, in bytes, what a NUMA node's own line says, and the sum of its zones' lines.
type numaNode struct{ own, zones figures }

func (m *nodeMemory) read(text string) bool {
	first, rest := nextWord(text)
	if strings.Contains(first, ":") && m.readCounts(text) {
		return true
	}
	switch first {
	case "Mem-Info:", "Mem-info:":
		*m = nodeMemory{}
		return true
	case "Node":
		digits, rest := nextWord(rest)
		id, ok := number(digits)
		return ok && id < maxNUMANodes && m.readNode(id, rest)
	case "DMA", "DMA32", "Normal", "HighMem", "Movable", "DMA:", "DMA32:", "Normal:", "HighMem:", "Movable:":
		// A kernel without NUMA does not name the node.
		return m.readNode(0, text)
	case "Free", "Total":
		size := sizeAfter(rest, "=")
		if size == nil || !strings.HasPrefix(rest, "swap ") {
			return false
		}
		if first == "Free" {
			m.swapFree = size
		} else {
			m.swapTotal = size
		}
		return true
	case "Unreclaimable":
		m.inSlabs = rest == "slab info:"
		return m.inSlabs
	}
	if slices.Contains(totalNames, rest) {
		n, ok := number(first)
		if _, repeated := m.totals[rest]; ok && !repeated {
			m.totals.add(rest, n)
		}
		return ok
	}
	return m.inSlabs && m.readSlab(first, rest)
}

// readCounts reads the host's "key:pages" pairs, or the wrapped rest of a line of "key:12kB" pairs.
func (m *nodeMemory) readCounts(text string) bool {
	first, _ := nextWord(text)
	key, value, _ := strings.Cut(first, ":")
	if _, isSize := kilobytes(value); m.open != nil && isSize {
		addSizes(m.open, text)
		return true
	}
	if _, isCount := number(value); !isCount || m.numa != nil && m.open != nil || m.pages == nil && key != "active_anon" {
		return false
	}
	for word := range strings.FieldsSeq(text) {
		key, value, _ := strings.Cut(word, ":")
		_, repeated := m.pages[key]
		if n, ok := number(value); ok && !repeated {
			m.pages.add(key, n)
		}
	}
	return true
}

func addSizes(to *figures, text string) {
	for word := range strings.FieldsSeq(text) {
		key, value, _ := strings.Cut(word, ":")
		if n, ok := kilobytes(value); ok {
			to.add(key, n)
		}
	}
}

// readNode reads what follows "Node N ".
func (m *nodeMemory) readNode(id uint64, text string) bool {
	node := cmp.Or(m.numa[id], &numaNode{})
	first, rest := nextWord(text)
	second, _ := nextWord(rest)
	_, block, isFreeList := strings.Cut(second, "*")
	switch {
	case strings.HasPrefix(first, "active_anon:"):
		m.open = &node.own
		addSizes(m.open, text)
	case strings.HasPrefix(second, "free:"):
		m.open = &node.zones
		addSizes(m.open, rest)
		m.freeByZone.add(first, mem.OrZero(sizeAfter(second, "free:")))
	case strings.HasPrefix(first, "hugepages_total="):
		total, _ := number(valueAfter(text, "hugepages_total="))
		free, _ := number(valueAfter(text, "hugepages_free="))
		size := mem.OrZero(sizeAfter(text, "hugepages_size="))
		node.own.add("huge", total*size)
		node.own.add("huge_free", free*size)
	case isFreeList:
		// A free list starts with blocks of one page.
		if size, ok := kilobytes(block); ok && isPageSize(size) {
			m.smallestBlock = size
		}
	default:
		return false
	}
	if m.numa == nil {
		m.numa = map[uint64]*numaNode{}
	}
	m.numa[id] = node
	return true
}

// readSlab reads "NAME USED TOTAL" of the list that is printed when unreclaimable slab outweighs the processes.
func (m *nodeMemory) readSlab(name, sizes string) bool {
	used, rest := nextWord(sizes)
	_, usedOK := kilobytes(used)
	total, totalOK := kilobytes(strings.TrimSpace(rest))
	if !usedOK || !totalOK {
		return false
	}
	m.slabs = append(m.slabs, event.SlabCache{Name: shortName(name), Bytes: total})
	slices.SortStableFunc(m.slabs, func(a, b event.SlabCache) int { return cmp.Compare(b.Bytes, a.Bytes) })
	m.slabs = m.slabs[:min(len(m.slabs), maxSlabs)]
	return true
}

func isPageSize(n uint64) bool { return bits.OnesCount64(n) == 1 && n >= 4<<10 && n <= 256<<10 }

// pageSize is 0 if this part of the report does not show it.
func (m *nodeMemory) pageSize() uint64 { return m.smallestBlock }

// sum adds up the NUMA nodes of a list, or all of them for "". From 4.8 most figures are the node's, and before that its zones'.
func (m *nodeMemory) sum(list string) (total figures) {
	for id, node := range m.numa {
		if list != "" && !inList(list, id) {
			continue
		}
		for key, n := range node.own {
			total.add(key, n)
		}
		for key, n := range node.zones {
			if _, counted := node.own[key]; !counted {
				total.add(key, n)
			}
		}
	}
	return total
}

// isPart says whether the listed NUMA nodes have clearly less than the host's RAM.
func (m *nodeMemory) isPart(list string) bool {
	present := m.sum(list)["present"]
	return m.pages != nil && present > 0 && present < m.totals["pages RAM"]*m.pageSize()/100*95
}

// whole describes the host, or is nil if the report's totals are missing.
func (m *nodeMemory) whole(pageSize uint64) *mem.Node {
	if !m.pages.hasAll("active_anon", "inactive_anon", "active_file", "inactive_file", "unevictable", "slab_unreclaimable", "pagetables", "free") || pageSize == 0 {
		return nil
	}
	sizes := m.sum("")
	for key, n := range m.pages {
		delete(sizes, key)
		sizes.add(key, n*pageSize)
	}
	size, reserved := m.size(pageSize)
	if size == 0 && m.smallestBlock != 0 && !m.damaged {
		// The lists of free blocks follow the last zone.
		size, reserved = sizes["managed"], mem.Less(sizes["present"], sizes["managed"])
	}
	var file *uint64
	if cache := m.totals.sum("total pagecache pages"); cache != nil {
		// This count also has the file pages that are locked, which the lists do not tell from locked heap.
		file = new(mem.Less(*cache, m.totals["pages in swap cache"]) * pageSize)
	}
	node := m.describe(size, sizes, file)
	if node != nil {
		node.Slabs, node.ReservedBytes = m.slabs, &reserved
		if !m.damaged {
			node.Drivers = mem.Drivers{BalloonBytes: sizes.sum("Balloon"), GPUBytes: sizes.sum("gpu_active")}
		}
	}
	return node
}

// size is the RAM that the kernel manages, and the rest of it. Both are 0 if the totals are missing.
func (m *nodeMemory) size(pageSize uint64) (managed, reserved uint64) {
	ram, rest := m.totals.sum("pages RAM", "pages of RAM"), m.totals.sum("pages reserved", "reserved pages")
	if ram == nil || rest == nil {
		return 0, 0
	}
	return mem.Less(*ram, *rest) * pageSize, *rest * pageSize
}

// sizeAlone describes the host by the totals that follow Mem-Info, or is nil. It has no split, and what was free is unknown.
func (m *nodeMemory) sizeAlone(pageSize uint64) *mem.Node {
	size, reserved := m.size(pageSize)
	// With so much reserved, a balloon may have held more than any process.
	if size == 0 || reserved >= size/2 || m.swapTotal == nil || m.swapFree == nil {
		return nil
	}
	return &mem.Node{SizeBytes: size, SwapTotal: m.swapTotal, Split: event.Split{SwapBytes: new(mem.Less(*m.swapTotal, *m.swapFree))}}
}

// freeOutOfReach is the free memory that an allocation may not use, or nil if there is none.
func (m *nodeMemory) freeOutOfReach(gfpMask, pageSize uint64) *uint64 {
	var free uint64
	if gfpMask&gfpHighMem == 0 {
		free += m.freeByZone["HighMem"]
	}
	if gfpMask&gfpHighMem == 0 || gfpMask&gfpMovable == 0 {
		free += m.freeByZone["Movable"]
	}
	if gfpMask&gfpMovable == 0 {
		// CMA may lie within those zones.
		free = max(free, m.pages["free_cma"]*pageSize)
	}
	if free == 0 {
		return nil
	}
	return &free
}

// ofNodes describes the listed NUMA nodes, or is nil if the report does not.
func (m *nodeMemory) ofNodes(list string) *mem.Node {
	sizes := m.sum(list)
	node := m.describe(cmp.Or(sizes["managed"], sizes["present"]), sizes, nil)
	// Without the host's totals, which come first, some of the nodes' lines may be missing too.
	if node == nil || list == "" || m.pages == nil || m.damaged || m.smallestBlock == 0 {
		return nil
	}
	node.NUMANodes = list
	return node
}

func (m *nodeMemory) describe(size uint64, sizes figures, file *uint64) *mem.Node {
	listed := sizes.sum("active_anon", "inactive_anon", "isolated_anon", "active_file", "inactive_file", "isolated_file", "unevictable")
	if size == 0 || listed == nil || *listed > size+size/8 {
		return nil
	}
	// Shared memory is on the lists of anonymous pages, and counts as file pages everywhere else.
	file = new(max(mem.OrZero(file), mem.OrZero(sizes.sum("active_file", "inactive_file", "isolated_file", "shmem"))))
	node := &mem.Node{SizeBytes: size, FreeBytes: sizes["free"], SwapTotal: m.swapTotal, UnusedHugePageBytes: sizes.sum("huge_free")}
	node.Split = event.Split{
		AnonBytes: new(mem.Less(*listed, *file)), FileBytes: file, ShmemBytes: sizes.sum("shmem"), LockedBytes: sizes.sum("unevictable"),
		DirtyBytes: sizes.sum("dirty"), WritebackBytes: sizes.sum("writeback"), HugePageBytes: sizes.sum("huge"),
		PageTableBytes: sizes.sum("pagetables"), SlabBytes: sizes.sum("slab_reclaimable", "slab_unreclaimable"),
		KernelBytes: sizes.sum("pagetables", "sec_pagetables", "slab_reclaimable", "slab_unreclaimable", "kernel_stack", "zspages"),
		ZswapBytes:  sizes.sum("zspages"), SplitRead: event.AtKill,
	}
	if m.swapTotal != nil && m.swapFree != nil {
		node.Split.SwapBytes = new(mem.Less(*m.swapTotal, *m.swapFree))
	}
	return node
}
