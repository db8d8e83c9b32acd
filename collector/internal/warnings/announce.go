package warnings

import (
	"fmt"
	"math"
	"time"

	"github.com/oomwhy/oomwhy/collector/diagnose"
	"github.com/oomwhy/oomwhy/collector/event"
)

func (w *Warner) eventOf(d *domain) *event.Event {
	f, details := d.forecast, w.Cgroups.Describe(d.subject)
	e := &event.Event{
		Time: time.Now(), Kind: event.KindWarning, Source: w.Source, Workload: &details.Workload, Memory: w.Cgroups.Memory(d.subject, details),
		Warning: &event.Warning{
			SecondsLeft: math.Round(f.Left.Seconds()), NeedBytes: f.Need, CapacityBytes: f.Capacity,
			GrowthBytesPerSecond: math.Round(f.BytesPerSecond), GrowthSeconds: f.Span.Seconds(),
		},
	}
	if stat, err := d.subject.Files.FullStat(); err == nil && d.subject.Parent != nil {
		e.Memory.Split = stat.Split
	}
	e.History = w.Cgroups.History(d.subject, e.Time, e.Memory)
	if w.Processes != nil {
		// Scans run in order, so this one is done once AddEvidence has had its own.
		w.Processes.Want(d.scans.path)
	}
	limited := d.Cgroup
	if w.Cgroups.IsHost(limited) {
		limited = nil
	}
	w.AddEvidence(e, limited)
	if w.Processes != nil {
		e.Warning.Process = d.scans.growing(w.Processes.Last(d.scans.path), f.BytesPerSecond)
	}
	if p := e.Warning.Process; p != nil {
		p.Cmdline = w.Cmdlines.Text(p.Cmdline)
	}
	outlook := d.outlook(e.Workload)
	if d.Limit != nil && diagnose.LevelsOff(e) {
		outlook = fmt.Sprintf("%s is near its memory limit of %s, but its own cap should stop it first.", e.Workload.DisplayName(), event.FormatBytes(*d.Limit))
	}
	e.Warning.Message = outlook + " " + d.growth(e.Workload, e.Warning.Process)
	return e
}

// outlook says what will be full, and when.
func (d *domain) outlook(subject *event.Workload) string {
	f, name := d.forecast, subject.DisplayName()
	var lead string
	switch {
	case d.Parent == nil:
		lead = "The node will run out of memory"
	case d.Owner == d.subject:
		lead = fmt.Sprintf("%s will reach its memory limit of %s", name, event.FormatBytes(*d.Limit))
	case subject.PodUID != "" && d.Owner.Identity.PodUID == subject.PodUID:
		lead = fmt.Sprintf("%s will reach its pod's memory limit of %s", name, event.FormatBytes(*d.Limit))
	default:
		lead = fmt.Sprintf("%s will reach the memory limit of %s on %s", name, event.FormatBytes(*d.Limit), d.Path)
	}
	if d.Parent != nil && f.Capacity > *d.Limit {
		lead += fmt.Sprintf(" and fill its %s of swap", event.FormatBytes(f.Capacity-*d.Limit))
	}
	return fmt.Sprintf("%s in about %s.", lead, roughly(f.Left))
}

// growth says how fast it fills, and who does that if it is known.
func (d *domain) growth(subject *event.Workload, process *event.ProcessUsage) string {
	text := fmt.Sprintf("It is %.0f%% full and gains %s", d.forecast.Fill()*100, pace(d.forecast.BytesPerSecond))
	switch {
	case process != nil && d.Parent == nil && d.standsOut:
		return fmt.Sprintf("%s; %s (pid %d) in %s is growing.", text, process.Comm, process.PID, subject.DisplayName())
	case process != nil:
		return fmt.Sprintf("%s; %s (pid %d) is growing.", text, process.Comm, process.PID)
	case d.Parent == nil && d.standsOut:
		return fmt.Sprintf("%s; %s is growing.", text, subject.DisplayName())
	}
	return text + "."
}

func roughly(d time.Duration) string {
	switch {
	case d < 90*time.Second:
		return fmt.Sprintf("%.0f s", max(d.Seconds(), 1))
	case d < 90*time.Minute:
		return fmt.Sprintf("%.0f min", d.Minutes())
	}
	return fmt.Sprintf("%.1f h", d.Hours())
}

// pace uses the shortest time in which the growth is a mebibyte.
func pace(bytesPerSecond float64) string {
	switch {
	case bytesPerSecond >= 1<<20:
		return event.FormatBytes(uint64(bytesPerSecond)) + " a second"
	case bytesPerSecond*60 >= 1<<20:
		return event.FormatBytes(uint64(bytesPerSecond*60)) + " a minute"
	}
	return event.FormatBytes(uint64(bytesPerSecond*3600)) + " an hour"
}
