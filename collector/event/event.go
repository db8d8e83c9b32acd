// Package event holds the public types of oomwhy: events, status and what the
// metrics are made from. Their JSON names are API. What is unknown is nil or
// empty and is left out of JSON; it is never written as zero.
package event

import (
	"time"

	"github.com/oomwhy/oomwhy/internal/mem"
)

// Schema is the version of the event format.
const Schema = 1

// Source says how the daemon learned of something.
type Source string

// The sources.
const (
	SourceEBPF     Source = "ebpf"
	SourceFallback Source = "fallback"
	// SourceLog is a kernel log that was read afterwards, with no daemon.
	SourceLog Source = "log"
	// SourceKubernetes is a pod's status in the API server.
	SourceKubernetes Source = "kubernetes"
)

// Event is one line of the event stream.
type Event struct {
	Schema   int       `json:"schema"`
	StreamID string    `json:"stream_id"`
	Seq      uint64    `json:"seq"`
	Time     time.Time `json:"time,omitzero"`
	Node     string    `json:"node,omitempty"`
	BootID   string    `json:"boot_id,omitempty"`
	Kind     Kind      `json:"kind"`
	Source   Source    `json:"source,omitempty"`
	// LogStamp is set in an event from a kernel log, whose Time is zero if the log does not give it.
	LogStamp *LogStamp `json:"log_stamp,omitempty"`

	Workload   *Workload   `json:"workload,omitempty"`
	Limitation *Limitation `json:"limitation,omitempty"`
	Diagnosis  *Diagnosis  `json:"diagnosis,omitempty"`
	Memory     *Memory     `json:"memory,omitempty"`
	// PodMemory is the usage and request of a container's whole pod, if the verdict weighed those.
	PodMemory *Memory `json:"pod_memory,omitempty"`
	Domain    *Domain `json:"domain,omitempty"`
	// Victims holds each killed process once, the chosen one first.
	Victims []Victim `json:"victims,omitempty"`
	// VictimsOmitted counts the killed processes that did not fit in Victims.
	VictimsOmitted int `json:"victims_omitted,omitempty"`
	// Trigger is the task that happened to allocate.
	Trigger *Process `json:"trigger,omitempty"`
	// Allocation is set where the node, not a cgroup, ran out.
	Allocation *Allocation `json:"allocation,omitempty"`
	// Processes and ProcessGroups are the largest in the domain, largest first, of ProcessCount in all.
	Processes     []ProcessUsage `json:"processes,omitempty"`
	ProcessGroups []ProcessGroup `json:"process_groups,omitempty"`
	ProcessCount  int            `json:"process_count,omitempty"`
	// Program is of the largest of those processes that told of its heap.
	Program *Program `json:"program,omitempty"`
	Tmpfs   *Tmpfs   `json:"tmpfs,omitempty"`
	// Consumers are the largest workloads in the domain, largest first.
	Consumers []Consumer `json:"consumers,omitempty"`
	// History is the workload's usage over the last minute, oldest first. There
	// are no samples between two equal ones.
	History []Sample `json:"history,omitempty"`
	// Earlier is its need in a few samples from before that minute. Their usage is the need.
	Earlier []Sample `json:"earlier,omitempty"`

	Pressure *Pressure `json:"pressure,omitempty"`
	Eviction *Eviction `json:"eviction,omitempty"`
	Warning  *Warning  `json:"warning,omitempty"`
	Profile  *Profile  `json:"profile,omitempty"`
	OOMError *OOMError `json:"oom_error,omitempty"`
	Sigkill  *Sigkill  `json:"sigkill,omitempty"`
	// Sender is the memory killer behind a userspace kill, or the process behind a sigkill.
	Sender *Process `json:"sender,omitempty"`
	// Signal is what Sender sent: SIGKILL or SIGTERM.
	Signal string `json:"signal,omitempty"`
	Gap    *Gap   `json:"gap,omitempty"`
}

