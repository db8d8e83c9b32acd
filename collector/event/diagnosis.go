package event

import (
	"fmt"
	"strconv"
	"strings"
)

// Cause says what kind of memory filled the domain.
type Cause string

// The causes.
const (
	CauseHeap           Cause = "heap"
	CauseHeapSetting    Cause = "heap_setting"
	CauseNativeMemory   Cause = "native_memory"
	CauseThreads        Cause = "threads"
	CauseCopyOnWrite    Cause = "copy_on_write"
	CauseCacheSetting   Cause = "cache_setting"
	CauseManyProcesses  Cause = "many_processes"
	CauseSharedMemory   Cause = "shared_memory"
	CauseHugePages      Cause = "huge_pages"
	CausePageTables     Cause = "page_tables"
	CauseSocketBuffers  Cause = "socket_buffers"
	CauseKernelMemory   Cause = "kernel_memory"
	CauseDirtyCache     Cause = "dirty_cache"
	CauseLockedMemory   Cause = "locked_memory"
	CauseDriverMemory   Cause = "driver_memory"
	CauseCompressedSwap Cause = "compressed_swap"
	CauseLimitLowered   Cause = "limit_lowered"
	CauseFragmentation  Cause = "fragmentation"
	CauseOvercommitted  Cause = "overcommitted"
	CauseUnknown        Cause = "unknown"
)

// Causes lists every Cause.
func Causes() []Cause {
	return []Cause{
		CauseHeap, CauseHeapSetting, CauseNativeMemory, CauseThreads, CauseCopyOnWrite, CauseCacheSetting,
		CauseManyProcesses, CauseSharedMemory, CauseHugePages, CausePageTables, CauseSocketBuffers,
		CauseKernelMemory, CauseDirtyCache, CauseLockedMemory, CauseDriverMemory, CauseCompressedSwap,
		CauseLimitLowered, CauseFragmentation, CauseOvercommitted, CauseUnknown,
	}
}

// Trend says how the culprit's memory, with its swap, moved before the event.
type Trend string

// The trends.
const (
	TrendSteadyGrowth Trend = "steady_growth"
	TrendSpike        Trend = "spike"
	TrendFlat         Trend = "flat"
)

// Diagnosis says who held the memory, what it was, how it grew and what to change.
// It is made from the rest of its event alone.
type Diagnosis struct {
	Cause Cause `json:"cause"`
	Trend Trend `json:"trend,omitempty"`
	// Bytes is how much the cause held, with each shared page counted once.
	Bytes *uint64 `json:"bytes,omitempty"`
	// Culprit is the live workload that held it, which may be the victim's own. Its
	// cgroup is "/" for a process in the root cgroup.
	Culprit *Workload `json:"culprit,omitempty"`
	// LeftBehind says that a workload or process that is gone left the memory.
	LeftBehind bool `json:"left_behind,omitempty"`
	// Message is one sentence, and Fix one or two. They may name other workloads and their processes, but hold no command line.
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
	// Changes is the fix as data, all to be applied together. It is left out where the evidence gives no number that would work.
	Changes []Change `json:"changes,omitempty"`
}

// Change is a setting of the culprit, and the value to type for it.
type Change struct {
	Setting string `json:"setting"`
	Value   string `json:"value"`
}

// These two settings are the workload's and not a program's. Their values are whole mebibytes, as "192Mi".
const (
	SettingLimit   = "limit"
	SettingRequest = "request"
)

// SizeChange sets a limit or a request, rounded up to whole mebibytes.
func SizeChange(setting string, bytes uint64) Change {
	return Change{setting, fmt.Sprintf("%dMi", bytes>>20+min(bytes%(1<<20), 1))}
}

// Size returns the bytes that the diagnosis gives a limit or a request, or 0.
func (d *Diagnosis) Size(setting string) uint64 {
	for _, c := range d.Changes {
		if n, err := strconv.ParseUint(strings.TrimSuffix(c.Value, "Mi"), 10, 43); err == nil && c.Setting == setting {
			return n << 20
		}
	}
	return 0
}

// Allocation is the request for memory that failed.
type Allocation struct {
	// Order says that 2^Order contiguous pages were asked for.
	Order int `json:"order"`
	// Zone is set if only a low zone would do: "DMA" or "DMA32".
	Zone string `json:"zone,omitempty"`
	// Flags are the kernel's words for the gfp mask, where a log gave them.
	Flags string `json:"flags,omitempty"`
}
