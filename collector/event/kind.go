package event

// Kind says what an Event reports.
type Kind string

// The kinds of event. Only a kernel log gives KindOOMPanic: the kernel ran out of memory, and panicked in place of a kill.
const (
	KindOOMKill       Kind = "oom_kill"
	KindPressure      Kind = "pressure"
	KindUserspaceKill Kind = "userspace_kill"
	KindGap           Kind = "gap"
	KindEviction      Kind = "eviction"
	KindWarning       Kind = "warning"
	KindProfile       Kind = "profile"
	KindOOMPanic      Kind = "oom_panic"
)

// Trait is a property that some kinds have. Code that treats several kinds alike asks for a trait, and does not list them.
type Trait uint8

// The traits.
const (
	// Kills means that a workload lost a process. That marks its history, ends its approach to a limit, and gets a profile.
	Kills Trait = 1 << iota
	// Fatal is what explain looks for when it is given no seq, and what is shown in red.
	Fatal
	// Reported is what report counts.
	Reported
	// PostedToPod becomes a Kubernetes Event. The kubelet posts its own for an eviction.
	PostedToPod
)

var kinds = []struct {
	kind   Kind
	traits Trait
}{
	{KindOOMKill, Kills | Fatal | Reported | PostedToPod},
	{KindPressure, Reported},
	{KindUserspaceKill, Kills | Fatal | Reported | PostedToPod},
	{KindGap, Reported},
	{KindEviction, Kills | Fatal | Reported},
	{KindWarning, 0},
	{KindProfile, 0},
	{KindOOMPanic, Fatal | Reported},
}

// Kinds lists every Kind.
func Kinds() []Kind { return KindsWith(0) }

// KindsWith lists the kinds that have all of some traits.
func KindsWith(traits Trait) (list []Kind) {
	for _, row := range kinds {
		if row.traits&traits == traits {
			list = append(list, row.kind)
		}
	}
	return list
}

// Has says whether the kind has all of some traits. One from a later release has none.
func (k Kind) Has(traits Trait) bool {
	for _, row := range kinds {
		if row.kind == k {
			return row.traits&traits == traits
		}
	}
	return false
}

// IsKill says whether a workload lost a process.
func (e *Event) IsKill() bool { return e.Kind.Has(Kills) }
