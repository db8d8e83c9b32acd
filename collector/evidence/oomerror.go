package evidence

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"time"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/collector/diagnose"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/runtimes"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// This file makes the events of programs that run out of memory with no kill, or are about to.

// Exit returns the event of a process that has ended, or nil if that was not for lack of memory. said is what its runtime ran out of, or nil.
func (b *Gatherer) Exit(exit *source.Exit, said *runtimes.Finding, node mem.Promises) *event.Event {
	// V8 gives up in the same way when it is refused memory. A JVM's own error comes before whatever is refused as it ends.
	if exit.Refusal != nil && (said == nil || exit.Of == bpf.V8Stack) {
		if refused := limitBehind(exit.Refusal, node); refused != nil {
			said = &runtimes.Finding{Error: refused}
		}
	}
	if said == nil {
		return nil
	}
	o := said.Error
	b.completeVictims(exit.Victims)
	o.Process, o.Ended, o.PeakRSSBytes = exit.Victims[0], true, new(max(exit.PeakRSSBytes, known(exit.Victims[0].RSSBytes)))
	if o.Process.Threads = exit.Threads; exit.Status.Signaled() {
		o.Signal = unix.SignalName(exit.Status.Signal())
	} else {
		o.ExitStatus = new(exit.Status.ExitStatus())
	}
	e := b.ofProcess(event.KindOOMError, &exit.Kill, o.Process)
	return finishOOMError(e, said, node)
}

// Runtime returns the event of what was found in a live JVM.
func (b *Gatherer) Runtime(found *runtimes.Finding, from event.Source, node mem.Promises) *event.Event {
	seen := &source.Kill{Time: found.Time, Source: from}
	if o := found.Error; o != nil {
		o.Process = b.liveProcess(o.Process)
		return finishOOMError(b.ofProcess(event.KindOOMError, seen, o.Process), found, node)
	}
	w, process := found.Warning, b.liveProcess(event.Victim{Process: found.Warning.Process.Process})
	e := b.ofProcess(event.KindWarning, seen, process)
	e.Warning, e.Program, e.Domain = w, found.Program, nil
	w.Process.Process, w.Process.Cmdline = process.Process, process.Cmdline
	w.Message = fmt.Sprintf("%s will run out of Java heap in about %s. After collections, %s (pid %d) keeps %s of its %s.", e.Workload.DisplayName(),
		event.FormatSpan(time.Duration(max(w.SecondsLeft, 1))*time.Second), process.Comm, process.PID, event.FormatBytes(w.NeedBytes), event.FormatBytes(w.CapacityBytes))
	e.Diagnosis = diagnose.Diagnose(e)
	return e
}

// CgroupOf returns the cgroup of a live process, or "". It can block, and may be called from outside the loop.
func (b *Gatherer) CgroupOf(pid int) string {
	if b.Processes == nil {
		return ""
	}
	b.Processes.AwaitProcesses([]int{pid}, time.Second)
	seen, _ := b.Processes.Known(pid)
	return seen.Cgroup
}

func (b *Gatherer) liveProcess(p event.Victim) event.Victim {
	if b.Processes != nil {
		b.Processes.AwaitProcesses([]int{p.PID}, b.mayWait(scanWait))
		seen, _ := b.Processes.Known(p.PID)
		p.Comm, p.Cgroup = cmp.Or(p.Comm, seen.Comm, "java"), cmp.Or(seen.Cgroup, p.Cgroup)
	}
	list := []event.Victim{p}
	b.completeVictims(list)
	list[0].Threads, list[0].Cgroup = cmp.Or(p.Threads, list[0].Threads), cmp.Or(p.Cgroup, "/")
	return list[0]
}

