// Package warnings follows the memory that cannot be reclaimed under each limit
// and on the node, feeds it to a forecast.Predictor, and makes the warning events.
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
	// The work of one second is bounded. A warning that is over the bound waits for the next.
	readsPerTick    = 32
	warningsPerTick = 4
	// A domain is followed once it holds this part of its limit, which leaves time to see a trend.
	followFrom = 4
	// A domain is read every second for busyTime after it grew by this part of its capacity, and otherwise every calmPause.
	growthStep = 200
	busyTime   = 5 * time.Second
	calmPause  = 5 * time.Second
	// A forecast stands for at least this long, so that its metric does not come and go.
	leastValidity = 15 * time.Second
)

// Options configure a Watcher.
type Options struct {
	Host    host.Host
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
	// sizes holds the sizeable workloads that have changed, to tell later which of them grew.
	sizes map[*registry.Cgroup]*growth.Series
	// swapFree is the node's, as last read. It is nil if the node has no swap.
	swapFree *uint64
	// busyUntil is the latest of the domains'.
	busyUntil time.Duration
}

// domain is a cgroup with a limit, or the root for the node.
type domain struct {
	*registry.Cgroup
	predictor growth.Predictor
	last      growth.Reading
	// usage is the cgroup's at the last reading.
	usage     uint64
	busyUntil time.Duration
	// approach is nil unless the domain is in Watcher.approaching.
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

// NewWarner returns a Watcher.
func NewWarner(options Options) *Warner {
	return &Warner{
		Options: options, domains: map[*registry.Cgroup]*domain{},
		approaching: map[*domain]struct{}{}, sizes: map[*registry.Cgroup]*growth.Series{},
	}
}

// Forget drops a cgroup that is being removed.
func (w *Warner) Forget(c *registry.Cgroup) {
	w.Killed(c)
	delete(w.approaching, w.domains[c])
	delete(w.domains, c)
	delete(w.sizes, c)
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
	var stale, due []*domain
	if node := w.follow(root); node.needsReading(now) {
		stale = append(stale, node)
	}
	for c := range w.Cgroups.Changing() {
		w.noteSize(c, now)
		if c == root || c.Limit == nil || len(stale) > readsPerTick || w.domains[c] == nil && c.Usage+c.Swap < *c.Limit/followFrom {
			continue
		}
		if d := w.follow(c); d.needsReading(now) {
			stale = append(stale, d)
		}
	}
	for _, d := range stale {
		if w.observe(d, now) {
			due = append(due, d)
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

// Idle says that no domain is to be read every second, and none is on its way to a limit.
func (w *Warner) Idle() bool { return len(w.approaching) == 0 && w.Cgroups.Now() >= w.busyUntil }

func (w *Warner) follow(c *registry.Cgroup) *domain {
	if w.domains[c] == nil {
		w.domains[c] = &domain{Cgroup: c}
	}
	return w.domains[c]
}

func (d *domain) needsReading(now time.Duration) bool {
	return now < d.busyUntil || now-d.last.At >= calmPause || d.Usage >= d.usage+d.last.Capacity/growthStep && d.Usage > d.usage
}

// observe reads a domain, and says whether a warning is due.
func (w *Warner) observe(d *domain, now time.Duration) bool {
	reading, ok := w.read(d.Cgroup)
	if !ok {
		return false
	}
	reading.At = now
	if reading.Need >= d.last.Need+reading.Capacity/growthStep {
		d.busyUntil, w.busyUntil = now+busyTime, now+busyTime
	}
	d.last, d.usage = reading, d.Usage
	f, growing := d.predictor.Observe(reading)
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
		if c.Limit == nil {
			continue
		}
		room := *c.Limit - min(*c.Limit, c.Need())
		if inner := w.domains[c]; inner != nil {
			room = inner.last.Room()
		}
		// The two were not read at one instant, and a tie must not leave both silent.
		if room < d.last.Room()/4*3 {
			return true
		}
	}
	return false
}

// warn emits nothing if the subject has been warned of another limit.
func (w *Warner) warn(d *domain) {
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
