package oomlog

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// These bits of a gfp mask have had the same values since before 2.6.32.
const (
	gfpDMA     = 0x1
	gfpHighMem = 0x2
	gfpDMA32   = 0x4
	gfpMovable = 0x8
)

const (
	summaryStart = "oom-kill:constraint"
	statsStart   = "Memory cgroup stats for"
)

// report is what the kernel prints between its start of a decision and the kill.
type report struct {
	// headless says that the first line is missing.
	headless bool
	// stamp is that of the last line that was understood.
	stamp      time.Duration
	cause      mem.Cause
	trigger    *event.Process
	allocation *event.Allocation
	gfpMask    uint64
	// suspect is the first driver in the stack trace.
	suspect mem.Driver
	// allowedNodes lists the NUMA nodes of the trigger's cpuset or memory policy.
	allowedNodes string
	// constraintKnown says that the kernel named the constraint, as it does from 5.0.
	constraintKnown bool
	// summarised says that it has come to the last line before the kill, even if that could not be read.
	summarised           bool
	victimCgroup, domain string
	// chosen is the task that the report names. announced says that a line of its own did.
	chosen    *event.Process
	announced bool
	// fruitless says that the kernel found nothing to kill.
	fruitless bool

	cgroup cgroupMemory
	node   nodeMemory
	tasks  taskTable
}

// newReport reads the first line, from after "COMM invoked oom-killer: gfp_mask=".
func newReport(comm, details string) *report {
	r := &report{trigger: &event.Process{Comm: shortName(comm)}, allowedNodes: listAfter(details, "nodemask=")}
	order, err := strconv.Atoi(valueAfter(details, "order="))
	if order == -1 {
		r.cause = mem.CauseSysRq
	}
	if err != nil || order < 0 {
		return r
	}
	digits, flags, _ := strings.Cut(valueAfter(details, ""), "(")
	r.allocation = &event.Allocation{Order: order, Flags: strings.TrimSuffix(flags, ")")}
	r.gfpMask, _ = strconv.ParseUint(digits, 0, 64)
	switch {
	case r.gfpMask&gfpDMA != 0:
		r.allocation.Zone = "DMA"
	case r.gfpMask&gfpDMA32 != 0:
		r.allocation.Zone = "DMA32"
	}
	return r
}

// read takes in a line, and says whether it was one of a report's.
func (r *report) read(text string) bool {
	switch {
	case driverOf(text) != "":
		r.suspect = cmp.Or(r.suspect, driverOf(text))
	case strings.HasPrefix(text, "["):
		return r.tasks.read(text)
	case strings.HasPrefix(text, "CPU: "):
		r.setTriggerPID(valueAfter(text, " PID: "))
		r.trimTrigger(valueAfter(text, " Comm: "))
	case strings.HasPrefix(text, "Pid: "):
		r.setTriggerPID(valueAfter(text, "Pid: "))
	case strings.HasPrefix(text, "Workqueue: events moom_callback"):
		r.cause = mem.CauseSysRq
	case strings.HasPrefix(text, summaryStart+"="):
		r.readSummary(text)
		r.summarised = true
		return true
	case strings.HasPrefix(text, "Task in /"):
		r.readCgroups(text)
		return true
	case r.trigger != nil && strings.HasPrefix(text, r.trigger.Comm) && strings.HasPrefix(text[len(r.trigger.Comm):], " cpuset="):
		if r.allowedNodes == "" && !strings.HasPrefix(text[len(r.trigger.Comm):], " cpuset=/ ") {
			r.allowedNodes = listAfter(text, " mems_allowed=")
		}
	default:
		return r.cgroup.read(text) || r.node.read(text)
	}
	// Every stack trace has such lines.
	return false
}

func (r *report) setTriggerPID(digits string) {
	if r.trigger != nil && r.trigger.PID == 0 {
		r.trigger.PID, _ = strconv.Atoi(digits)
	}
}

