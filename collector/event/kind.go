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
	KindOOMError      Kind = "oom_error"
	KindSigkill       Kind = "sigkill"
)

// Trait is a property that some kinds have. Code that treats several kinds alike asks for a trait, and does not list them.
type Trait uint8

// The traits.
const (
	// Kills means that a workload lost a process, or its work, for lack of memory. That marks its history, ends its approach to a limit, and gets a profile.
	Kills Trait = 1 << iota
	// Fatal is what explain looks for when it is given no seq, and what is shown in red.
	Fatal
	// Reported is what report counts.
	Reported
	// Alarming is what people are told of: it goes to chat, and is at least a warning in a log store.
	// Of an episode, only the start is.
	Alarming
	// Answers is what explain looks for when it is given a name.
	Answers
	// Routine is what tail leaves out of its text unless it is asked for.
	Routine
)

// kindRow is what the screens and the outputs know of a kind.
type kindRow struct {
	kind   Kind
	traits Trait
	title  string
	// podReason is the reason of its Kubernetes Event, if it gets one. The kubelet posts its own for an eviction.
	podReason string
}

var kinds = []kindRow{
	{KindOOMKill, Kills | Fatal | Reported | Alarming | Answers, "OOM kill", "OOMKilled"},
	{KindPressure, Reported | Alarming, "Memory pressure", ""},
	{KindUserspaceKill, Kills | Fatal | Reported | Alarming | Answers, "Userspace kill", "MemoryKilled"},
	{KindGap, Reported | Alarming, "Missing events", ""},
	{KindEviction, Kills | Fatal | Reported | Alarming | Answers, "Eviction", ""},
	{KindWarning, Alarming, "Memory warning", ""},
	{KindProfile, Routine, "Profile", ""},
	{KindOOMPanic, Fatal | Reported, "Kernel panic for lack of memory", ""},
	{KindOOMError, Kills | Fatal | Reported | Alarming | Answers, "Out of memory", "OutOfMemoryError"},
	{KindSigkill, Answers, "SIGKILL", ""},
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

// row gives a kind from a later release no traits, and its own name for a title.
func (k Kind) row() kindRow {
	for _, row := range kinds {
		if row.kind == k {
			return row
		}
	}
	return kindRow{kind: k, title: string(k)}
}

// Has says whether the kind has all of some traits.
func (k Kind) Has(traits Trait) bool { return k.row().traits&traits == traits }

// Title names the kind for people, at the start of a heading. It is not escaped.
func (k Kind) Title() string { return k.row().title }

// PodReason is the reason of the Kubernetes Event that is posted to the pod, or "" if none is.
func (k Kind) PodReason() string { return k.row().podReason }

// IsAlarming says whether people should be told of the event.
func (e *Event) IsAlarming() bool {
	return e.Kind.Has(Alarming) && (e.Kind != KindPressure || e.Pressure != nil && e.Pressure.Phase == PhaseStart)
}

// IsKill says whether a workload lost a process, or its work, for lack of memory.
func (e *Event) IsKill() bool { return e.Kind.Has(Kills) }

// Dead returns the processes that the event ended.
func (e *Event) Dead() []Victim {
	if e.OOMError != nil && e.OOMError.Ended {
		return []Victim{e.OOMError.Process}
	}
	return e.Victims
}
