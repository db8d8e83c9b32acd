package pick

import (
	"fmt"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/render"
)

// This file says what has become of a name since an event, so that an old kill is not taken for the latest news.

// Sequel is what a workload of an event's name has done since: it runs now, or another run of it has ended with no event.
type Sequel struct {
	Running *event.WorkloadDetail `json:"running,omitempty"`
	Ended   time.Time             `json:"ended,omitzero"`
}

// Replaces says that the event is no part of the story of what has that name now. A
// unit or a pod's container that was restarted is the same workload, and its kill is why.
func (l *Sequel) Replaces(e *event.Event) bool {
	if l.Running == nil {
		return true
	}
	now, then := l.Running.Workload, e.Workload
	return now.PodUID != then.PodUID || then.PodUID == "" && now.ContainerID != then.ContainerID
}

// Sentence says it, safely for a terminal.
func (l *Sequel) Sentence(e *event.Event, now time.Time) string {
	name := render.Name(e.Workload)
	switch {
	case l.Running == nil:
		return fmt.Sprintf("%s last ended %s ago, and not for memory: that run had no OOM kill, no OOM error and no SIGKILL.", name, event.FormatSpan(now.Sub(l.Ended)))
	case l.Replaces(e):
		return name + " is running now, and has not run out of memory or been killed."
	case endedWorkload(e):
		return name + " is running again."
	}
	return name + " is still running."
}

// endedWorkload says whether the event took its workload's main process.
func endedWorkload(e *event.Event) bool {
	for _, v := range e.Dead() {
		if v.Main != nil && *v.Main {
			return true
		}
	}
	return e.Kind == event.KindEviction
}

// Offer points to the event. command is what the reader types before a seq.
func (l *Sequel) Offer(e *event.Event, now time.Time, command string) string {
	ago := event.FormatSpan(now.Sub(e.Time))
	if l.Replaces(e) {
		return fmt.Sprintf("An earlier one of that name had an event %s ago (%s): %s%d", ago, render.Text(string(e.Kind)), command, e.Seq)
	}
	return fmt.Sprintf("This was %s ago:", ago)
}
