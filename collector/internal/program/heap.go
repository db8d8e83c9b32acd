package program

import (
	"fmt"

	"github.com/oomwhy/oomwhy/collector/event"
)

// This file has what is common to the runtimes that collect garbage.

const (
	// fittingShare is the most of a limit that a heap can take, since a runtime also needs code, stacks and buffers.
	fittingShare = 0.9
	// A suggested heap is suggestedShare of the room, and leaves runtimeOverhead where that is at most half.
	suggestedShare, runtimeOverhead = 0.75, 64 * mebibyte
)

// heapOption sets a heap in bytes, or as a percentage of the limit.
type heapOption struct {
	// setting is its name, and joint stands between that and the value. unit follows a number of MiB.
	setting, joint, unit string
	bytes, percent       float64
}

func (o heapOption) value() string {
	if o.percent > 0 {
		return fmt.Sprintf("%.0f", o.percent)
	}
	return fmt.Sprintf("%.0f%s", o.bytes/mebibyte, o.unit)
}

func (o heapOption) String() string { return o.setting + o.joint + o.value() }

func (o heapOption) change() event.Change { return event.Change{Setting: o.setting, Value: o.value()} }

// allows is the heap in bytes, or 0. A percentage is of the process's own limit, which in a shared domain is not known.
func (o heapOption) allows(in Incident) float64 {
	if o.percent > 0 {
		return in.Limit * o.percent / 100
	}
	return o.bytes
}

// resized is the same option for another size.
func (o heapOption) resized(bytes float64, in Incident) heapOption {
	if o.bytes = bytes; o.percent > 0 {
		o.percent = max(float64(int(bytes/in.Limit*100)), 1)
	}
	return o
}

// fittingHeap leaves room for what is known to lie outside the heap, and at least for what usually does.
func fittingHeap(in Incident, outside float64) float64 {
	room := in.Room - (in.Held - min(in.Processes[0].Most, in.Held))
	room = max(room, in.Room/4)
	return mebibytes(min(room*suggestedShare, max(room-runtimeOverhead, room/2), room-outside*1.25), 8) * mebibyte
}

func tooMuchHeap(setting fmt.Stringer) string {
	return fmt.Sprintf(", and %s allows it more heap than fits", setting)
}

// orRaise is the other way to make a heap fit, where the limit is the workload's own.
func orRaise(in Incident, heap float64) string {
	if in.Limit == 0 || heap < in.Limit*fittingShare {
		return ""
	}
	return ", or raise the limit to " + formatBytes(RoundUp(max(heap/suggestedShare, heap+runtimeOverhead)))
}

// ifItLeaks is for a heap that grew, of which it is not known how much was garbage.
const ifItLeaks = " If it then runs out of heap, it leaks or needs more: compare two heap dumps."

// uncheckedHeap is for a runtime whose options are missing.
func uncheckedHeap(in Incident, name string) Advice {
	return Advice{
		Cause: event.CauseUnknown, Why: ", and its heap setting is not known",
		Fix: fmt.Sprintf("Check that the largest heap of %s is set to no more than %s, and if it is, look at what fills it.", name, formatBytes(fittingHeap(in, 0))),
	}
}
