package event

// Warning says that memory which cannot be reclaimed is near a limit, and growing towards it.
// The event's Domain has that limit, and its Workload is the one that grows.
type Warning struct {
	// Limit is set where it is a runtime's heap that fills. The event then has no Domain, and the sizes here are the heap's.
	Limit Limit `json:"limit,omitempty"`
	// SecondsLeft is how long it takes to reach the limit if the growth goes on as it has.
	SecondsLeft float64 `json:"seconds_left"`
	// Message holds no command line.
	Message string `json:"message"`
	// NeedBytes is the domain's memory that cannot be dropped, and CapacityBytes how
	// much of it fits. Both include swap, so the capacity can be above the limit.
	NeedBytes     uint64 `json:"need_bytes"`
	CapacityBytes uint64 `json:"capacity_bytes"`
	// GrowthBytesPerSecond is how fast NeedBytes rose over the last GrowthSeconds.
	GrowthBytesPerSecond float64 `json:"growth_bytes_per_second"`
	GrowthSeconds        float64 `json:"growth_seconds"`
	// Process is the one that grows, if one was seen to.
	Process *ProcessUsage `json:"process,omitempty"`
}
