// Package event holds the public types of oomwhy: events, status and what the
// metrics are made from. Their JSON names are API. What is unknown is nil or
// empty and is left out of JSON; it is never written as zero.
package event

import "time"

// Schema is the version of the event format.
const Schema = 1

// Kind says what an Event reports.
type Kind string

// The kinds of event.
const (
	KindOOMKill       Kind = "oom_kill"
	KindPressure      Kind = "pressure"
	KindUserspaceKill Kind = "userspace_kill"
	KindGap           Kind = "gap"
)

// Kinds lists every Kind.
func Kinds() []Kind { return []Kind{KindOOMKill, KindPressure, KindUserspaceKill, KindGap} }

// Source says how the daemon learned of something.
type Source string

// The sources.
const (
	SourceEBPF     Source = "ebpf"
	SourceFallback Source = "fallback"
)

// Event is one line of the event stream.
type Event struct {
	Schema   int       `json:"schema"`
	StreamID string    `json:"stream_id"`
	Seq      uint64    `json:"seq"`
	Time     time.Time `json:"time"`
	Node     string    `json:"node,omitempty"`
	BootID   string    `json:"boot_id,omitempty"`
	Kind     Kind      `json:"kind"`
	Source   Source    `json:"source,omitempty"`

	Workload   *Workload   `json:"workload,omitempty"`
	Limitation *Limitation `json:"limitation,omitempty"`
	Memory     *Memory     `json:"memory,omitempty"`
	Domain     *Domain     `json:"domain,omitempty"`
	// Victims holds each killed process once, the chosen one first.
	Victims []Victim `json:"victims,omitempty"`
	// VictimsOmitted counts the killed processes that did not fit in Victims.
	VictimsOmitted int `json:"victims_omitted,omitempty"`
	// Trigger is the task that happened to allocate.
	Trigger *Process `json:"trigger,omitempty"`
	// Consumers are the largest workloads in the domain, largest first.
	Consumers []Consumer `json:"consumers,omitempty"`
	// History is the workload's usage over the last minute, oldest first. There
	// are no samples between two equal ones.
	History []Sample `json:"history,omitempty"`

	Pressure *Pressure `json:"pressure,omitempty"`
	// Sender is the memory killer behind a userspace kill.
	Sender *Process `json:"sender,omitempty"`
	// Signal is what Sender sent: SIGKILL or SIGTERM.
	Signal string `json:"signal,omitempty"`
	Gap    *Gap   `json:"gap,omitempty"`
}

// Domain is the cgroup whose memory ran out, "/" for the host.
type Domain struct {
	Cgroup string  `json:"cgroup"`
	Memory *Memory `json:"memory,omitempty"`
}

// Process names a task. PID is as the host sees it.
type Process struct {
	PID    int    `json:"pid,omitempty"`
	Comm   string `json:"comm,omitempty"`
	Cgroup string `json:"cgroup,omitempty"`
	// CgroupCut marks a Cgroup that is only the start of a longer path.
	CgroupCut bool `json:"cgroup_cut,omitempty"`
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
}

// Consumer is a workload that held memory in the domain.
type Consumer struct {
	Workload     Workload `json:"workload"`
	UsageBytes   uint64   `json:"usage_bytes"`
	RequestBytes *uint64  `json:"request_bytes,omitempty"`
}

// Sample is a workload's usage at one time.
type Sample struct {
	Time       time.Time `json:"time"`
	UsageBytes uint64    `json:"usage_bytes"`
}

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
