package event

import (
	"errors"
	"time"
)

// MaxProfileTime is the longest profile that can be asked for.
const MaxProfileTime = 5 * time.Minute

// Errors that answer a request for a profile are wrapped around these.
var (
	// ErrNoProfiles means that the daemon cannot profile on this node, or was told not to.
	ErrNoProfiles = errors.New("the daemon takes no profiles")
	// ErrProfilerBusy means that as many profiles are being taken as can be at once.
	ErrProfilerBusy = errors.New("too many profiles are being taken at once")
)

// Measure says which memory a profile counts.
type Measure string

// The measures. A profile from before there was a choice has none, and is of what was touched.
const (
	// MeasureKept leaves out the memory that was given back to the kernel.
	MeasureKept Measure = "kept"
	// MeasureTouched counts all new memory.
	MeasureTouched Measure = "touched"
)

// CollectorFrame is the one frame of the stack that stands for all of the work of a process's garbage collector.
const CollectorFrame = "[garbage collector]"

// Profile says which code first touched a workload's new memory. That need not be the code that keeps it.
type Profile struct {
	// KillSeq is the kill that the profile led up to. It is 0, and left out, in one that was asked for.
	KillSeq uint64 `json:"kill_seq,omitempty"`
	// Seconds is the time that was sampled. It ends at the event's Time.
	Seconds float64 `json:"seconds"`
	// Message is one plain sentence. It names no function.
	Message string `json:"message"`
	// Measure is that of TotalBytes and of the stacks.
	Measure Measure `json:"measure,omitempty"`
	// TotalBytes is the new memory of all stacks, with those too small to be listed. Shares are of this.
	TotalBytes uint64 `json:"total_bytes"`
	// Samples is how many TotalBytes was estimated from. Older profiles do not say.
	Samples int `json:"samples,omitempty"`
	// GivenBackBytes is what MeasureKept has left out.
	GivenBackBytes uint64 `json:"given_back_bytes,omitempty"`
	// CacheBytes is the page cache that was filled meanwhile. It is in no stack, and not in TotalBytes.
	CacheBytes uint64 `json:"cache_bytes,omitempty"`
	// Stacks are the largest, largest first. There are none if no new memory was taken.
	Stacks []Stack `json:"stacks"`
	// Doubt is set where the largest stack may be of innocent code. It says why, and what would settle it.
	Doubt string `json:"doubt,omitempty"`
	// Notes are sentences on what is missing, such as callers or names, and on what would mend that.
	Notes []string `json:"notes,omitempty"`
}

// Stack is a path through one process's code, and the new memory that was charged while it ran.
type Stack struct {
	Bytes uint64 `json:"bytes"`
	// PID is as the host sees it.
	PID  int    `json:"pid"`
	Comm string `json:"comm"`
	// Frames are innermost first. A script's reads "load (app.py:8)". A frame without a name is a file and an offset, or an address.
	Frames []string `json:"frames"`
	// OwnFrame is the index of the innermost frame of the script itself, if its runtime's library or compiled code lies below that.
	OwnFrame int `json:"own_frame,omitempty"`
	// CutShort is set if callers are missing.
	CutShort bool `json:"cut_short,omitempty"`
}

// ProfileStatus says whether the daemon takes profiles.
type ProfileStatus struct {
	On bool `json:"on"`
	// Detail is the mechanism in use, such as "fentry".
	Detail string `json:"detail,omitempty"`
	// Cause says why there are none or, if they are on, what they will lack.
	Cause string `json:"cause,omitempty"`
	// Armed are the cgroups of the workloads that are sampled now, because they are growing towards a limit.
	Armed []string `json:"armed,omitempty"`
	// Unwinder is set if profiles are on.
	Unwinder *UnwinderStatus `json:"unwinder,omitempty"`
}

// UnwinderState is what oomwhy-unwinder is doing.
type UnwinderState string

// The states. An idle unwinder has no process, and is started when it is needed.
const (
	UnwinderAbsent   UnwinderState = "absent"
	UnwinderIdle     UnwinderState = "idle"
	UnwinderStarting UnwinderState = "starting"
	UnwinderRunning  UnwinderState = "running"
)

// UnwinderStatus is of the program that gives stacks their scripts' functions, and their callers without frame pointers.
type UnwinderStatus struct {
	State UnwinderState `json:"state"`
	// Cause says why there is none, why it was not started, or why it last failed. It is cleared when one runs.
	Cause string `json:"cause,omitempty"`
}
