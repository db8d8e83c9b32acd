package program

import (
	"fmt"
	"strings"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/mem"
)

const (
	// Memory outside the heap is the cause at mostlyNative of the process, or at largelyNative if that is more than any JVM needs to start.
	// A smaller heap would then not help.
	mostlyNative, largelyNative, aboveStartup = 0.6, 0.4, 80 * mebibyte
	// A collector needs room to work, so what a heap keeps must be at most this share of it.
	keptShare = 0.5
)

type java struct{}

func (java) Runs(p event.ProcessUsage) bool { return p.Comm == "java" }

func (java) Advise(in Incident) Advice {
	if !in.oneLarge() {
		return Advice{}
	}
	args, _ := in.Processes[0].arguments()
	options := parseJavaOptions(args)
	if jvm := in.Runtime; jvm != nil && jvm.HeapMaxBytes != nil {
		if len(jvm.HeapOptions) > 0 {
			options = parseJavaOptions(jvm.HeapOptions)
		}
		return adviseByCounters(in, options, jvm)
	}
	option := options.deciding(in)
	switch heap := option.allows(in); {
	case option.setting == "" && !options.complete:
		return uncheckedHeap(in, "java")
	case heap > in.Capacity*fittingShare:
		a := smallerJavaHeap(in, options, heap, 0)
		// Without counters, what filled it may have been live data or direct buffers, and a smaller heap fails on both.
		if in.Growing || heap < in.Capacity {
			a.Fix, a.Changes = a.Fix+ifItLeaks, nil
		}
		return a
	case option == options.largest && heap > 0 && heap < in.Processes[0].Least*(1-mostlyNative):
		return Advice{Why: fmt.Sprintf(", though %s caps its heap", option), Fix: lookOutsideHeap}
	}
	return Advice{}
}

const lookOutsideHeap = "Look outside the heap, at direct buffers and native libraries: start it with -XX:NativeMemoryTracking=summary, " +
	"and compare jcmd PID VM.native_memory over time. A smaller heap would not help."

func adviseByCounters(in Incident, options javaOptions, jvm *event.Program) Advice {
	p, heap := in.Processes[0], float64(*jvm.HeapMaxBytes)
	outside := min(max(float64(mem.OrZero(jvm.OutsideHeapBytes)), p.Least-heap), p.Most)
	switch {
	case outside >= p.Most*mostlyNative, outside >= p.Most*largelyNative && outside > aboveStartup:
		a := Advice{Cause: event.CauseNativeMemory, Why: fmt.Sprintf(", at least %s of it outside its heap", formatBytes(outside)), Fix: lookOutsideHeap}
		if metaspace := float64(mem.OrZero(jvm.MetaspaceBytes)); metaspace > outside/2 {
			a.Fix = fmt.Sprintf("Its classes take %s of metaspace: look for class loaders that pile up (jcmd PID VM.classloader_stats), and if none do, give it more memory.", formatBytes(metaspace))
		}
		return a
	case heap+outside <= in.Room*fittingShare:
		if in.Foreseen {
			return Advice{LevelsOff: true, Fix: fmt.Sprintf("Nothing yet: its largest heap of %s fits, so it should level off.", formatBytes(heap))}
		}
		return Advice{}
	}
	a := smallerJavaHeap(in, options, heap, outside)
	fits := fittingHeap(in, outside)
	if kept := float64(mem.OrZero(jvm.HeapKeptBytes)); kept > fits*keptShare {
		a.Changes = nil
		a.Fix = fmt.Sprintf("Its heap kept %s after collections, so it leaks or needs more memory: a heap that fits, %s, risks an OutOfMemoryError. "+
			"Compare two heap dumps (jcmd PID GC.heap_dump).", formatBytes(kept), xmx(fits))
	} else if jvm.HeapKeptBytes == nil {
		a.Fix += " It was not seen to collect its old garbage, so if it then runs out of heap, compare two heap dumps."
	}
	return a
}

// smallerJavaHeap lowers the initial heap too where it must, since a JVM does not start with one above the largest.
func smallerJavaHeap(in Incident, options javaOptions, heap, outside float64) Advice {
	fits, deciding := fittingHeap(in, outside), options.deciding(in)
	a := Advice{Cause: event.CauseHeapSetting, Why: fmt.Sprintf(", and its largest heap of %s does not fit", formatBytes(heap))}
	largest := xmx(fits)
	// The counters have the last word, since a file of flags can override any option.
	if allowed := deciding.allows(in); allowed > heap*fittingShare && allowed*fittingShare < heap {
		a.Why = tooMuchHeap(deciding)
		if deciding != options.initial {
			largest = deciding.resized(fits, in)
		}
	}
	set := []heapOption{largest}
	if options.initial.bytes > fits {
		set = []heapOption{options.initial.resized(fits, in), largest}
	}
	var words []string
	for _, option := range set {
		words, a.Changes = append(words, option.String()), append(a.Changes, option.change())
	}
	a.Fix = fmt.Sprintf("Set %s%s.", strings.Join(words, " "), orRaise(in, heap))
	return a
}
