package diagnose

import (
	"fmt"
	"slices"
	"strings"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/program"
)

// This file is about shared memory that live processes use as their own, which is not files that someone could delete.

var hypervisors = []string{"kvm", "qemu", "cloud-hyperviso", "firecracker", "crosvm", "VBoxHeadless", "VirtualBoxVM", "vmware-vmx"}

func isHypervisor(comm string) bool {
	return slices.ContainsFunc(hypervisors, func(name string) bool { return comm == name || strings.HasPrefix(comm, name+"-") })
}

// mappers are the suspects of one name that had most of the shared memory mapped, if there are such.
func (f *finding) mappers() (list []process) {
	if f.cause != event.CauseSharedMemory || f.leftBehind {
		return nil
	}
	suspects := f.suspects()
	// An older kernel's log tells an RSS apart only for the victim. Those of its name are taken to be like it.
	mapped := func(p process) float64 {
		if p.ShmemBytes == nil && slices.ContainsFunc(suspects, func(like process) bool { return like.Comm == p.Comm && known(like.ShmemBytes) > known(like.AnonBytes) }) {
			return float64(p.RSSBytes)
		}
		return known(p.ShmemBytes)
	}
	for _, lead := range suspects {
		var total float64
		list = nil
		for _, p := range suspects {
			if p.Comm == lead.Comm && mapped(p) > 0 {
				list, total = append(list, p), total+mapped(p)
			}
		}
		if total >= f.kinds[f.cause].least/2 && len(list) > 0 {
			return list
		}
	}
	return nil
}

func (f *finding) describeMapped(list []process, held float64) string {
	who := f.processName(list[0])
	if len(list) > 1 {
		who = fmt.Sprintf("%s processes%s", list[0].Comm, f.place())
	}
	if isHypervisor(list[0].Comm) {
		return fmt.Sprintf("Shared memory held %s, mostly as the RAM of a virtual machine run by %s", f.share(held), who)
	}
	return fmt.Sprintf("Shared memory held %s, mostly mapped by %s", f.share(held), who)
}

func fixMapped(list []process) string {
	switch comm := list[0].Comm; {
	case isHypervisor(comm):
		return "Give the virtual machines less RAM, or run fewer of them here: a guest comes to use all that it is given."
	case comm == "postgres" || comm == "postmaster":
		return "Lower shared_buffers, or with parallel queries work_mem, whose hash tables are shared memory too."
	}
	return fmt.Sprintf("Make %s map less, by whatever sizes its buffers or caches: /proc/PID/maps names the segments and files that it has in use.", list[0].Comm)
}

// boundWorkers is for a log that gives only the RSS of a pool's workers, in which what they share counts for each.
// The victim's own line tells how much of that it had, and its siblings are taken to have as much.
func (v *evidence) boundWorkers(ps *processes) {
	if len(v.e.Victims) == 0 {
		return
	}
	victim := v.e.Victims[0]
	if victim.AnonBytes == nil || victim.RSSBytes == nil || !program.RunsInPools(victim.Comm) || known(victim.RSSBytes) < 2*known(victim.AnonBytes) {
		return
	}
	own := func(rss float64) float64 {
		return min(rss, max(known(victim.AnonBytes), rss-known(victim.RSSBytes)+known(victim.AnonBytes)))
	}
	bounded := false
	for i := range ps.listed {
		if p := &ps.listed[i]; p.Comm == victim.Comm && p.AnonBytes == nil {
			p.heap.most, bounded = own(float64(p.RSSBytes))+known(p.SwapBytes), true
		}
	}
	if !bounded || len(v.e.ProcessGroups) == 0 {
		return
	}
	// One that is not listed is another worker, or no larger than all of its name.
	most := own(ps.unlistedSize)
	for _, g := range v.e.ProcessGroups {
		if g.Comm != victim.Comm {
			most = max(most, float64(g.Bytes))
		}
	}
	ps.unlistedSize = min(ps.unlistedSize, most)
}
