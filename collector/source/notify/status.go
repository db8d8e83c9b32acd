package notify

import (
	"errors"
	"fmt"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
)

// Status implements source.Source.
func (w *Fallback) Status() source.Status {
	status := source.Status{Drops: map[string]uint64{}}
	if w.options.Marks != nil {
		status = w.options.Marks.Status()
		status.Drops["marks"] = w.lostRecords + w.matcher.Status().DroppedMarked
	}
	if w.options.Kills {
		w.addKillStatus(&status)
	}
	if w.options.Pressure {
		w.addPressureStatus(&status)
	}
	if l := w.listeners; len(l.polled) > 0 {
		status.Warnings = append(status.Warnings, fmt.Sprintf("polling the counters of %d cgroups: %s", len(l.polled), source.OneLine(l.polledCause)))
	}
	return status
}

func (w *Fallback) addKillStatus(status *source.Status) {
	signal := event.SourceStatus{Signal: event.SignalOOMKill, Source: event.SourceFallback, Cause: source.OneLine(w.options.KillsCause)}
	switch {
	case len(w.listeners.polled) > 0:
		signal.Detail = "polling"
	case w.options.Hierarchy.Unified():
		signal.Detail = "memory.events"
	default:
		signal.Detail = "eventfd"
	}
	matching := w.matcher.Status()
	if w.log != nil {
		signal.Detail += " and the kernel log"
		status.Drops["kernel_log"] = w.log.overruns + matching.DroppedDecisions
	} else {
		status.Warnings = append(status.Warnings, "without the kernel log, victims may have no names: "+source.OneLine(w.logErr))
	}
	if w.options.Marks == nil {
		status.Signals = append(status.Signals, signal)
	}
	// The counters see kills even while the tracepoint does not, so only they decide this.
	kills := &status.Signals[0]
	kills.Up = matching.HostErr == nil
	if !kills.Up {
		kills.Cause = source.OneLine(errors.Join(matching.HostErr, w.options.KillsCause))
	}
}

func (w *Fallback) addPressureStatus(status *source.Status) {
	signal := event.SourceStatus{Signal: event.SignalPressure, Source: event.SourceFallback, Up: true, Detail: "psi", Cause: source.OneLine(w.options.PressureCause)}
	switch psiErr := w.listeners.pressure.psiErr; {
	case !w.options.Hierarchy.Unified():
		signal.Detail = "eventfd"
		if w.options.Hierarchy.ReadOnly || errors.Is(w.listeners.polledCause, errors.ErrUnsupported) {
			signal.Up, signal.Cause = false, source.OneLine(errors.Join(w.listeners.polledCause, w.options.PressureCause))
		}
	case psiErr != nil:
		signal.Detail = "memory.events"
		status.Warnings = append(status.Warnings, fmt.Sprintf("pressure above low is counted only at an OOM: %v", psiErr))
	}
	status.Signals = append(status.Signals, signal)
}
