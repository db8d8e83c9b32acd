package program

import (
	"cmp"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// This file sizes a runtime's own limit anew after the runtime has run out at it.

const (
	// A larger limit is worth suggesting if it is leastGain times the old one. Where only the node bounds it, it is at most mostGain times.
	leastGain, mostGain = 1.25, 4
	// Few programs have more classes than fit in this.
	ampleMetaspace = 256 * mebibyte
)

// Larger returns the option that gives a runtime more of what it ran out of, or "" if there is no room for that.
// room is what its process may hold in all, and limit is its workload's own, or 0.
func Larger(what event.Limit, size, room, limit float64, runtime *event.Program) (string, event.Change) {
	said := mem.OrZero(runtime)
	in := Incident{Room: room, Limit: limit, Processes: []Process{{}}}
	outside := float64(mem.OrZero(said.OutsideHeapBytes))
	fits, spare := fittingHeap(in, outside), size+room*fittingShare-float64(mem.OrZero(said.HeapMaxBytes))-max(outside, runtimeOverhead)
	if limit == 0 {
		fits = min(fits, size*mostGain)
	}
	var option heapOption
	switch what {
	case event.LimitJavaHeap:
		option = xmx(0)
		if options := parseJavaOptions(said.HeapOptions); options.deciding(in).percent > 0 {
			option = options.deciding(in)
		}
	case event.LimitV8Heap:
		set, _ := parseNodeOptions(said.HeapOptions)
		if option = cmp.Or(set, heapOption{setting: "--max-old-space-size", joint: "="}); option.percent > 0 && limit == 0 {
			return "", event.Change{}
		}
	case event.LimitJavaMetaspace:
		option, fits = heapOption{setting: "-XX:MaxMetaspaceSize", joint: "=", unit: "m"}, min(spare, max(2*size, ampleMetaspace))
	default:
		option, fits = heapOption{setting: "-XX:MaxDirectMemorySize", joint: "=", unit: "m"}, min(spare, size*mostGain)
	}
	if size == 0 || fits < size*leastGain {
		return "", event.Change{}
	}
	option = option.resized(mebibytes(fits, 1)*mebibyte, in)
	return option.String(), option.change()
}
