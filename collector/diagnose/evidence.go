package diagnose

import (
	"cmp"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/cgrouppath"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// evidence is an event with its gaps filled by empty values, and its figures as bounds.
type evidence struct {
	e *event.Event
	// workload and own are the event's workload and its memory.
	workload event.Workload
	own      event.Memory
	// domain is the cgroup that ran short, "/" for the node, and empty if unknown.
	domain  string
	memory  event.Memory
	account event.Account
	// alone says that no other workload had a share of the domain.
	alone bool
	// current says that the domain's split was read at the event, not before or after.
	current bool
	// size is the limit that was hit, and used is how much RAM the domain held. Each is 0 if unknown.
	size, used float64
	swap       float64

	processes processes
	kinds     map[event.Cause]bounds
	// unexplained is the RAM that the evidence gives to no kind.
	unexplained float64
	holders     []*holder
	// measured is what the account gives to drivers, and uncounted says that more than any one kind was in none of the node's statistics.
	measured  float64
	uncounted bool
	// pool is the node's RAM that holds compressed swap, and compressed says whether that outweighed each kind's RAM.
	pool       bounds
	compressed answer
}

func gather(e *event.Event) *evidence {
	v := &evidence{e: e, workload: mem.OrZero(e.Workload), own: mem.OrZero(e.Memory)}
	v.findDomain()
	v.processes = v.listProcesses()
	v.measure()
	v.splitIntoKinds()
	v.processes.narrow(v.heap())
	v.holders = v.listHolders()
	return v
}

func (v *evidence) findDomain() {
	e, domain, scope := v.e, mem.OrZero(v.e.Domain), mem.OrZero(v.e.Limitation).Scope
	v.domain, v.memory, v.account = domain.Cgroup, mem.OrZero(domain.Memory), mem.OrZero(domain.Account)
	switch {
	case v.domain != "":
	case scope == event.ScopeNode, scope == event.ScopeNUMA, e.Kind != event.KindOOMKill && len(e.Consumers)+len(e.Processes) > 0:
		v.domain = "/"
	case scope == event.ScopeOwn, e.Kind == event.KindPressure:
		v.domain = v.workload.Cgroup
	}
	v.alone = scope == event.ScopeOwn || !v.onNode() && cgrouppath.Within(v.domain, v.workload.Cgroup) && v.workload.Cgroup != "/"
	if v.domain != "" && v.domain == v.workload.Cgroup && !v.onNode() {
		v.memory.UsageBytes = cmp.Or(v.memory.UsageBytes, v.own.UsageBytes)
		v.memory.LimitBytes = cmp.Or(v.memory.LimitBytes, v.own.LimitBytes)
		v.memory.HighBytes = cmp.Or(v.memory.HighBytes, v.own.HighBytes)
		if v.memory.AnonBytes == nil {
			v.memory.Split = v.own.Split
		}
	}
	v.current = v.isCurrent(cmp.Or(v.memory.SplitRead, v.account.Read))
}

// isCurrent takes a figure with no moment as current unless it is of a kill, which frees memory at once.
func (v *evidence) isCurrent(read event.Moment) bool {
	return read == event.AtKill || read == "" && v.e.Kind != event.KindOOMKill
}

func (v *evidence) measure() {
	v.size = cmp.Or(known(v.memory.LimitBytes), float64(v.account.SizeBytes))
	if v.onNode() {
		// The account's size is that of the allowed nodes in a NUMA kill.
		v.size = cmp.Or(float64(v.account.SizeBytes), v.size)
	}
	if v.state() == event.Throttled {
		v.size = cmp.Or(known(v.memory.HighBytes), v.size)
	}
	v.used = known(v.memory.UsageBytes)
	if v.onNode() && v.account.FreeBytes != nil {
		v.used = less(v.size, known(v.account.FreeBytes))
	}
	if v.used == 0 || v.e.Kind == event.KindOOMKill && !v.current {
		// The domain was full at the kill, whatever it held at another time.
		v.used = max(v.used, v.size)
	}
	v.swap = max(known(v.memory.SwapBytes), known(mem.OrZero(v.account.Swap).UsedBytes))
	for _, p := range v.processes.listed {
		v.swap = max(v.swap, known(p.SwapBytes))
	}
}

// total is what the domain held, with its swap.
func (v *evidence) total() float64 { return v.used + v.swap }

func (v *evidence) heap() bounds { return v.kinds[event.CauseHeap] }

func (v *evidence) onNode() bool { return v.domain == "/" }

func (v *evidence) swapFull() bool { return mem.OrZero(v.account.Swap).State == event.SwapFull }

func (v *evidence) state() event.PressureState { return mem.OrZero(v.e.Pressure).State }
