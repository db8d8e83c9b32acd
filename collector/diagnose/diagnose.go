// Package diagnose says who held the memory behind an event, what it was, how it
// grew and what to change. It is pure: it reads the event alone.
//
// Events differ in how much evidence they carry, and less evidence must never give
// another cause. So each figure is kept as the least and the most that it can have
// been, each rule answers yes, no or maybe, and a cause is named only if every way
// through the rules ends at it. docs/diagnosis.md says what each cause means.
package diagnose

import (
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/program"
)

// Diagnose judges an event, and ignores any diagnosis that it already has. It returns
// nil where memory was not short: for a gap, the end of an episode, or a kill by SysRq.
func Diagnose(e *event.Event) *event.Diagnosis {
	if e != nil && isOwnShortage(e) {
		return diagnoseOwnShortage(e)
	}
	f := judge(e)
	if f == nil {
		return nil
	}
	return f.diagnosis()
}

// Of returns the event's own diagnosis, or makes one for an event that was stored without.
func Of(e *event.Event) *event.Diagnosis {
	if e != nil && e.Diagnosis != nil {
		return e.Diagnosis
	}
	return Diagnose(e)
}

// LevelsOff says whether a warning is of a program whose own cap should stop it below the limit.
func LevelsOff(e *event.Event) bool {
	f := judge(e)
	return f != nil && f.alone && f.advice.LevelsOff
}

// finding is what the rules decided, before it is put into words.
type finding struct {
	*evidence
	cause event.Cause
	// culprit is nil if nobody stands out.
	culprit    *holder
	leftBehind bool
	// outside says that the memory was held outside a node that is a container.
	outside  bool
	movement movement
	// steady is a larger workload that was passed over because it had not grown, or nil.
	steady *holder
	// lead is the program that held most of the culprit's memory, if one did, and advice is what is known of it.
	lead   program.Incident
	advice program.Advice
}

func judge(e *event.Event) *finding {
	if e == nil || !aboutShortage(e) {
		return nil
	}
	v := gather(e)
	f := &finding{evidence: v}
	// A lowered limit and fragmentation come first, because with them it does not matter what filled the domain.
	f.cause = choose(v.limitLowered(), event.CauseLimitLowered, choose(v.fragmented(), event.CauseFragmentation,
		choose(v.mostlyFree(), event.CauseUnknown, choose(v.compressed, event.CauseCompressedSwap, v.filledBy()))))
	if v.heldOutside(f.cause) {
		f.cause, f.outside = event.CauseUnknown, true
		return f
	}
	if message, _ := f.puzzle(); message != "" {
		return f
	}
	f.leftBehind = v.wasLeftBehind(f.cause)
	if !f.leftBehind {
		f.culprit = v.culpritOf(f.cause)
	}
	f.blameWhatChanged()
	if f.culprit != nil {
		var limit float64
		if f.alone {
			limit = f.size
		} else if f.steady != nil {
			// It grew until nothing was left for it.
			limit = f.culprit.held
		}
		f.movement = f.culprit.movement(e.Time, limit)
	}
	f.consult()
	return f
}

func aboutShortage(e *event.Event) bool {
	switch e.Kind {
	case event.KindGap, event.KindSigkill, event.KindOOMError:
		return false
	case event.KindPressure:
		return e.Pressure != nil && e.Pressure.Phase == event.PhaseStart
	case event.KindOOMKill:
		return e.Limitation == nil || e.Limitation.Reason != event.ReasonForced
	}
	return e.Kind == event.KindUserspaceKill || e.Domain != nil || len(e.Consumers) > 0
}

func (f *finding) diagnosis() *event.Diagnosis {
	message, held := f.describe()
	d := &event.Diagnosis{Cause: f.cause, Trend: f.movement.trend, LeftBehind: f.leftBehind, Message: message + "."}
	d.Fix, d.Changes = f.fix()
	if kept := f.keptCache(); kept > 0 {
		d.Message = message + "; kswapd set off the kill with " + formatBytes(kept) + " of clean cache left."
		d.Fix, d.Changes = fixKeptCache, nil
	}
	if held > 0 && f.cause != event.CauseUnknown {
		d.Bytes = new(toBytes(held))
	}
	if f.culprit != nil && f.culprit.workload.Cgroup != "" {
		d.Culprit = new(f.culprit.workload)
	}
	return d
}
