package diagnose

import (
	"cmp"
	"fmt"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/program"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// This file diagnoses a program that ran out at a limit of its own, or is about to. Nobody else is to blame then, and the
// question is whether more would help: it does for a need, it only delays a leak, and it is no answer to a wrong size.

const (
	// A program takes a few seconds to load what it needs, so only longer growth, by leakShare of the limit, is taken for a leak.
	leastLeakTime, leakShare = 10 * time.Second, 0.25
	// One that ran out within startTime, with no such growth, needs more. An older one may have leaked too slowly to be seen.
	startTime = 5 * time.Minute
	// A process may take this long to print its trace and exit.
	wayOut = 10 * time.Second
	// Without a limit, a process is offered this share of the node, and with one, never more than mostOfNode.
	shareOfNode, mostOfNode = 0.5, 0.75
)

func isOwnShortage(e *event.Event) bool {
	return e.OOMError != nil || e.Warning != nil && e.Warning.Limit != ""
}

// shortage is an oom_error with what the rules ask of it. Sizes are in bytes, and 0 if unknown.
type shortage struct {
	*event.OOMError
	e                      *event.Event
	limit, requested, used float64
	who                    string
	movement               movement
	// grewFor is how long it had grown steadily, if that was long enough for a leak.
	grewFor time.Duration
}

func diagnoseOwnShortage(e *event.Event) *event.Diagnosis {
	if e.OOMError == nil {
		return diagnoseFillingHeap(e)
	}
	s := &shortage{OOMError: e.OOMError, e: e, who: cmp.Or(e.OOMError.Process.Comm, "the program")}
	s.limit, s.requested, s.used = known(s.LimitBytes), known(s.RequestedBytes), known(s.UsedBytes)
	history, end := upToPeak(e.History, e.Time)
	s.movement = (&holder{history: history, earlier: e.Earlier}).movement(end, s.held())
	// The cgroup's growth counts only as far as it can be this process's.
	if m := s.movement; m.trend == event.TrendSteadyGrowth && m.to-m.from >= min(cmp.Or(s.limit, s.used), s.held())*leakShare && s.held() >= (m.to-m.from)/2 {
		s.grewFor = min(m.took, cmp.Or(s.age(), m.took))
	}
	if s.grewFor = max(s.grewFor, time.Duration(min(s.GrowthSeconds, 1e9)*float64(time.Second))); s.grewFor < leastLeakTime {
		s.grewFor = 0
	}
	var d *event.Diagnosis
	switch s.Limit {
	case event.LimitJavaHeap, event.LimitV8Heap, event.LimitJavaMetaspace, event.LimitJavaDirect:
		d = s.ofRuntime()
	default:
		d = s.ofRefusal()
	}
	if d.Culprit = e.Workload; s.grewFor > 0 && d.Changes == nil {
		d.Trend = event.TrendSteadyGrowth
	}
	return d
}

// held is the most anonymous memory that the process had. It may have freed all that on its way out.
func (s *shortage) held() float64 {
	p := s.Process
	return known(p.AnonBytes) + known(p.SwapBytes) + less(known(s.PeakRSSBytes), cmp.Or(known(p.RSSBytes), known(s.PeakRSSBytes)))
}

// upToPeak leaves out the samples of a process's way out.
func upToPeak(history []event.Sample, end time.Time) ([]event.Sample, time.Time) {
	for i := len(history) - 1; i > 0 && end.Sub(history[i].Time) < wayOut; i-- {
		if history[i].Need() < history[i-1].Need()/4*3 {
			return history[:i], history[i-1].Time
		}
	}
	return history, end
}

// age is 0 if it is unknown.
func (s *shortage) age() time.Duration {
	if s.Process.StartTime.IsZero() {
		return 0
	}
	return s.e.Time.Sub(s.Process.StartTime)
}

// room is the most that the process can hold without an OOM kill. own is its workload's limit, if that is what decides.
func (s *shortage) room() (room, own float64) {
	memory := mem.OrZero(s.e.Memory)
	if s.e.Domain != nil {
		memory = mem.OrZero(s.e.Domain.Memory)
	} else {
		own = known(memory.LimitBytes)
	}
	if memory.LimitBytes == nil {
		return float64(s.NodeBytes) * shareOfNode, 0
	}
	others := less(known(memory.AnonBytes)+known(memory.ShmemBytes), s.held())
	return min(less(known(memory.LimitBytes), others), cmp.Or(float64(s.NodeBytes)*mostOfNode, known(memory.LimitBytes))), own
}

// area is one of a runtime's own limits.
type area struct {
	name, option string
	cause        event.Cause
	// look says how to find what fills it.
	look string
}

const javaHeapDump = "start it with -XX:+HeapDumpOnOutOfMemoryError, or compare two runs of jcmd PID GC.class_histogram"

var areas = map[event.Limit]area{
	event.LimitJavaHeap:      {"heap", "-Xmx", event.CauseHeap, javaHeapDump},
	event.LimitV8Heap:        {"heap", "--max-old-space-size", event.CauseHeap, "start it with --heapsnapshot-near-heap-limit=1, and open the snapshot in Chrome's DevTools"},
	event.LimitJavaMetaspace: {"metaspace", "-XX:MaxMetaspaceSize", event.CauseNativeMemory, "look for class loaders that pile up with jcmd PID VM.classloader_stats"},
	event.LimitJavaDirect:    {"direct memory", "-XX:MaxDirectMemorySize", event.CauseNativeMemory, "look in a heap dump for what keeps its DirectByteBuffers"},
}

func (s *shortage) ofRuntime() *event.Diagnosis {
	a, size := areas[s.Limit], cmp.Or(s.limit, s.used)
	d, what := &event.Diagnosis{Cause: a.cause}, fmt.Sprintf("The %s of %s", a.name, s.who)
	if size > 0 {
		d.Bytes, what = new(toBytes(size)), fmt.Sprintf("The %s %s of %s", formatBytes(size), a.name, s.who)
	}
	room, own := s.room()
	option, change := program.Larger(s.Limit, size, room, own, s.e.Program)
	switch {
	case a.cause == event.CauseHeap && s.neverFilled():
		d.Bytes, d.Message = nil, what+" never filled: one object was too large for it."
		d.Fix = "Find the array, string or buffer that it tried to make, in the trace that it printed. Its size is probably wrong, or the data must be handled in pieces."
	case s.grewFor > 0:
		d.Message = fmt.Sprintf("%s filled steadily over %s, as a leak does.", what, event.FormatSpan(s.grewFor))
		d.Fix = fmt.Sprintf("Find what it keeps: %s. More %s would only delay a leak.", a.look, a.name)
	case size == 0:
		d.Cause, d.Message = event.CauseUnknown, what+" was full, and its size is not known."
		d.Fix = fmt.Sprintf("Check that %s leaves the workload's memory in use, and if it does, find what fills it: %s.", a.option, a.look)
	case option == "":
		d.Message = fmt.Sprintf("%s was full, and there is no room for a larger one.", what)
		d.Fix = fmt.Sprintf("If it needs more, raise %s together with the memory around it. To find what fills it, %s.", a.option, a.look)
	case s.age() > startTime && s.movement.trend != event.TrendSpike:
		d.Message = fmt.Sprintf("%s filled after %s of running, by a slow leak or a larger load.", what, event.FormatSpan(s.age()))
		d.Fix = fmt.Sprintf("First find what it keeps: %s. If that is only its load, there is room for %s.", a.look, option)
	default:
		d.Message = fmt.Sprintf("%s is too small for its work, while most of the %s that it may use is idle.", what, formatBytes(room))
		if size > room/2 {
			d.Message = fmt.Sprintf("%s is too small for its work, and it may use %s.", what, formatBytes(room))
		}
		d.Fix, d.Changes = fmt.Sprintf("Set %s. If it fills that too, it leaks.", option), []event.Change{change}
		if a.cause == event.CauseHeap {
			d.Cause = event.CauseHeapSetting
		}
	}
	return d
}

// neverFilled says that the process never held even half of what its heap may.
func (s *shortage) neverFilled() bool {
	return s.PeakRSSBytes != nil && known(s.PeakRSSBytes)+known(s.Process.SwapBytes) < s.limit/2
}

func diagnoseFillingHeap(e *event.Event) *event.Diagnosis {
	w := e.Warning
	return &event.Diagnosis{
		Cause: event.CauseHeap, Trend: event.TrendSteadyGrowth, Bytes: new(w.NeedBytes), Culprit: e.Workload,
		Message: fmt.Sprintf("Its Java heap keeps %s of %s after collections, and more each time.", event.FormatBytes(w.NeedBytes), event.FormatBytes(w.CapacityBytes)),
		Fix:     "While it still runs, compare two runs of jcmd PID GC.class_histogram to see what piles up. If that is only its load, raise -Xmx.",
	}
}
