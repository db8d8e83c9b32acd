package event

// PressureState is the trouble that a pressure episode describes.
type PressureState string

const (
	// Thrashing means that reclaimed pages keep coming back and tasks stall.
	Thrashing PressureState = "thrashing"
	// Throttled means held at memory.high.
	Throttled PressureState = "throttled"
	// Stuck means out of memory with nobody killable, or the v1 killer disabled.
	Stuck PressureState = "stuck"
)

// PressureStates lists every PressureState.
func PressureStates() []PressureState { return []PressureState{Thrashing, Throttled, Stuck} }

// Phase is the edge of an episode that an event reports.
type Phase string

// The phases.
const (
	PhaseStart Phase = "start"
	PhaseEnd   Phase = "end"
)

// Pressure is the start or end of an episode. The event's Domain is the cgroup
// whose limit causes it, or "/" for the whole node. The evidence covers the seconds
// that led to a start, or the whole episode at an end.
type Pressure struct {
	State   PressureState `json:"state"`
	Phase   Phase         `json:"phase"`
	Message string        `json:"message"`
	// Seconds is the time that the evidence covers.
	Seconds float64 `json:"seconds"`
	// StallRatio is the share of that time in which some task waited for memory.
	StallRatio *float64 `json:"stall_ratio,omitempty"`
	// RefaultRatio is pages read back in over pages reclaimed.
	RefaultRatio *float64 `json:"refault_ratio,omitempty"`
	// HighEvents counts the times that memory.high was passed.
	HighEvents *uint64 `json:"high_events,omitempty"`
	// OOMEvents counts the times that the limit was hit and reclaim failed.
	OOMEvents *uint64 `json:"oom_events,omitempty"`
	// KillerDisabled is cgroup v1's oom_kill_disable.
	KillerDisabled bool `json:"killer_disabled,omitempty"`
	// Interrupted marks an end that only means that the daemon stopped watching.
	Interrupted bool `json:"interrupted,omitempty"`
	// At the start of the whole node's episode, these are the workloads that hold the most, grew
	// the most in the last minute, and wait the most. Each is left out unless one stands out.
	Holder  *Party `json:"holder,omitempty"`
	Grower  *Party `json:"grower,omitempty"`
	Stalled *Party `json:"stalled,omitempty"`
}

// Party is a workload's part in an episode of the whole node.
type Party struct {
	Workload Workload `json:"workload"`
	// Bytes is what a holder holds that cannot be dropped, or by how much a grower grew. It includes swap.
	Bytes uint64 `json:"bytes,omitempty"`
	// StallRatio is a stalled workload's own. It is nil for one that was chosen by the pages that it reads back.
	StallRatio *float64 `json:"stall_ratio,omitempty"`
}

// PressureSource says what feeds a workload's pressure counters.
type PressureSource string

// The sources of pressure counts.
const (
	FromVMPressure PressureSource = "vmpressure"
	FromEventfd    PressureSource = "eventfd"
	FromPSI        PressureSource = "psi"
)

// Levels counts windows of reclaim. A level includes those above it, so
// Low ≥ Medium ≥ Critical.
type Levels struct {
	Low      uint64 `json:"low"`
	Medium   uint64 `json:"medium"`
	Critical uint64 `json:"critical"`
}

// Plus returns the sum of two counts.
func (l Levels) Plus(other Levels) Levels {
	return Levels{l.Low + other.Low, l.Medium + other.Medium, l.Critical + other.Critical}
}

// PressureStatus is a workload's pressure counters, or the error of a listener
// that has failed and is not yet replaced. Levels is nil then.
type PressureStatus struct {
	*Levels
	Source PressureSource `json:"source,omitempty"`
	Error  string         `json:"error,omitempty"`
	// State is set during an episode.
	State PressureState `json:"state,omitempty"`
}
