package history

import (
	"path"
	"slices"
	"strings"
	"time"

	"github.com/oomwhy/oomwhy/cmd/oomwhy/internal/render"
	"github.com/oomwhy/oomwhy/collector/event"
)

// Filter picks events. An event must fit one value of each list that has any.
type Filter struct {
	Kinds      []event.Kind
	Reasons    []event.Reason
	Namespaces []string
	// Workloads are names in any of the forms that Named knows.
	Workloads []string
	Since     time.Time
}

// Match reports whether e passes the filter.
func (f *Filter) Match(e *event.Event) bool {
	return !e.Time.Before(f.Since) &&
		anyOf(f.Kinds, func(kind event.Kind) bool { return e.Kind == kind }) &&
		anyOf(f.Reasons, func(reason event.Reason) bool { return e.Limitation != nil && e.Limitation.Reason == reason }) &&
		anyOf(f.Namespaces, func(namespace string) bool { return e.Workload != nil && e.Workload.Namespace == namespace }) &&
		anyOf(f.Workloads, func(name string) bool { return Named(e.Workload, name) })
}

func anyOf[T any](values []T, fits func(T) bool) bool {
	return len(values) == 0 || slices.ContainsFunc(values, fits)
}

// Named reports whether name is the workload's as oomwhy shows it or labels it,
// or that of its container, pod, unit, job or cgroup, or the start of its container id.
func Named(w *event.Workload, name string) bool {
	const shortestID = 4
	if w == nil || name == "" {
		return false
	}
	return len(name) >= shortestID && strings.HasPrefix(w.ContainerID, name) || slices.Contains([]string{
		w.DisplayName(), render.Name(w), w.Labels().Workload, w.Name, w.Job,
		w.Pod, path.Join(w.Namespace, w.Pod), w.Unit, strings.TrimSuffix(w.Unit, ".service"), w.Cgroup, path.Base(w.Cgroup),
	}, name)
}
