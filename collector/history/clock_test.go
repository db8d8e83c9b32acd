package history

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/internal/age/agetest"
)

// runFor stores a point with that peak every six hours.
func runFor(t *testing.T, d Dir, m *agetest.Machine, length time.Duration, peak Pages) {
	t.Helper()
	d.clock = m.Now
	for range length / (6 * time.Hour) {
		m.Run(6 * time.Hour)
		store(t, d, step(m.Now().Time, 1, peak, true))
	}
}

func (h *Stored) peaks() string {
	var peaks []Pages
	for _, p := range h.Series[0].Points {
		peaks = append(peaks, p.Peak)
	}
	slices.Sort(peaks)
	return fmt.Sprint(slices.Compact(peaks))
}

func TestTheHistoryOutlivesAStepOfTheClockAndStillExpires(t *testing.T) {
	// A Dir holds nothing in memory, so each batch is like a restart.
	for _, by := range []time.Duration{agetest.Year, -agetest.Year} {
		for _, reboots := range []bool{false, true} {
			d, m := In(t.TempDir()), agetest.Booted(monday.Add(-time.Hour))
			stepBy := func(by time.Duration) {
				m.Step(by)
				if reboots {
					m.Reboot()
				}
			}
			expect := func(when string, q Query, want string) {
				t.Helper()
				if got := read(t, d, q).peaks(); got != want {
					t.Errorf("%s, after a step of %v (reboots: %t), the peaks are %s, want %s", when, by, reboots, got, want)
				}
			}
			runFor(t, d, m, day, 100)
			stepBy(by)
			runFor(t, d, m, 3*day, 200)
			stepBy(-by)
			runFor(t, d, m, day, 300)
			expect("on day 5", Query{}, "[100 200 300]")
			now := m.Now().Time
			expect("in a report", Behind(now.Add(-day), time.Time{}, now), "[100 300]")
			runFor(t, d, m, 10*day, 300)
			expect("on day 15", Query{}, "[100 200 300]")
			runFor(t, d, m, day, 300)
			expect("on day 16", Query{}, "[200 300]")
			runFor(t, d, m, 3*day, 300)
			expect("on day 19", Query{}, "[300]")
		}
	}
}

func TestTheBoundRemovesTheOldestDayWhateverItsDate(t *testing.T) {
	d, m := In(t.TempDir()), agetest.Booted(monday.Add(agetest.Year-time.Hour))
	runFor(t, d, m, day, 100)
	m.Step(-agetest.Year)
	runFor(t, d, m, 2*day, 200)
	d.MaxBytes = sizeOf(t, d) * 2 / 3
	runFor(t, d, m, day, 300)
	if got := read(t, d, Query{}).peaks(); got != "[200 300]" || sizeOf(t, d) > d.MaxBytes {
		t.Errorf("the peaks are %s, in %d bytes of %d", got, sizeOf(t, d), d.MaxBytes)
	}
}

func TestADescriptionFromTheFutureGivesWay(t *testing.T) {
	d, now := In(t.TempDir()), monday.Add(time.Hour)
	ahead, old := NewBatch(now.Add(5*time.Hour)), unit(0)
	old.LimitBytes = new(uint64(1))
	ahead.Describe(IDOf(&old.Workload), old)
	store(t, d, ahead, step(now, 1, 30, true))
	if got := *read(t, d, Query{Until: now}).Series[0].LimitBytes; got != *unit(0).LimitBytes {
		t.Errorf("the limit is %d", got)
	}
}
