package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// The sentences here name no process but the culprit's, if there is a culprit. ForTenant relies on that.

var kindNames = map[event.Cause]string{
	event.CauseHeap:           "Processes' own memory",
	event.CauseSharedMemory:   "Shared memory and tmpfs files",
	event.CauseHugePages:      "Huge pages",
	event.CausePageTables:     "Page tables",
	event.CauseSocketBuffers:  "Socket buffers",
	event.CauseKernelMemory:   "Kernel memory",
	event.CauseDirtyCache:     "File pages not yet written to disk",
	event.CauseLockedMemory:   "Files locked in RAM",
	event.CauseDriverMemory:   "A driver of the node",
	event.CauseCompressedSwap: "The node's compressed swap",
}

// describe returns the message without its full stop, and how much the cause held.
func (f *finding) describe() (message string, held float64) {
	if f.advice.Why != "" || f.advice.Cause == event.CauseManyProcesses {
		message, held = f.describeProgram()
		return message + f.advice.Why + f.swapClause() + f.steadyClause(), held
	}
	switch f.cause {
	case event.CauseLimitLowered:
		return f.describeLowering()
	case event.CauseFragmentation:
		return f.describeFragmentation(), 0
	case event.CauseDriverMemory:
		return f.describeDriver()
	case event.CauseCompressedSwap:
		return f.describePool()
	case event.CauseHeap:
		message, held = f.describeHeap()
	case event.CauseManyProcesses:
		message, held = f.describeMany()
	case event.CauseOvercommitted:
		held = f.heap().least
		message = fmt.Sprintf("Many workloads together held %s, and the largest only %s", f.share(held), formatBytes(f.holders[0].held))
	case event.CauseUnknown:
		return f.describeUnknown(), 0
	default:
		held = f.kinds[f.cause].least
		message = f.describeKind(held)
	}
	return message + f.trendClause() + f.swapClause() + f.steadyClause(), held
}

// share words a size as a part of the domain: "66 of the 96 MiB".
func (f *finding) share(n float64) string {
	all, suffix := max(f.size, f.used), ""
	if f.swap >= f.total()/20 && f.swap > 0 {
		all, suffix = f.total(), " in RAM and swap"
	}
	if f.used == 0 {
		return formatBytes(n)
	}
	part, total := formatBytes(min(n, all)), formatBytes(all)
	if number, unit, _ := strings.Cut(part, " "); strings.HasSuffix(total, " "+unit) {
		part = number
	}
	if f.onNode() && f.account.NUMANodes == "" && f.account.OutsideBytes == nil {
		return part + " of the node's " + total + suffix
	}
	return part + " of the " + total + suffix
}

// place says where the culprit is, unless that goes without saying.
func (f *finding) place() string {
	switch h := f.culprit; {
	case h == nil || f.alone || h.workload.Cgroup == "":
		return ""
	case h.workload.Cgroup == "/":
		return " in the root cgroup"
	default:
		return " in " + h.name()
	}
}

func (f *finding) processName(p process) string {
	name := cmp.Or(p.Comm, "A process")
	switch {
	case p.PID != 0 && mem.OrZero(p.OOMScoreAdj) == -1000:
		name += fmt.Sprintf(" (pid %d, unkillable)", p.PID)
	case p.PID != 0:
		name += fmt.Sprintf(" (pid %d)", p.PID)
	}
	return name + f.place()
}

// suspects are the culprit's processes, or all if there is no culprit, largest first.
func (f *finding) suspects() (list []process) {
	for _, p := range f.processes.listed {
		if f.culprit == nil || f.culprit.has(p) {
			list = append(list, p)
		}
	}
	return list
}

// large are the suspects that are at least half the size of the largest.
func (f *finding) large() []process {
	list := f.suspects()
	for i, p := range list {
		if p.heap.most < list[0].heap.most/2 {
			return list[:i]
		}
	}
	return list
}

func (f *finding) describeHeap() (string, float64) {
	large := f.large()
	if len(large) == 0 {
		return fmt.Sprintf("%s held %s", f.culprit.name(), f.share(f.culprit.held)), f.culprit.held
	}
	var held float64
	sameName := true
	for _, p := range large {
		held, sameName = held+p.heap.most, sameName && p.Comm == large[0].Comm
	}
	held = min(held, max(f.heap().least, large[0].heap.least))
	who := f.processName(large[0])
	switch {
	case len(large) > 1 && sameName:
		who = fmt.Sprintf("%d %s processes%s", len(large), large[0].Comm, f.place())
	case len(large) == 2:
		who = fmt.Sprintf("%s and %s%s", large[0].Comm, large[1].Comm, f.place())
	case len(large) > 2:
		who = fmt.Sprintf("%s and %d other processes%s", large[0].Comm, len(large)-1, f.place())
	}
	return who + " held " + f.share(held), held
}

