// Package warnings gives the need under each limit, and on the node, to a growth.Predictor, and makes the warning events.
package warnings

import (
	"cmp"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/collector/cmdline"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/growth"
	"github.com/oomwhy/oomwhy/collector/internal/host"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
)

const (
	// A warning takes a few files to make. One that is over this bound waits for the next second.
	warningsPerTick = 32
	// A forecast stands for at least this long, so that its metric does not come and go.
	leastValidity = 15 * time.Second
)

// Options configure a Warner.
type Options struct {
	Cgroups *registry.Registry
	// Before is how far ahead to warn. With 0 nothing is watched.
	Before   time.Duration
	Source   event.Source
	Cmdlines cmdline.Mode
	// Processes is nil where /proc cannot be read.
	Processes host.Processes
	// AddEvidence completes an event, and Emit takes it.
	AddEvidence func(*event.Event, *registry.Cgroup)
	Emit        func(*event.Event)
}

// Warner is used by the collector's loop only.
type Warner struct {
	Options
	domains map[*registry.Cgroup]*domain
	// approaching holds the domains that have a forecast, or a warning whose approach is not over.
	approaching map[*domain]struct{}
}

// domain is a cgroup with a limit, or the root for the node.
type domain struct {
	*registry.Cgroup
	predictor growth.Predictor
	last      growth.Reading
	// approach is nil unless the domain is in Warner.approaching.
	*approach
}

// approach is a domain's way to its limit.
type approach struct {
	forecast growth.Forecast
	// subject is the workload that grows, or the domain's own if none stands out.
	subject   *registry.Cgroup
	standsOut bool
	// warnedOf is the subject at the time of the warning.
	warnedOf *registry.Cgroup
	scans    scans
	// overtaken says that a kill has come since the forecast was made.
	overtaken bool
}

// NewWarner returns a Warner.
func NewWarner(options Options) *Warner {
	return &Warner{Options: options, domains: map[*registry.Cgroup]*domain{}, approaching: map[*domain]struct{}{}}
}

// Forget drops a cgroup that is being removed.
func (w *Warner) Forget(c *registry.Cgroup) {
	w.Killed(c)
	delete(w.approaching, w.domains[c])
	delete(w.domains, c)
}

// Killed notes that processes of a cgroup have ended, which can end the approaches above it.
func (w *Warner) Killed(victim *registry.Cgroup) {
	for c := victim; c != nil; c = c.Parent {
		// Small workloads come and go all the time, and end nothing.
		if d := w.domains[c]; d != nil && (c.Owner == victim.Owner || d.approach != nil && d.subject == victim.Owner) {
			d.predictor.Ending(w.Cgroups.Now())
			if d.approach != nil {
				d.overtaken = true
			}
		}
	}
}

// TimesLeft returns, for each workload that is near a limit and growing, how long it has.
func (w *Warner) TimesLeft() map[*registry.Cgroup]time.Duration {
	times, now := map[*registry.Cgroup]time.Duration{}, w.Cgroups.Now()
	for d := range w.approaching {
		if d.overtaken || !d.current(now) || !d.last.Near() {
			continue
		}
		left := time.Duration(float64(d.last.Room()) / d.forecast.BytesPerSecond * float64(time.Second))
		if other, found := times[d.subject]; !found || left < other {
			times[d.subject] = left
		}
	}
	return times
}

func (a *approach) current(now time.Duration) bool {
	return now-a.forecast.At < max(leastValidity, a.forecast.Span/4)
}

// Tick does the work of one second. It comes after the registry's.
func (w *Warner) Tick() {
	root := w.Cgroups.Find("/", 0)
	if w.Before == 0 || root == nil {
		return
	}
	now := w.Cgroups.Now()
	var due []*domain
	observe := func(c *registry.Cgroup) {
		if w.Cgroups.JustSampled(c) && w.observe(w.follow(c)) {
			due = append(due, w.domains[c])
		}
	}
	observe(root)
	for c := range w.Cgroups.Changing() {
		if c != root && c.IsDomain() {
			observe(c)
		}
	}
	// Where one workload heads for two limits, the warning names the one that comes first.
	slices.SortFunc(due, func(a, b *domain) int { return cmp.Compare(a.forecast.Room(), b.forecast.Room()) })
	for _, d := range due[:min(len(due), warningsPerTick)] {
		w.warn(d)
	}
	for d := range w.approaching {
		if !d.current(now) && !d.predictor.Warned() {
			d.approach = nil
			delete(w.approaching, d)
		}
	}
}

// Idle says that no domain is on its way to a limit.
func (w *Warner) Idle() bool { return len(w.approaching) == 0 }

func (w *Warner) follow(c *registry.Cgroup) *domain {
	if w.domains[c] == nil {
		w.domains[c] = &domain{Cgroup: c}
	}
	return w.domains[c]
}

// observe takes a domain's latest sample, and says whether a warning is due.
func (w *Warner) observe(d *domain) bool {
	d.last = w.Cgroups.Fill(d.Cgroup)
	if d.last.Capacity == 0 {
		return false
	}
	f, growing := d.predictor.Observe(d.Series, d.last)
	if !growing || f.Fill() < scanFrom {
		return false
	}
	subject, standsOut := w.grower(d.Cgroup, f)
	if standsOut && w.stoppedBelow(d, subject) {
		return false
	}
	if d.approach == nil {
		d.approach, w.approaching[d] = &approach{}, struct{}{}
	}
	d.forecast, d.subject, d.standsOut, d.overtaken = f, subject, standsOut, false
	if d.predictor.Warned() {
		return false
	}
	ready := d.scans.advance(w.Processes, d.scanned().Path, f)
	return ready && d.predictor.Due(f, w.Before)
}

// stoppedBelow says whether the workload will meet a limit inside the domain first.
func (w *Warner) stoppedBelow(d *domain, subject *registry.Cgroup) bool {
	for c := subject; c != nil && c != d.Cgroup && c.Owner != d.Owner; c = c.Parent {
		// The two were not read at one instant, and a tie must not leave both silent.
		if inner := w.Cgroups.Fill(c); inner.Capacity > 0 && inner.Room() < d.last.Room()/4*3 {
			return true
		}
	}
	return false
}

// warn emits nothing if the subject has been warned of another limit.
func (w *Warner) warn(d *domain) {
	// With many cgroups changing, the cache in the need is some seconds old.
	w.Cgroups.ReadStat(d.Cgroup)
	if !w.Cgroups.Fill(d.Cgroup).Near() {
		return
	}
	told := false
	for other := range w.approaching {
		told = told || other.predictor.Warned() && other.warnedOf == d.subject && other.current(d.forecast.At)
	}
	d.predictor.Warn(d.forecast)
	d.warnedOf = d.subject
	if !told {
		w.Emit(w.eventOf(d))
	}
	d.scans = scans{}
}
