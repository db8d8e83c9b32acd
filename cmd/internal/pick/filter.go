// Package pick chooses among events, wherever they were read: by filter, by name, and by what came before a kill.
//
// It also holds the relay: the request with which the kubectl plugin has a node
// choose, and the reply of `oomwhy answer`. The two are upgraded apart, so a JSON
// name there never changes. A node refuses a request that it does not wholly
// understand, and the plugin passes over such a part of a reply.
package pick

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/oomwhy/oomwhy/cmd/internal/report"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/render"
	"github.com/oomwhy/oomwhy/internal/age"
)

// Filter picks events. An event must fit one value of each list that has any. The kubectl plugin sends it to the nodes as JSON.
type Filter struct {
	Kinds      []event.Kind   `json:"kinds,omitempty"`
	Reasons    []event.Reason `json:"reasons,omitempty"`
	Namespaces []string       `json:"namespaces,omitempty"`
	// Workloads are names in any of the forms that Named knows.
	Workloads []string `json:"workloads,omitempty"`
	// A zero time sets no bound, but Since alone leaves out the future.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// Match reports whether e passes the filter.
func (f *Filter) Match(e *event.Event) bool {
	return f.InPeriod(e) &&
		anyOf(f.Kinds, func(kind event.Kind) bool { return e.Kind == kind }) &&
		anyOf(f.Reasons, func(reason event.Reason) bool { return e.Limitation != nil && e.Limitation.Reason == reason }) &&
		f.MatchWorkload(e.Workload)
}

// LeaveOutRoutine has a filter with no kinds pass over those that only add to another event, such as profiles.
func (f *Filter) LeaveOutRoutine() {
	if len(f.Kinds) == 0 && len(f.Reasons) == 0 {
		f.Kinds = slices.DeleteFunc(event.Kinds(), func(kind event.Kind) bool { return kind.Has(event.Routine) })
	}
}

// InPeriod refuses an event without a time, if there is a bound.
func (f *Filter) InPeriod(e *event.Event) bool {
	return age.InPeriod(e.Time, f.Since, f.Until)
}

// HasPeriod says whether either time is set.
func (f *Filter) HasPeriod() bool { return !f.Since.IsZero() || !f.Until.IsZero() }

// MatchWorkload reports whether w, which may be nil, passes the namespaces and the names.
func (f *Filter) MatchWorkload(w *event.Workload) bool {
	return anyOf(f.Namespaces, func(namespace string) bool { return w != nil && Fits(namespace, w.Namespace) }) &&
		anyOf(f.Workloads, func(name string) bool { return Named(w, name) })
}

// HiddenGap is the notice for a gap that a filter left out, since what is missing might have matched.
func HiddenGap(gap *event.Event) string {
	return fmt.Sprintf("the filter hides a gap at seq %d: %s", gap.Seq, render.Summary(gap))
}

// Fits takes what was typed as it stands, and then as a pattern of the shell's kind.
func Fits(typed, name string) bool {
	if typed == name {
		return true
	}
	matches, _ := path.Match(typed, name) // What is no pattern was meant as it stands.
	return matches && name != "" && strings.ContainsAny(typed, "*?[")
}

func anyOf[T any](values []T, passes func(T) bool) bool {
	return len(values) == 0 || slices.ContainsFunc(values, passes)
}

// Named reports whether name is the workload's as oomwhy shows it or labels it,
// or that of its container, pod, owner, unit, job or cgroup, or a pattern that fits
// one of those, or the start of its container id.
func Named(w *event.Workload, name string) bool {
	const shortestID = 4
	if w == nil || name == "" {
		return false
	}
	var owner string
	if w.Owner != "" {
		owner = path.Join(w.Namespace, w.Owner)
	}
	return len(name) >= shortestID && strings.HasPrefix(w.ContainerID, name) || slices.ContainsFunc([]string{
		w.DisplayName(), render.Name(w), w.Labels().Workload, w.Name, w.Job,
		w.Pod, path.Join(w.Namespace, w.Pod), w.Unit, strings.TrimSuffix(w.Unit, ".service"), w.Cgroup, path.Base(w.Cgroup),
		w.Owner, owner, report.NameOf(w),
	}, func(form string) bool { return Fits(name, form) })
}