// trimTrigger takes off words before the first of the trigger's name, which were the end of an unknown prefix.
func (r *report) trimTrigger(first string) {
	if r.trigger == nil || first == "" || strings.HasPrefix(r.trigger.Comm, first) {
		return
	}
	if at := strings.Index(r.trigger.Comm, " "+first); at >= 0 {
		r.trigger.Comm = r.trigger.Comm[at+1:]
	}
}

// readCgroups reads "Task in /a/b killed as a result of limit of /a", of kernels before 5.0.
func (r *report) readCgroups(text string) {
	const between = " killed as a result of limit of "
	if len(text) <= longestWholeLine && strings.Count(text, between) == 1 {
		r.victimCgroup, r.domain, _ = strings.Cut(strings.TrimPrefix(text, "Task in "), between)
		r.cause = mem.CauseLimit
	}
}

// readSummary reads "oom-kill:constraint=…,cpuset=…,oom_memcg=/a,task_memcg=/a/b,task=…,pid=…,uid=…".
func (r *report) readSummary(text string) {
	cause := mem.CauseUnknown
	switch valueAfter(text, "constraint=") {
	case "CONSTRAINT_CPUSET":
		cause, r.allowedNodes = mem.CauseNUMA, listAfter(text, ",mems_allowed=")
	case "CONSTRAINT_MEMORY_POLICY":
		before, _, _ := strings.Cut(text, ",cpuset=")
		cause, r.allowedNodes = mem.CauseNUMA, listAfter(before, ",nodemask=")
	case "CONSTRAINT_MEMCG":
		cause = mem.CauseLimit
	case "CONSTRAINT_NONE":
		// Kernels 5.0 and 5.1 print this for a cgroup's limit too.
		if !strings.Contains(text, ",oom_memcg=") {
			cause = mem.CauseHost
		}
	}
	r.cause, r.constraintKnown = cmp.Or(r.cause, cause), true
	if len(text) > longestWholeLine || strings.Count(text, ",task=") != 1 {
		return
	}
	before, task, _ := strings.Cut(text, ",task=")
	if end := strings.LastIndex(task, ",pid="); end >= 0 && strings.Contains(task[end:], ",uid=") {
		if pid, err := strconv.Atoi(valueAfter(task[end:], ",pid=")); err == nil {
			r.chosen = &event.Process{PID: pid, Comm: shortName(task[:end])}
		}
	}
	if strings.Count(text, ",task_memcg=") != 1 || strings.Count(text, ",oom_memcg=")+strings.Count(text, ",global_oom") != 1 {
		return
	}
	before, cgroup, _ := strings.Cut(before, ",task_memcg=")
	if strings.HasPrefix(cgroup, "/") {
		r.victimCgroup = cgroup
		_, r.domain, _ = strings.Cut(before, ",oom_memcg=")
	}
}

// showsOOM says whether the report is surely the OOM killer's. The kernel prints
// the node's memory in the same words when an allocation merely fails.
func (r *report) showsOOM() bool {
	return !r.headless || r.summarised || r.tasks.seen || r.cgroup.usage != nil || r.domain != "" || r.announced
}

// ranOut is the cause as far as the report shows it, or else what the line of the kill said.
func (r *report) ranOut(said mem.Cause) mem.Cause {
	cause := cmp.Or(r.cause, said)
	switch {
	case cause != mem.CauseUnknown:
	case r.cgroup.usage != nil:
		cause = mem.CauseLimit
	case r.node.pages != nil:
		cause = mem.CauseHost
	}
	if cause == mem.CauseHost && !r.constraintKnown && r.allowedNodes != "" && r.node.isPart(r.allowedNodes) {
		return mem.CauseNUMA
	}
	return cause
}

// explains says whether a kill is the one that the report leads to. It is not if the lines between them are missing.
func (r *report) explains(line *Decision) bool {
	cause, victim := r.ranOut(mem.CauseUnknown), line.Victims[0]
	switch {
	case !r.showsOOM() || r.fruitless:
		return false
	case line.Cause == mem.CauseUnknown:
		return true
	case cause != mem.CauseUnknown && (cause == mem.CauseLimit) != (line.Cause == mem.CauseLimit):
		return false
	}
	// Two threads of the victim can differ in one or the other.
	return r.chosen == nil || r.chosen.PID == victim.PID || r.chosen.Comm == victim.Comm
}

