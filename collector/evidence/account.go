package evidence

import (
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/internal/cgrouppath"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// remainder hands out a domain's size, so that the parts never add up to more.
type remainder uint64

func (r *remainder) take(size *uint64) *uint64 {
	if size == nil {
		return nil
	}
	taken := min(*size, uint64(*r))
	*r -= remainder(taken)
	return &taken
}

// addAccount splits the event's domain into parts that add up to its size. It needs
// the event's consumers and processes. node is set if the domain is the node.
func (b *Gatherer) addAccount(e *event.Event, domain *registry.Cgroup, node *mem.Node, seen *source.Kill) {
	if e.Domain == nil || e.Domain.Memory.UsageBytes == nil || e.Domain.Memory.AnonBytes == nil {
		return
	}
	fillInPageTables(e)
	memory, drivers := e.Domain.Memory, b.driversAt(e, node)
	returned := putBackBalloon(memory, drivers)
	account := &event.Account{SizeBytes: max(*memory.UsageBytes, known(memory.LimitBytes)), Read: memory.SplitRead}
	rest := remainder(account.SizeBytes)
	account.FreeBytes = rest.take(new(account.SizeBytes - *memory.UsageBytes))
	addKernelParts(account, &rest, e)
	user := *rest.take(new(*memory.AnonBytes + known(memory.FileBytes)))
	b.addDrivers(account, &rest, drivers)
	account.OtherBytes = uint64(rest)

	switch {
	case e.Workload != nil && e.Workload.Cgroup != "/" && cgrouppath.Within(e.Domain.Cgroup, e.Workload.Cgroup):
		account.WorkloadBytes = &user
	case domain == nil || !Recent(e.Time) || node != nil && node.NUMANodes != "":
		// A cgroup's counters do not say on which NUMA node its pages are.
		account.UnplacedBytes = &user
	case b.Container && (node != nil || seen.Domain == source.AboveNode):
		placeAroundNode(account, user, liveShare(e, domain), b.containerUsage(domain, seen))
	default:
		placeUserPages(account, user, e, liveShare(e, domain), seen)
	}
	if node != nil {
		account.Slabs, account.NUMANodes, account.UnusedHugePageBytes = node.Slabs, node.NUMANodes, node.UnusedHugePageBytes
		account.Suspect, account.MovableFreeBytes = string(node.Suspect), node.MovableFreeBytes
		if node.ReservedBytes != nil {
			account.ReservedBytes = new(mem.Less(*node.ReservedBytes, returned))
		}
		account.Swap = swapOf(node.SwapTotal, node.Split.SwapBytes, node.Split.SwapBytes, nil)
		if Recent(e.Time) {
			b.addNodeDetails(account)
		}
	} else {
		account.Swap = b.cgroupSwap(memory, seen)
	}
	e.Domain.Account = account
}

func addKernelParts(account *event.Account, rest *remainder, e *event.Event) {
	split := e.Domain.Memory.Split
	pageTables, named := split.PageTableBytes, known(split.SlabBytes)+known(split.ZswapBytes)+known(split.PageTableBytes)
	if pageTables == nil && len(e.Processes) > 0 {
		// Cgroup v1, and v2 before 5.11, keep no figure. The largest processes have nearly all.
		pageTables = new(pageTablesOfProcesses(e))
		// The one figure that v1 has for the kernel includes them, and that of v2 does not. Where both give the slab, the usage tells which this is.
		counted := known(split.AnonBytes) + known(split.FileBytes) + known(split.KernelBytes)
		if split.SlabBytes == nil || counted+*pageTables/2 > known(e.Domain.Memory.UsageBytes) {
			named += *pageTables
		}
	}
	account.HugePageBytes, account.PageTableBytes = rest.take(split.HugePageBytes), rest.take(pageTables)
	account.SlabBytes, account.SocketBytes, account.ZswapBytes = rest.take(split.SlabBytes), rest.take(split.SocketBytes), rest.take(split.ZswapBytes)
	if split.KernelBytes != nil {
		account.KernelBytes = rest.take(new(mem.Less(*split.KernelBytes, named)))
	}
}

func pageTablesOfProcesses(e *event.Event) (size uint64) {
	for _, p := range e.Processes {
		size += known(p.PageTableBytes)
	}
	return size
}

// fillInPageTables replaces a figure of 0, which Linux 6.18.15 gives for every cgroup although it charges them.
func fillInPageTables(e *event.Event) {
	domain := e.Domain.Memory
	if domain.PageTableBytes == nil || *domain.PageTableBytes > 0 {
		return
	}
	domain.PageTableBytes = new(min(pageTablesOfProcesses(e), mem.Less(known(domain.KernelBytes), known(domain.SlabBytes)+known(domain.ZswapBytes))))
	if e.Memory != nil && e.Workload != nil && e.Workload.Cgroup == e.Domain.Cgroup && e.Domain.Cgroup != "/" {
		e.Memory.PageTableBytes = domain.PageTableBytes
	}
}

// share is what some workloads hold between them.
type share struct{ usage, kernel, file, shmem uint64 }

func (s *share) add(usage uint64, split event.Split) {
	s.usage += usage
	s.kernel += min(usage, known(split.KernelBytes)+known(split.SocketBytes))
	s.file, s.shmem = s.file+known(split.FileBytes), s.shmem+known(split.ShmemBytes)
}

// liveShare adds up the workloads of a domain: the event's own and its consumers as
// the event has them, and the rest as they were last sampled.
func liveShare(e *event.Event, domain *registry.Cgroup) (live share) {
	own, listed := "", map[string]bool{}
	if e.Workload != nil && e.Workload.Cgroup != "/" && e.Memory != nil && e.Memory.UsageBytes != nil {
		own = e.Workload.Cgroup
		live.add(*e.Memory.UsageBytes, e.Memory.Split)
	}
	for _, c := range e.Consumers {
		if c.Workload.Cgroup != own {
			listed[c.Workload.Cgroup] = true
			live.add(c.UsageBytes, c.Split)
		}
	}
	for _, c := range domain.Workloads() {
		switch {
		case listed[c.Path] || cgrouppath.Within(c.Path, own):
		case len(c.Nested()) > 0:
			live.add(c.OwnUsage(), event.Split{})
		default:
			live.add(c.Usage, event.Split{KernelBytes: &c.Kernel, FileBytes: new(c.Cache + c.Shmem), ShmemBytes: &c.Shmem})
		}
	}
	return live
}

// placeUserPages shares out a domain's heap, page cache and shared memory among their owners.
func placeUserPages(account *event.Account, user uint64, e *event.Event, live share, seen *source.Kill) {
	memory, rest := e.Domain.Memory, remainder(user)
	// A removed cgroup has no processes, so what it leaves is never a heap.
	ownerlessFile := mem.Less(known(memory.FileBytes), live.file)
	// charged is what all cgroups below the domain hold, the removed ones too. The
	// kernel's counter for the root leaves out the root's own processes.
	charged := memory.UsageBytes
	if e.Domain.Cgroup == "/" {
		charged = seen.Memory["/"].UsageBytes
		if known(charged) < live.usage/2 {
			// On cgroup v1 without use_hierarchy, the root counts nothing.
			charged = nil
		}
	}
	if charged != nil {
		account.LeftBehindBytes = rest.take(new(min(mem.Less(*charged, live.usage), ownerlessFile)))
	}
	if e.Domain.Cgroup != "/" {
		account.WorkloadBytes = rest.take(&user)
		account.OwnerlessShmemBytes = ownerlessShmem(memory, live, known(account.LeftBehindBytes))
		return
	}
	account.WorkloadBytes = rest.take(new(live.usage - live.kernel))
	account.OwnerlessShmemBytes = ownerlessShmem(memory, live, user-*account.WorkloadBytes)
	root := rootHeap(e)
	if charged != nil {
		root += mem.Less(ownerlessFile, *account.LeftBehindBytes)
	}
	if charged != nil || root > 0 {
		account.RootBytes = rest.take(&root)
	}
	if rest > 0 {
		account.UnplacedBytes = new(uint64(rest))
	}
}

// ownerlessShmem is at most what no live workload holds in all, since a workload's statistics can be late.
func ownerlessShmem(domain *event.Memory, live share, ownerless uint64) *uint64 {
	if domain.ShmemBytes == nil {
		return nil
	}
	return new(min(mem.Less(*domain.ShmemBytes, live.shmem), ownerless))
}

// rootHeap is the anonymous memory of the largest processes in the root cgroup.
func rootHeap(e *event.Event) (heap uint64) {
	for _, p := range e.Processes {
		if p.Cgroup == "/" {
			heap += known(p.AnonBytes)
		}
	}
	return heap
}
