package report

import (
	"path"

	"github.com/oomwhy/oomwhy/collector/event"
)

// key is the same for a workload's restarts, replicas and rollouts.
type key struct{ ownerKind, name string }

// keyOf goes by the owner, or else by the labels of the metrics.
func keyOf(w *event.Workload) key {
	switch {
	case w.Owner == "":
		return key{name: w.Labels().Workload}
	case w.Namespace == "":
		return key{w.OwnerKind, w.Owner}
	}
	return key{w.OwnerKind, path.Join(w.Namespace, w.Owner, w.Name)}
}

// NameOf is what people call all that share a workload's key. It is not escaped.
func NameOf(w *event.Workload) string {
	if w.Owner != "" || w.Series != "" && w.Series != w.ContainerID {
		return keyOf(w).name
	}
	return w.DisplayName()
}

// subjectOf returns the key and name of the row that an event belongs in. Where the
// workload says nothing, as for the root cgroup and in old logs, the victim does.
func subjectOf(e *event.Event) (key, string) {
	if e.Workload != nil && e.Workload.Cgroup != "/" && e.Workload.DisplayName() != "" {
		return keyOf(e.Workload), NameOf(e.Workload)
	}
	name := "an unknown workload"
	switch {
	case len(e.Victims) > 0 && e.Victims[0].Comm != "":
		name = "process " + e.Victims[0].Comm
	case e.Workload != nil || e.Domain != nil && e.Domain.Cgroup == "/":
		name = "the node"
	}
	// No owner has this kind, so a workload cannot take the row by its name.
	return key{"-", name}, name
}

// SameRow says whether two events are about the same workload, as a report groups them.
func SameRow(a, b *event.Event) bool {
	keyA, _ := subjectOf(a)
	keyB, _ := subjectOf(b)
	return keyA == keyB
}
