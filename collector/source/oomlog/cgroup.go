package oomlog

import (
	"cmp"
	"path"
	"strconv"
	"strings"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// maxCgroups bounds the cgroups whose own statistics are kept. The domain's total covers all of them.
const maxCgroups = 128

// unlimited32 is how a 32-bit kernel prints no limit. A 64-bit one prints more than largestFigure.
const unlimited32 = 8589934588 << 10

// cgroupMemory is the part of a report that describes the cgroup whose limit ran out. Figures are in bytes.
type cgroupMemory struct {
	usage, limit *uint64
	// Cgroup v1 counts memory and swap together, and kernel memory apart.
	withSwap, withSwapLimit, kmem *uint64
	swap, swapLimit               *uint64
	// path is that of the first statistics, which are the domain's.
	path string
	// pathCut says that path is only the start, and damaged that some cgroup's statistics are cut.
	pathCut, damaged bool
	stats            figures
	// own has each cgroup's statistics without its descendants', as kernels before 5.3 list them.
	own map[string]figures
}

func (c *cgroupMemory) read(text string) bool {
	switch counter, rest, _ := strings.Cut(text, ": usage "); {
	case rest == "":
	case counter == "memory":
		c.usage, c.limit = parseCounter(rest)
		return true
	case counter == "memory+swap":
		c.withSwap, c.withSwapLimit = parseCounter(rest)
		return true
	case counter == "swap":
		c.swap, c.swapLimit = parseCounter(rest)
		return true
	case counter == "kmem":
		c.kmem, _ = parseCounter(rest)
		return true
	}
	if rest, found := strings.CutPrefix(text, statsStart+" /"); found {
		c.readHeading("/" + rest)
		return true
	}
	return c.path != "" && c.readStats(text)
}

// parseCounter reads "12kB, limit 16kB, failcnt 3".
func parseCounter(text string) (usage, limit *uint64) {
	usage, limit = sizeAfter(text, ""), sizeAfter(text, "limit ")
	if mem.OrZero(limit) == unlimited32 {
		limit = nil
	}
	return usage, limit
}

// readHeading reads "/a:", or "/a: cache:0KB rss:4KB …" on kernels before 5.3.
func (c *cgroupMemory) readHeading(text string) {
	heading, more, _ := strings.Cut(text, "\n")
	end := strings.LastIndex(heading, ": cache:")
	if end < 0 || strings.HasSuffix(heading, ":") {
		c.path = cmp.Or(c.path, strings.TrimSuffix(heading, ":"))
		c.readStats(more)
		return
	}
	var own figures
	for word := range strings.FieldsSeq(heading[end+1:]) {
		key, value, _ := strings.Cut(word, ":")
		if n, ok := kilobytes(value); ok {
			own.add(key, n)
			c.stats.add(key, n)
		}
	}
	if c.own == nil {
		c.path, c.own = heading[:end], map[string]figures{}
	}
	if len(c.own) < maxCgroups && len(heading) <= 2*longestWholeLine {
		c.own[heading[:end]] = own
	}
}

// readStats reads lines of memory.stat, which some kernels log as one message and others one by one.
func (c *cgroupMemory) readStats(text string) (found bool) {
	for line := range strings.SplitSeq(text, "\n") {
		key, value := nextWord(line)
		n, err := strconv.ParseUint(value, 10, 54)
		if err != nil {
			break
		}
		found = true
		if _, repeated := c.stats[key]; !repeated {
			c.stats.add(key, n)
		}
	}
	return found
}

func (c *cgroupMemory) memory() event.Memory {
	// Without the counters, which come first, some of the cgroups' lines may be missing too.
	if c.usage == nil && c.own != nil {
		return event.Memory{}
	}
	memory := event.Memory{UsageBytes: c.usage, LimitBytes: c.limit, Split: splitOf(c.stats)}
	if inactive := cmp.Or(c.stats.sum("total_inactive_file"), c.stats.sum("inactive_file")); c.usage != nil {
		memory.WorkingSetBytes = mem.Stat{InactiveFile: inactive}.WorkingSet(*c.usage)
	}
	// Each of v1's counters reads zero where its accounting is off.
	if mem.OrZero(c.kmem) > 0 {
		memory.KernelBytes = c.kmem
	}
	memory.SwapBytes = cmp.Or(c.swap, memory.SwapBytes)
	if memory.SwapBytes == nil && mem.OrZero(c.withSwap) > 0 && c.usage != nil {
		memory.SwapBytes = new(mem.Less(*c.withSwap, *c.usage))
	}
	if memory.Split != (event.Split{}) {
		memory.SplitRead = event.AtKill
	}
	return memory
}

// isWhole says whether the kinds of memory can be weighed against each other: the counters are
// there, and no figure is missing whose pages would be taken for another kind.
func (c *cgroupMemory) isWhole() bool {
	if c.damaged || c.usage == nil || c.swap == nil && c.withSwap == nil {
		return false
	}
	if _, v1 := c.stats["rss"]; v1 && c.own == nil {
		// These are the cgroup's own, and the totals with its descendants come last.
		return c.stats.hasAll("total_rss", "total_cache", "total_shmem", "total_unevictable")
	}
	return c.own != nil || c.stats.hasAll("anon", "file", "shmem", "unevictable") && c.stats.sum("slab", "slab_unreclaimable") != nil
}

func (c *cgroupMemory) swapAllowed() *uint64 {
	if c.withSwapLimit != nil && c.limit != nil {
		return new(mem.Less(*c.withSwapLimit, *c.limit))
	}
	return c.swapLimit
}

// below returns the memory of the cgroups under the domain down to the victim's, where the report lists each cgroup.
func (c *cgroupMemory) below(domain, victim string) map[string]event.Memory {
	if len(c.own) < 2 || len(c.own) == maxCgroups {
		return nil
	}
	memory := map[string]event.Memory{}
	for at := victim; at != domain && c.own[at] != nil && at != path.Dir(at); at = path.Dir(at) {
		var total figures
		for cgroup, own := range c.own {
			if strings.HasPrefix(cgroup+"/", at+"/") {
				for key, n := range own {
					total.add(key, n)
				}
			}
		}
		split := splitOf(total)
		split.SplitRead = event.AtKill
		memory[at] = event.Memory{UsageBytes: total.sum("rss", "cache"), Split: split}
	}
	return memory
}

// splitOf reads the names of cgroup v2, and those of v1, whose totals include descendants.
func splitOf(stats figures) event.Split {
	either := func(v2, v1 string) *uint64 { return cmp.Or(stats.sum("total_"+v1), stats.sum(v2), stats.sum(v1)) }
	split := event.Split{
		AnonBytes: either("anon", "rss"), FileBytes: either("file", "cache"), ShmemBytes: either("shmem", "shmem"),
		DirtyBytes: either("file_dirty", "dirty"), WritebackBytes: either("file_writeback", "writeback"),
		LockedBytes: either("unevictable", "unevictable"), SwapBytes: either("swap", "swap"),
		SocketBytes: stats.sum("sock"), PageTableBytes: stats.sum("pagetables"), ZswapBytes: stats.sum("zswap"),
		SlabBytes: cmp.Or(stats.sum("slab"), stats.sum("slab_reclaimable", "slab_unreclaimable")), HugePageBytes: stats.sum("hugetlb"),
		// Before 5.18 there is no total, and pipes are in none of the parts.
		KernelBytes: cmp.Or(stats.sum("kernel"), stats.sum("kernel_stack", "pagetables", "percpu", "slab")),
	}
	// Before 4.12 shared memory has no figure. It is the cache that is on none of the lists of file pages.
	if listed := stats.sum("active_file", "inactive_file", "unevictable"); split.ShmemBytes == nil && split.FileBytes != nil &&
		listed != nil && split.LockedBytes != nil {
		split.ShmemBytes = new(mem.Less(*split.FileBytes, *listed))
	}
	return split
}