// crowd is the culprit's group of many processes, if that held most of its memory.
func (f *finding) crowd() (group event.ProcessGroup, held float64, found bool) {
	group, found = f.largestGroup(f.culprit)
	held = min(float64(group.Bytes), f.culpritHeap())
	return group, held, found && held >= f.culpritHeap()/3
}

func (f *finding) culpritHeap() float64 {
	if f.alone || f.culprit.heap.most == 0 {
		return f.heap().least
	}
	return min(f.heap().least, f.culprit.heap.most)
}

func (f *finding) describeMany() (string, float64) {
	if group, held, found := f.crowd(); found {
		return fmt.Sprintf("%d %s processes%s held %s", group.Count, group.Comm, f.place(), f.share(held)), held
	}
	count := "Many"
	if f.alone {
		count = fmt.Sprint(f.e.ProcessCount)
	}
	return fmt.Sprintf("%s processes%s, none of them large, held %s", count, f.place(), f.share(f.culpritHeap())), f.culpritHeap()
}

func (f *finding) describeKind(held float64) string {
	what := kindNames[f.cause]
	switch segment, found := f.mainSegment(); {
	case found:
		return fmt.Sprintf("System V segment %d, left by a process that has ended, held %s", segment.ID, f.share(float64(segment.Bytes)))
	case f.leftBehind:
		return fmt.Sprintf("%s left by a workload or process that is gone held %s", what, f.share(held))
	case f.cause == event.CauseHugePages && f.onNode():
		message := "The pool of huge pages reserved " + f.share(held)
		if unused := f.account.UnusedHugePageBytes; unused != nil {
			message += fmt.Sprintf(", with %s of it unused", formatBytes(known(unused)))
		}
		return message
	}
	if list := f.mappers(); list != nil {
		return f.describeMapped(list, held)
	}
	if tmpfs := f.tmpfs(); tmpfs != nil {
		what = "Files in the tmpfs at " + tmpfs.Mount
	}
	message := fmt.Sprintf("%s held %s", what, f.share(held))
	if slab, found := f.mainSlab(); found {
		return fmt.Sprintf("%s, with %s in the slab cache %s", message, event.FormatBytes(slab.Bytes), slab.Name)
	}
	if f.place() != "" {
		message += ", mostly" + f.place()
		if f.culprit.comm != "" {
			message += " by " + f.culprit.comm
		}
	}
	return message
}

// tmpfs is the mount that held the culprit's shared memory, or nil.
func (f *finding) tmpfs() *event.Tmpfs {
	if f.cause != event.CauseSharedMemory || f.culprit == nil || !f.culprit.own {
		return nil
	}
	// Memory that is mapped may be a segment, and then a mount of that size is a coincidence.
	if slices.ContainsFunc(f.suspects(), func(p process) bool { return known(p.ShmemBytes) >= f.kinds[f.cause].least/3 }) {
		return nil
	}
	return f.e.Tmpfs
}

// mainSegment is the segment that was most of what was left behind.
func (f *finding) mainSegment() (event.Segment, bool) {
	segments, _ := f.orphanedSegments()
	if f.cause != event.CauseSharedMemory || !f.leftBehind || len(segments) == 0 {
		return event.Segment{}, false
	}
	return segments[0], float64(segments[0].Bytes) >= f.kinds[f.cause].least/2
}

// mainSlab is the slab cache that was much of a node's kernel memory.
func (f *finding) mainSlab() (event.SlabCache, bool) {
	if f.cause != event.CauseKernelMemory || !f.onNode() || f.culprit != nil || len(f.account.Slabs) == 0 {
		return event.SlabCache{}, false
	}
	return f.account.Slabs[0], float64(f.account.Slabs[0].Bytes) >= f.kinds[f.cause].least/4
}

