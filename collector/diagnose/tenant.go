package diagnose

import (
	"cmp"
	"path"
	"strings"

	"github.com/oomwhy/oomwhy/collector/event"
)

// ForTenant words the diagnosis and its fix for the owner of the event's workload. It
// holds no name from another namespace or from the host, no size of theirs, and no
// command line. It is empty where there is nothing to tell.
func ForTenant(e *event.Event) string {
	if e != nil && e.OOMError != nil {
		d := Diagnose(e)
		return d.Message + " " + d.Fix
	}
	f := judge(e)
	switch {
	case f == nil, f.cause == event.CauseUnknown && !f.isNeighbour() && f.advice.Fix == "":
		return ""
	case f.staysInNamespace():
		d := f.diagnosis()
		return strings.TrimSpace(d.Message + " " + d.Fix)
	case f.culprit != nil:
		return "A workload or process outside this namespace held the memory. Ask the node's operator."
	}
	switch f.cause {
	case event.CauseLimitLowered:
		return "A limit that this pod shares with others was lowered below their usage. Ask the node's operator."
	case event.CauseFragmentation:
		return "The node had free memory, but not in the size or zone that was needed. Ask the node's operator."
	case event.CauseHeap, event.CauseManyProcesses, event.CauseOvercommitted:
		return "The workloads together needed more memory than there is. Ask the node's operator."
	}
	return cmp.Or(kindNames[f.cause], kindNames[event.CauseHeap]) + " held the memory, and no one workload is known to be the cause. Ask the node's operator."
}

// staysInNamespace says whether all that the diagnosis names belongs to the workload's namespace.
func (f *finding) staysInNamespace() bool {
	w := f.workload
	if w.Pod != "" && w.ContainerID != "" && !f.onNode() && f.domain == path.Dir(w.Cgroup) {
		// The domain is the pod.
		return true
	}
	if f.culprit == nil || f.cause == event.CauseLimitLowered && !f.alone {
		return f.alone
	}
	return f.culprit.own || w.Namespace != "" && f.culprit.workload.Namespace == w.Namespace
}
