package mem

// Stat is the kernel's statistics of a cgroup and its descendants, or of the node. The kernel
// adds up its per-CPU counts lazily, so they can be 2 s old.
type Stat struct {
	Split
	// ActiveFile and InactiveFile are the two lists of page cache. Mapped is the file pages that processes have mapped.
	ActiveFile, InactiveFile, Mapped *uint64
	// ReclaimableSlab is the kernel's caches of names and inodes. Cgroup v1 does not tell them from
	// the kernel's other memory, and there all of it counts, so that a walk of a large tree is no leak.
	ReclaimableSlab *uint64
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

// Cache is the page cache that reclaim could drop. The two lists hold just that, while the split cannot tell a locked heap from locked files.
func (s Stat) Cache() uint64 {
	if s.ActiveFile != nil && s.InactiveFile != nil {
		return *s.ActiveFile + *s.InactiveFile
	}
	return s.Split.Cache()
}

// Reclaimable is all that reclaim could drop.
func (s Stat) Reclaimable() uint64 { return s.Cache() + OrZero(s.ReclaimableSlab) }

// MappedCache is the least that processes have mapped of files, since all shared memory may be mapped too.
func (s Stat) MappedCache() uint64 { return Less(OrZero(s.Mapped), OrZero(s.ShmemBytes)) }

// WorkingSet is a usage less the inactive file pages, or nil if those are unknown.
func (s Stat) WorkingSet(usage uint64) *uint64 {
	if s.InactiveFile == nil {
		return nil
	}
	return new(Less(usage, *s.InactiveFile))
}

// Need is the memory that cannot be dropped, with its swap. Warnings, profiles, episodes, the trend and the history all go by it.
func Need(usage, reclaimable, swap uint64) uint64 { return Less(usage, reclaimable) + swap }
