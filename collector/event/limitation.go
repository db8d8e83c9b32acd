package event

// Reason is the verdict on a kill.
type Reason string

// The reasons, in the order in which they are tried.
const (
	ReasonForced          Reason = "forced"
	ReasonLimitExceeded   Reason = "limit_exceeded"
	ReasonRequestExceeded Reason = "request_exceeded"
	ReasonParentExhausted Reason = "parent_exhausted"
	ReasonNodeExhausted   Reason = "node_exhausted"
	ReasonNUMAExhausted   Reason = "numa_exhausted"
	ReasonUnknown         Reason = "unknown"
)

// Reasons lists every Reason.
func Reasons() []Reason {
	return []Reason{
		ReasonForced, ReasonLimitExceeded, ReasonRequestExceeded, ReasonParentExhausted,
		ReasonNodeExhausted, ReasonNUMAExhausted, ReasonUnknown,
	}
}

// Scope says whose memory ran out.
type Scope string

// The scopes.
const (
	ScopeManual  Scope = "manual"
	ScopeOwn     Scope = "own"
	ScopeParent  Scope = "parent"
	ScopeNode    Scope = "node"
	ScopeNUMA    Scope = "numa"
	ScopeUnknown Scope = "unknown"
)

// Certainty says how firm the evidence for a verdict is.
type Certainty string

const (
	// Observed evidence was read in the kernel at the kill.
	Observed Certainty = "observed"
	// Inferred evidence was worked out afterwards, or rests on an estimated request.
	Inferred Certainty = "inferred"
)

// Apache Mesos's names for the two verdicts it has.
const (
	MesosLimitExceeded   = "REASON_CONTAINER_LIMITATION_MEMORY"
	MesosRequestExceeded = "REASON_CONTAINER_MEMORY_REQUEST_EXCEEDED"
)

// Limitation says why a workload was killed.
type Limitation struct {
	Reason    Reason    `json:"reason"`
	Scope     Scope     `json:"scope"`
	Certainty Certainty `json:"certainty"`
	// Message is one plain sentence. It names no workload but the victim's.
	Message     string `json:"message"`
	MesosReason string `json:"mesos_reason,omitempty"`
}