// decision gives the report's evidence to the decision that a line began. That line has no victim if the log names none.
// In an excerpt any line may be missing, so a part is used only as far as it can be seen to be whole.
func (r *report) decision(line *Decision, excerpt bool) *Decision {
	d := &Decision{Cause: r.ranOut(line.Cause), Cgroup: r.victimCgroup, Domain: r.domain}
	if d.Cause != mem.CauseSysRq {
		d.Trigger = r.trigger
	}
	pageSize := cmp.Or(r.node.pageSize(), r.tasks.pageSize(line))
	switch d.Cause {
	case mem.CauseLimit:
		r.describeCgroup(d, excerpt)
	case mem.CauseNUMA:
		d.Node, d.Allocation = r.node.ofNodes(r.allowedNodes), r.allocation
	case mem.CauseHost:
		d.Node, d.Allocation = r.describeHost(pageSize, excerpt), r.allocation
	case mem.CauseSysRq:
		d.Node = r.describeHost(pageSize, excerpt)
	}
	if pageSize != 0 && len(line.Victims) > 0 {
		r.tasks.describe(&line.Victims[0], pageSize)
	}
	r.listTasks(d, pageSize, excerpt)
	return d
}

func (r *report) describeCgroup(d *Decision, excerpt bool) {
	switch {
	case d.Domain != "":
	case r.cgroup.pathCut:
		d.DomainStart = r.cgroup.path
	case !r.constraintKnown && !r.headless, excerpt && r.cgroup.own == nil:
		d.Domain = r.cgroup.path
	}
	d.DomainMemory, d.SwapLimit = r.cgroup.memory(), r.cgroup.swapAllowed()
	if excerpt && !r.cgroup.isWhole() {
		d.DomainMemory = event.Memory{UsageBytes: r.cgroup.usage, LimitBytes: r.cgroup.limit, Split: event.Split{SwapBytes: d.DomainMemory.SwapBytes}}
		return
	}
	d.below = r.cgroup.below(d.Domain, d.Cgroup)
}

func (r *report) describeHost(pageSize uint64, excerpt bool) *mem.Node {
	node := r.node.whole(pageSize)
	if node == nil && excerpt {
		return r.node.sizeAlone(pageSize)
	}
	if node != nil {
		node.Suspect = r.suspect
		if r.allocation != nil {
			node.MovableFreeBytes = r.node.freeOutOfReach(r.gfpMask, pageSize)
		}
	}
	return node
}

// listTasks gives the largest processes, unless larger ones may be missing.
func (r *report) listTasks(d *Decision, pageSize uint64, excerpt bool) {
	anon, size := d.DomainMemory.AnonBytes, d.DomainMemory.UsageBytes
	if d.Node != nil {
		anon, size = d.Node.Split.AnonBytes, &d.Node.SizeBytes
	}
	if excerpt && pageSize == 0 && size == nil && r.tasks.headed && !r.tasks.isTorn() {
		// With no total to compare them to, the sizes decide nothing.
		pageSize, d.AssumedPageSize = commonPageSize, true
	}
	if pageSize == 0 || !r.tasks.headed {
		return
	}
	if excerpt && (r.tasks.isTorn() || !r.tasks.covers(mem.OrZero(anon), pageSize)) {
		d.Gapped = true
		return
	}
	d.Tasks, d.Groups, d.TaskCount = r.tasks.largest(pageSize), r.tasks.largestGroups(pageSize), r.tasks.count
	d.TaskBytes = new((r.tasks.resident + r.tasks.swapped) * pageSize)
	if r.tasks.has("swapents") {
		d.TaskSwapBytes = new(r.tasks.swapped * pageSize)
	}
}
