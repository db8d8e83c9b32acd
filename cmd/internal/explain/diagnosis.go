package explain

import (
	"slices"

	"github.com/oomwhy/oomwhy/collector/diagnose"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/render"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// lead is what the report opens with: the diagnosis, or for an event without one, what happened.
func (p page) lead(e *event.Event, d *event.Diagnosis) []row {
	if d == nil {
		return slices.Concat(ranked(essential, p.prose("", render.Summary(e))), ranked(essential, p.sentence("Kubelet", render.Text(mem.OrZero(e.Sigkill).KubeletReason))),
			ranked(essential, p.sentence("Fix", remedy(e))))
	}
	// The own sentence of a warning, an error or the node's episode is its news, and must not give way.
	label, rank := "Verdict", major
	if e.Warning != nil || e.OOMError != nil || e.Pressure != nil && e.Domain != nil && e.Domain.Cgroup == "/" {
		rank = essential
	}
	if e.Limitation == nil {
		label = "Event"
	}
	summary := render.Summary(e)
	if e.Limitation != nil && atOwnLimit(e) {
		summary = "" // The title says it.
	}
	var culprit string
	if render.BlamesAnother(e, d) {
		culprit = render.Culprit(d)
	}
	return slices.Concat(
		ranked(essential, p.sentence("Cause", render.Cause(d)+": "+render.Text(d.Message))),
		ranked(essential, p.list("Fix", render.Elide(render.Text(d.Fix), longestFix))),
		p.apply(e, d),
		ranked(major, p.field("Culprit", p.beside(culprit, ""))),
		ranked(rank, p.sentence(label, summary)),
		ranked(major, p.sentence("Chosen", diagnose.WhyChosen(e))),
	)
}

// remedy is for the events that are not about a shortage of memory.
func remedy(e *event.Event) string {
	if e.Limitation != nil && e.Limitation.Reason == event.ReasonForced {
		return "Find who pressed SysRq-f or wrote f to /proc/sysrq-trigger. No limit was hit."
	}
	if e.Sigkill != nil {
		return remedyForSigkill(e)
	}
	if e.Gap == nil {
		return ""
	}
	switch e.Gap.Cause {
	case event.GapDaemonDown:
		return "With --pin-dir, eBPF goes on recording while the daemon is down."
	case event.GapRingFull, event.GapUnattributed:
		return "The kernel log (dmesg) may name the victims."
	case event.GapSlowReader:
		return "They expired from the journal and cannot be read again. Read sooner, or raise --journal.max-size or --journal.max-age."
	case event.GapJournal:
		return "They were damaged or never stored. oomwhy status shows any trouble that the disk has now."
	}
	return ""
}

func remedyForSigkill(e *event.Event) string {
	switch s := e.Sigkill; {
	case s.SigtermIgnored && len(e.Victims) > 0 && e.Victims[0].NSPID == 1:
		return "It never got the SIGTERM: as pid 1 it needs a handler for that. Give it one, or run it under an init (docker run --init, tini). A longer timeout would not help."
	case s.SigtermIgnored:
		return "It ignores SIGTERM. Have it exit on that, or have it sent the signal that it stops on. A longer timeout would not help."
	case s.AfterSigtermSeconds != nil:
		return "Have it exit sooner after SIGTERM, or give it longer (TimeoutStopSec, docker stop -t, terminationGracePeriodSeconds)."
	}
	return ""
}