// ofProcess begins an event about one process, with its workload's memory. Where a limit above the workload is the tighter one, that is its domain.
func (b *Gatherer) ofProcess(kind event.Kind, seen *source.Kill, p event.Victim) *event.Event {
	s := b.subjectOf(p.Process, seen.CgroupID)
	e := &event.Event{Time: seen.Time, Kind: kind, Source: seen.Source, Workload: &s.Workload}
	if s.Cgroup == "/" {
		return e
	}
	memoryOf := func(cgroup string) *event.Memory {
		c := b.cgroups.Find(cgroup, seen.CgroupID)
		memory := knownMemory(seen, cgroup, c)
		if memory.UsageBytes == nil && c != nil && c.HasUsage {
			memory.UsageBytes = new(c.Usage)
		}
		b.chooseSplit(&memory, c, seen.Time)
		if memory.SplitRead = ""; !addsUp(memory.Split, known(memory.UsageBytes), readApart) {
			// The kernel's sums are too late for a program that has run for a second.
			memory.Split, memory.WorkingSetBytes = event.Split{}, nil
		}
		return &memory
	}
	e.Memory = memoryOf(s.Cgroup)
	e.Memory.Request = b.cgroups.RequestOf(s.Details, e.Memory.RequestBytes, e.Memory.LimitBytes, p.OOMScoreAdj)
	e.History, e.Earlier = b.cgroups.History(s.cgroup, e.Time, e.Memory), b.cgroups.Earlier(s.cgroup, e.Time)
	tightest := *cmp.Or(e.Memory.LimitBytes, new(uint64(math.MaxUint64)))
	for above := path.Dir(s.Cgroup); len(above) > 1; above = path.Dir(above) {
		if limit := cmp.Or(seen.Memory[above].LimitBytes, b.cgroups.Find(above, 0).Settings().LimitBytes); limit != nil && *limit < tightest {
			tightest, e.Domain = *limit, &event.Domain{Cgroup: above, Memory: memoryOf(above)}
		}
	}
	return e
}

func finishOOMError(e *event.Event, found *runtimes.Finding, node mem.Promises) *event.Event {
	o := found.Error
	e.OOMError, e.Program, o.NodeBytes, o.NodeSwapBytes = o, found.Program, node.RAMBytes, node.SwapBytes
	o.Message = fmt.Sprintf("%s (pid %d) %s, and %s. The kernel killed nothing.", o.Process.Comm, o.Process.PID, ranOutOf(o), outcomeOf(o))
	e.Diagnosis = diagnose.Diagnose(e)
	return e
}

func ranOutOf(o *event.OOMError) string {
	size := func(format string, bytes *uint64) string {
		if bytes == nil {
			return ""
		}
		return fmt.Sprintf(format, event.FormatBytes(*bytes))
	}
	refused, atLimit := size("was refused %s", o.RequestedBytes), cmp.Or(size(" at its limit of %s", o.LimitBytes), size(" at about %s", o.UsedBytes))
	if o.Count > 1 {
		atLimit += fmt.Sprintf(" %d times", o.Count)
	}
	switch o.Limit {
	case event.LimitJavaHeap:
		return "ran out of Java heap" + atLimit
	case event.LimitJavaMetaspace:
		return "ran out of metaspace" + atLimit
	case event.LimitJavaDirect:
		return "ran out of direct buffer memory" + atLimit
	case event.LimitV8Heap:
		return "ran out of JavaScript heap" + atLimit
	case event.LimitAddressSpace:
		return refused + cmp.Or(size(" at its "+o.Setting+" of %s", o.LimitBytes), " of address space")
	case event.LimitOvercommit:
		return refused + size(" at the node's commit limit of %s", o.LimitBytes)
	case event.LimitMapCount:
		return fmt.Sprintf("%s at the vm.max_map_count of %d", refused, o.LimitCount)
	case event.LimitTmpfs:
		return fmt.Sprintf("was refused a page of the full tmpfs %q%s", o.Mount, size(", which holds %s", o.LimitBytes))
	}
	return refused + " of huge pages" + size(" from a pool of %s", o.LimitBytes)
}

func outcomeOf(o *event.OOMError) string {
	switch {
	case o.Signal != "":
		return "died of " + o.Signal
	case o.ExitStatus != nil:
		return fmt.Sprint("exited with status ", *o.ExitStatus)
	case o.Ended:
		return "ended"
	}
	return "is still running"
}
