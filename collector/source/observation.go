package source

import (
	"time"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// Observation is one of the types in this file.
type Observation interface{ observation() }

// AboveNode stands for any cgroup above the root of a node that is a container. It can be a Kill's Domain.
const AboveNode = "/.."

// Kill is one decision of the OOM killer.
type Kill struct {
	Time      time.Time
	Source    event.Source
	Certainty event.Certainty
	Cause     mem.Cause
	// Domain is the cgroup whose limit was hit, for CauseLimit. It is empty if unknown.
	Domain string
	// CgroupID is that of the first victim's cgroup, 0 if unknown.
	CgroupID uint64
	// Victims has at least the chosen one, with at least its cgroup. Their command lines are not yet masked.
	Victims []event.Victim
	Omitted int
	Trigger *event.Process
	// Memory holds, by path, what was read at the kill of the cgroups from the
	// root to the first victim's. Their requests are those of the cgroup files.
	Memory map[string]event.Memory
	// AnonBytes is the least that the chosen victim's cgroup was using, where Memory does not say.
	AnonBytes uint64
	// Visits is by how much the decision raised the kernel's oom_kill counters.
	Visits uint64

	// Tasks are the domain's largest processes, and Groups its largest totals by name,
	// of TaskCount processes. They come in any order, and their command lines are not yet masked.
	Tasks     []mem.Task
	Groups    []mem.Group
	TaskCount int
	// Node is the memory of the host, or of the allowed NUMA nodes, at a kill for which that ran out.
	Node       *mem.Node
	Allocation *event.Allocation
	// SwapLimit is how much swap the Domain may use. It is nil if that is unlimited or unknown.
	SwapLimit *uint64
}

// Signalled is the signals that one userspace memory killer sent in quick succession.
type Signalled struct {
	Time    time.Time
	Sender  event.Process
	Signal  string
	Victims []event.Victim
}

// Sigkilled is a workload's main process that died of a SIGKILL which no memory killer sent. Kill has it as its victim.
type Sigkilled struct {
	Kill
	Sender  event.Victim
	Sigterm *bpf.Sigterm
}

// Exit is a process that ended with signs of having run out of memory. Kill has it as its victim.
type Exit struct {
	Kill
	*bpf.Ending
}

// JVMStarted is a process that has mapped the JVM.
type JVMStarted struct{ PID int }

// Marked is a task that the OOM killer marked. It may only have been exiting, so
// it is no kill until a counter confirms it. Kill has no victim on older kernels.
type Marked struct {
	TID  int
	Kill Kill
}

// Pressure is the windows of reclaim that a cgroup's own limit caused since its
// last Pressure. With Err, its listener has failed; the next Pressure without
// one says that it was replaced.
type Pressure struct {
	CgroupID uint64
	Windows  event.Levels
	Err      error
}

// Loss is records that never arrived. With no Records, it is the late rest of
// a kill that has been reported.
type Loss struct {
	Records uint64
	// Visits is by how much they raised the kernel's oom_kill counters.
	Visits uint64
}

// Progress says that the observations so far bring a source up to Cursor.
type Progress struct{ Cursor Cursor }

// Cursor is a place in a ring that outlives the daemon. It is stored in the journal.
type Cursor struct {
	Ring        uint32 `json:"ring,omitempty"`
	Offset      uint64 `json:"offset,omitempty"`
	LostRecords uint64 `json:"lost_records,omitempty"`
	LostVisits  uint64 `json:"lost_visits,omitempty"`
}

func (*Kill) observation()       {}
func (*Signalled) observation()  {}
func (*Sigkilled) observation()  {}
func (*Exit) observation()       {}
func (*JVMStarted) observation() {}
func (*Marked) observation()     {}
func (*Pressure) observation()   {}
func (*Loss) observation()       {}
func (*Progress) observation()   {}
