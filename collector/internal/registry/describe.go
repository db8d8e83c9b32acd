package registry

import (
	"time"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/workload"
)

// Describe returns the names that are known for an owner. It changes nothing.
func (r *Registry) Describe(owner *Cgroup) workload.Details {
	return r.options.Names.Describe(*owner.Identity)
}

// AwaitNames is Describe for a workload that may not be in the registry. It waits at most limit for a runtime's files.
func (r *Registry) AwaitNames(identity workload.Identity, limit time.Duration) workload.Details {
	return r.options.Names.Await(identity, limit)
}

// ReadHostMemory reads the node's memory, and keeps its size, which hotplug can change.
func (r *Registry) ReadHostMemory() (cgroupfs.HostMemory, error) {
	memory, err := r.options.Host.Memory()
	if err == nil {
		r.options.NodeBytes = memory.Total
	}
	return memory, err
}

// NodeBytes is the node's RAM as last read.
func (r *Registry) NodeBytes() uint64 { return r.options.NodeBytes }

// RequestOf is what a workload was promised, given its cgroup's files and a victim's oom_score_adj.
func (r *Registry) RequestOf(details workload.Details, cgroupRequest, limit *uint64, score *int) event.Request {
	return workload.Request(details, workload.Evidence{CgroupRequest: cgroupRequest, Limit: limit, OOMScoreAdj: score, NodeBytes: r.NodeBytes()})
}

// Memory is an owner's memory as last sampled.
func (r *Registry) Memory(owner *Cgroup, details workload.Details) *event.Memory {
	memory := owner.Settings()
	memory.Request = r.RequestOf(details, owner.Request, owner.Limit, nil)
	if owner.HasUsage {
		memory.UsageBytes = new(owner.Usage)
	}
	if owner.HasUsage && owner.HasStat {
		memory.WorkingSetBytes = new(owner.WorkingSet())
	}
	if owner.ID == cgroupfs.RootID {
		memory.LimitBytes = new(r.NodeBytes())
	}
	return &memory
}

// SplitOf is memory.stat as an event has it.
func SplitOf(stat cgroupfs.Stat, moment event.Moment) event.Split {
	return event.Split{
		AnonBytes: stat.Anon, FileBytes: stat.File, ShmemBytes: stat.Shmem, KernelBytes: stat.Kernel,
		SocketBytes: stat.Socket, DirtyBytes: stat.Dirty, SwapBytes: stat.Swap, SplitRead: moment,
		WritebackBytes: stat.Writeback, LockedBytes: stat.Locked, PageTableBytes: stat.PageTables, SlabBytes: stat.Slab,
		ZswapBytes: stat.Zswap, HugePageBytes: stat.HugePages,
	}
}

// NameOf is what a sentence calls a workload.
func NameOf(w *event.Workload) string {
	if w.Cgroup == "/" {
		return "a process in the root cgroup"
	}
	return w.DisplayName()
}
