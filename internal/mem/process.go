package mem

// Process names a task. PID is as the host sees it.
type Process struct {
	PID    int    `json:"pid,omitempty"`
	Comm   string `json:"comm,omitempty"`
	Cgroup string `json:"cgroup,omitempty"`
	// CgroupCut marks a Cgroup that is only the start of a longer path.
	CgroupCut bool `json:"cgroup_cut,omitempty"`
}

// Footprint is a process's memory beside its RSS.
type Footprint struct {
	// AnonBytes and ShmemBytes are parts of the RSS. The rest is file pages, which may be charged elsewhere.
	AnonBytes  *uint64 `json:"anon_bytes,omitempty"`
	ShmemBytes *uint64 `json:"shmem_bytes,omitempty"`
	// SwapBytes and PageTableBytes are outside the RSS. The kernel adds the three to choose a victim.
	SwapBytes      *uint64 `json:"swap_bytes,omitempty"`
	PageTableBytes *uint64 `json:"page_table_bytes,omitempty"`
}

// ProcessUsage is a process that held memory in the domain.
type ProcessUsage struct {
	Process
	// Cmdline has only what is known to be harmless, unless the daemon was told otherwise, and may be cut short.
	Cmdline string `json:"cmdline,omitempty"`
	// StartedAs is the command line at exec, if Cmdline is a title that the process has set since.
	StartedAs   string `json:"started_as,omitempty"`
	RSSBytes    uint64 `json:"rss_bytes"`
	OOMScoreAdj *int   `json:"oom_score_adj,omitempty"`
	Footprint
	Habits
}

// Habits are what readings of a live process showed, up to a few seconds before an event.
type Habits struct {
	Threads int `json:"threads,omitempty"`
	// NewThreads came while their number rose at every reading, and NewThreadBytes is the anonymous memory that came meanwhile.
	NewThreads     int    `json:"new_threads,omitempty"`
	NewThreadBytes uint64 `json:"new_thread_bytes,omitempty"`
	// Asleep says that it slept at the last reading, and was then as large as at the event. Resting says so of the last two.
	Asleep  bool `json:"asleep,omitempty"`
	Resting bool `json:"resting,omitempty"`
}

// ProcessGroup is the processes of one name in one cgroup.
type ProcessGroup struct {
	Comm   string `json:"comm"`
	Cgroup string `json:"cgroup,omitempty"`
	Count  int    `json:"count"`
	// Bytes is their anonymous memory and swap, or their RSS and swap where a log tells
	// no more. A page that forked processes share is in it once for each.
	Bytes uint64 `json:"bytes"`
}

// Task is a process of the domain. Its cgroup is given by path, by id, or not at all.
type Task struct {
	ProcessUsage
	CgroupID uint64
}

// Group is the processes of one name in one cgroup, which is given as a Task's is.
type Group struct {
	ProcessGroup
	CgroupID uint64
}

// Badness is what the OOM killer weighs, before oom_score_adj.
func (p ProcessUsage) Badness() uint64 {
	return p.RSSBytes + OrZero(p.SwapBytes) + OrZero(p.PageTableBytes)
}
