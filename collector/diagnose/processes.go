package diagnose

import (
	"cmp"
	"math"
	"slices"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// unbounded stands for a size or a count that nothing limits. It stays finite in any product.
const unbounded = math.MaxUint64

// process is a listed process or a victim.
type process struct {
	event.ProcessUsage
	// heap is its anonymous memory with its swap.
	heap bounds
}

// processes is what is known of a domain's processes.
type processes struct {
	// listed is sorted, largest first.
	listed []process
	// unlisted is how many more there can be, and unlistedSize how large each.
	unlisted, unlistedSize float64
}

func (v *evidence) listProcesses() processes {
	e := v.e
	ps := processes{unlisted: unbounded, unlistedSize: unbounded}
	for _, p := range e.Processes {
		ps.listed = append(ps.listed, process{ProcessUsage: p})
		ps.unlistedSize = min(ps.unlistedSize, float64(p.RSSBytes)+known(p.SwapBytes)+known(p.PageTableBytes))
	}
	if len(e.Processes) > 0 && e.ProcessCount >= len(e.Processes) {
		ps.unlisted = float64(e.ProcessCount - len(e.Processes))
	}
	for _, victim := range e.Victims {
		victim.Cgroup = cmp.Or(victim.Cgroup, v.workload.Cgroup)
		ps.addVictim(victim)
	}
	for i := range ps.listed {
		p := &ps.listed[i]
		// The file pages in an RSS may be any part of it.
		p.heap = bounds{0, less(float64(p.RSSBytes), known(p.ShmemBytes))}
		if p.AnonBytes != nil {
			p.heap = exactly(known(p.AnonBytes))
		}
		p.heap = p.heap.plus(exactly(known(p.SwapBytes)))
	}
	v.boundWorkers(&ps)
	return ps
}

// addVictim merges a victim into the list. A kernel log says more of it than of the others.
func (ps *processes) addVictim(victim event.Victim) {
	i := slices.IndexFunc(ps.listed, func(p process) bool { return p.PID == victim.PID && p.PID != 0 })
	if i < 0 {
		if victim.RSSBytes != nil || victim.AnonBytes != nil {
			ps.listed = append(ps.listed, process{ProcessUsage: event.ProcessUsage{
				Process: victim.Process, Cmdline: victim.Cmdline, RSSBytes: mem.OrZero(victim.RSSBytes), Footprint: victim.Footprint,
			}})
		}
		return
	}
	p := &ps.listed[i]
	p.Cgroup, p.Cmdline = cmp.Or(p.Cgroup, victim.Cgroup), cmp.Or(p.Cmdline, victim.Cmdline)
	p.AnonBytes, p.ShmemBytes = cmp.Or(p.AnonBytes, victim.AnonBytes), cmp.Or(p.ShmemBytes, victim.ShmemBytes)
	p.SwapBytes, p.PageTableBytes = cmp.Or(p.SwapBytes, victim.SwapBytes), cmp.Or(p.PageTableBytes, victim.PageTableBytes)
}

// narrow tightens each process's bounds by the domain's heap: a process holds no
// more than all of it, and no less than the others leave.
func (ps *processes) narrow(heap bounds) {
	all := ps.unlisted * ps.unlistedSize
	for _, p := range ps.listed {
		all += p.heap.most
	}
	var largest float64
	for i := range ps.listed {
		p := &ps.listed[i]
		p.heap.least = max(p.heap.least, min(p.heap.most, less(heap.least, all-p.heap.most)))
		p.heap = p.heap.cappedAt(heap.most)
		largest = max(largest, p.heap.least)
	}
	ps.unlistedSize = min(ps.unlistedSize, heap.most-largest)
	slices.SortStableFunc(ps.listed, func(a, b process) int {
		return cmp.Or(cmp.Compare(b.heap.most, a.heap.most), cmp.Compare(b.heap.least, a.heap.least))
	})
}

func (ps processes) largestAnon() (largest float64) {
	for _, p := range ps.listed {
		largest = max(largest, known(p.AnonBytes))
	}
	return largest
}

func (ps processes) pageTables() bounds {
	return ps.sum(func(p process) *uint64 { return p.PageTableBytes })
}

func (ps processes) swapped() bounds { return ps.sum(func(p process) *uint64 { return p.SwapBytes }) }

func (ps processes) sum(figure func(process) *uint64) bounds {
	total := bounds{0, ps.unlisted * ps.unlistedSize}
	for _, p := range ps.listed {
		total = total.plus(exactly(known(figure(p))))
		if figure(p) == nil {
			total.most += unbounded
		}
	}
	return total
}

// largest bounds the heap of the n largest processes together.
func (ps processes) largest(n int) (total bounds) {
	var least, most []float64
	for _, p := range ps.listed {
		least, most = append(least, p.heap.least), append(most, p.heap.most)
	}
	most = append(most, slices.Repeat([]float64{ps.unlistedSize}, int(min(ps.unlisted, float64(n))))...)
	return bounds{sumOfLargest(least, n), sumOfLargest(most, n)}
}

func sumOfLargest(sizes []float64, n int) (total float64) {
	slices.Sort(sizes)
	for _, size := range sizes[max(len(sizes)-n, 0):] {
		total += size
	}
	return total
}

// of keeps the processes that are or may be a holder's. One whose cgroup is unknown keeps only its upper bound.
func (ps processes) of(h *holder) processes {
	kept := processes{unlisted: ps.unlisted, unlistedSize: ps.unlistedSize}
	for _, p := range ps.listed {
		switch {
		case h.has(p):
			kept.listed = append(kept.listed, p)
		case p.Cgroup == "":
			p.heap.least = 0
			kept.listed = append(kept.listed, p)
		}
	}
	return kept
}

// named bounds the heap of the listed processes of one name.
func (ps processes) named(comm string) (total bounds) {
	for _, p := range ps.listed {
		if p.Comm == comm {
			total = total.plus(p.heap)
		}
	}
	return total
}