func (f *finding) describeLowering() (string, float64) {
	change := mem.OrZero(mem.OrZero(f.e.Domain).LimitLowered)
	from := ""
	if change.FromBytes != nil {
		from = " from " + formatBytes(known(change.FromBytes))
	}
	return fmt.Sprintf("The limit was lowered%s to %s while %s was in use", from, formatBytes(f.size), formatBytes(f.neededBefore())), f.neededBefore()
}

func (f *finding) neededBefore() float64 {
	return max(known(mem.OrZero(mem.OrZero(f.e.Domain).LimitLowered).NeedBytes), f.used)
}

func (f *finding) describeFragmentation() string {
	if f.freeOutOfReach() {
		return f.describeOutOfReach()
	}
	free := f.share(f.free().least)
	if zone := f.e.Allocation.Zone; zone != "" {
		return fmt.Sprintf("%s was free, but the allocation needed the %s zone, which was full", free, zone)
	}
	return fmt.Sprintf("%s was free, but not as the %d contiguous pages that were asked for", free, 1<<min(f.e.Allocation.Order, 30))
}

// describeUnknown says as much as is certain.
func (f *finding) describeUnknown() string {
	if f.outside {
		return f.describeOutside()
	}
	if message, _ := f.puzzle(); message != "" {
		return message
	}
	switch h := f.culprit; {
	case h != nil && !f.alone:
		name := h.name()
		if group, found := f.largestGroup(h); found && h.comm != "" {
			name = fmt.Sprintf("%d %s processes", group.Count, name)
		}
		if h.comm != "" {
			name += f.place()
		}
		return fmt.Sprintf("%s held %s%s%s; the evidence does not decide the cause", name, f.share(h.held), f.trendClause(), f.swapClause())
	case f.outweighsTheRest(event.CauseHeap):
		return fmt.Sprintf("%s was %s%s; the evidence does not decide the cause", kindNames[event.CauseHeap], f.share(f.heap().least), f.trendClause())
	case f.swapUnknown() && slices.ContainsFunc(memoryKinds, f.outweighsTheRest):
		kind := memoryKinds[slices.IndexFunc(memoryKinds, f.outweighsTheRest)]
		return fmt.Sprintf("%s held %s, but the log does not show what was in swap", kindNames[kind], f.share(f.kinds[kind].least))
	case f.current && f.memory.AnonBytes != nil && f.used > 0 && f.unexplained < f.used*splitTolerance:
		return "No one kind of memory that cannot be freed stands out"
	}
	return "The evidence does not show what held the memory" + f.trendClause() + f.loggedClause()
}

// loggedClause gives the one size that an excerpt of a log has.
func (f *finding) loggedClause() string {
	switch groups := f.e.ProcessGroups; {
	case f.e.Source != event.SourceLog:
	case len(groups) > 0 && groups[0].Count > 1:
		return fmt.Sprintf("; the log lists %d %s processes with %s between them", groups[0].Count, groups[0].Comm, event.FormatBytes(groups[0].Bytes))
	case len(f.processes.listed) > 0 && f.processes.listed[0].RSSBytes > 0:
		p := f.processes.listed[0]
		return fmt.Sprintf("; %s had an RSS of %s", f.processName(p), event.FormatBytes(p.RSSBytes))
	}
	return ""
}

func (f *finding) trendClause() string {
	m := f.movement
	switch m.trend {
	case event.TrendSteadyGrowth:
		clause := fmt.Sprintf(", after growing by %s/s for %.0f s", formatBytes((m.to-m.from)/m.took.Seconds()), m.took.Seconds())
		if m.stalled >= leastFlatTime {
			clause += fmt.Sprintf(" and then stalling for %.0f s", m.stalled.Seconds())
		}
		return clause
	case event.TrendSpike:
		return fmt.Sprintf(", after a jump of %s within %.0f s", formatBytes(m.to-m.from), m.took.Seconds())
	}
	return ""
}

// steadyClause leaves the other workload unnamed, since it may be another tenant's.
func (f *finding) steadyClause() string {
	if f.steady == nil || f.steady.held <= f.culprit.held {
		return ""
	}
	return "; a larger workload had not grown"
}

func (f *finding) swapClause() string {
	switch {
	case !f.swapFull():
		return ""
	case f.culprit != nil && !f.alone && f.culprit.swap >= f.swap/2 && f.swap > 0:
		return fmt.Sprintf("; swap was full, and it had %s of that", formatBytes(f.culprit.swap))
	}
	return "; swap was full"
}