// Domain is the cgroup whose memory ran out, "/" for the host.
type Domain struct {
	Cgroup string  `json:"cgroup"`
	Memory *Memory `json:"memory,omitempty"`
	// Account is of the whole domain.
	Account *Account `json:"account,omitempty"`
	// LimitLowered is set if the limit was lowered in the minute before the event.
	LimitLowered *LimitChange `json:"limit_lowered,omitempty"`
}

// LimitChange is a change of a cgroup's limit.
type LimitChange struct {
	Time time.Time `json:"time"`
	// FromBytes is nil if there was no limit.
	FromBytes *uint64 `json:"from_bytes,omitempty"`
	// NeedBytes is what the cgroup held just before, without the page cache that could be dropped.
	NeedBytes *uint64 `json:"need_bytes,omitempty"`
}

// Victim is a killed process. Without eBPF and without the kernel log, only
// its cgroup is known.
type Victim struct {
	Process
	// NSPID is the pid inside the process's own pid namespace.
	NSPID int `json:"ns_pid,omitempty"`
	// Main says whether this was the workload's main process.
	Main        *bool   `json:"main,omitempty"`
	UID         *uint32 `json:"uid,omitempty"`
	RSSBytes    *uint64 `json:"rss_bytes,omitempty"`
	OOMScoreAdj *int    `json:"oom_score_adj,omitempty"`
	// Cmdline is as in ProcessUsage.
	Cmdline string `json:"cmdline,omitempty"`
	// Threads is as in ProcessUsage.
	Threads    int       `json:"threads,omitempty"`
	PPID       int       `json:"ppid,omitempty"`
	ParentComm string    `json:"parent_comm,omitempty"`
	StartTime  time.Time `json:"start_time,omitzero"`
	Footprint
}

// Consumer is a workload that held memory in the domain.
type Consumer struct {
	Workload     Workload `json:"workload"`
	UsageBytes   uint64   `json:"usage_bytes"`
	RequestBytes *uint64  `json:"request_bytes,omitempty"`
	LimitBytes   *uint64  `json:"limit_bytes,omitempty"`
	// Split is left out for the victim's workload, whose split is in the event's Memory.
	Split
	// History and Earlier are as in an Event, for the two largest beside the victim's workload. They
	// are pointers so that Consumers can be compared.
	History *[]Sample `json:"history,omitempty"`
	Earlier *[]Sample `json:"earlier,omitempty"`
}

// Sample is a workload's usage at one time.
type Sample struct {
	Time       time.Time `json:"time"`
	UsageBytes uint64    `json:"usage_bytes"`
	// CacheBytes is the part of the usage that reclaim could drop. SwapBytes is outside
	// the usage. Each is 0, and left out, where there is none or it is unknown.
	CacheBytes uint64 `json:"cache_bytes,omitempty"`
	SwapBytes  uint64 `json:"swap_bytes,omitempty"`
}

// Need is the memory that could not be dropped, with its swap.
func (s Sample) Need() uint64 { return mem.Need(s.UsageBytes, s.CacheBytes, s.SwapBytes) }

// GapCause says why events are missing.
type GapCause string

// The causes of a gap.
const (
	GapRingFull     GapCause = "ring_full"
	GapDaemonDown   GapCause = "daemon_down"
	GapUnattributed GapCause = "unattributed"
	GapSlowReader   GapCause = "slow_reader"
	GapJournal      GapCause = "journal"
)

// GapCauses lists every GapCause.
func GapCauses() []GapCause {
	return []GapCause{GapRingFull, GapDaemonDown, GapUnattributed, GapSlowReader, GapJournal}
}

// Gap accounts for what is missing from the stream.
type Gap struct {
	Cause GapCause `json:"cause"`
	// Lost is 0, and left out, when the number is unknown.
	Lost uint64 `json:"lost,omitempty"`
}
