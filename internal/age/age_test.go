package age_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/oomwhy/oomwhy/internal/age"
	"github.com/oomwhy/oomwhy/internal/age/agetest"
)

const (
	day    = 24 * time.Hour
	year   = agetest.Year
	maxAge = 30 * day
)

var start = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)

func TestOnlyAShortStopIsTakenFromTheWallClock(t *testing.T) {
	for off, want := range map[time.Duration]time.Duration{
		0: time.Hour, 3 * day: 3*day + time.Hour, 3*day + time.Second: time.Hour, year: time.Hour, -time.Minute: time.Hour, -year: time.Hour,
	} {
		m := agetest.Booted(start)
		before := m.Now()
		m.Reboot()
		m.Step(off)
		m.Run(time.Hour)
		if got := m.Now().Since(before, maxAge); got != want {
			t.Errorf("an hour after a stop of %v, %v have passed, want %v", off, got, want)
		}
	}
}

func TestAFileIsAsOldAsTheMachineHasRunWhateverTheClockDoes(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		dir, m := t.TempDir(), agetest.Booted(start)
		file, want := age.File{Name: "a", Written: start.UnixNano()}, time.Duration(0)
		age.OfFiles(dir, []age.File{file}, m.Now(), maxAge)
		for range 6 {
			if rapid.Bool().Draw(r, "reboot") {
				m.Reboot()
			}
			m.Step(rapid.SampledFrom([]time.Duration{0, 40 * day, year, -year}).Draw(r, "step"))
			run := time.Duration(rapid.IntRange(0, 500).Draw(r, "hours")) * time.Hour
			m.Run(run)
			want += run
			if got := age.OfFiles(dir, []age.File{file}, m.Now(), maxAge)[file]; got != want {
				r.Fatalf("the age is %v, want %v", got, want)
			}
		}
	})
}

func TestAWriteMakesAFileNewAgain(t *testing.T) {
	// The write came ten days after one call, and a day before the next.
	for step, want := range map[time.Duration]time.Duration{0: day, year: 11 * day, -year: 0} {
		dir, m := t.TempDir(), agetest.Booted(start)
		file := age.File{Name: "a", Written: start.UnixNano()}
		age.OfFiles(dir, []age.File{file}, m.Now(), maxAge)
		m.Run(10 * day)
		file.Written = m.Now().Time.UnixNano()
		m.Run(day)
		m.Step(step)
		if got := age.OfFiles(dir, []age.File{file}, m.Now(), maxAge)[file]; got != want {
			t.Errorf("after a step of %v the age is %v, want %v", step, got, want)
		}
	}
}

func TestTheStoredRecordIsReadAndADamagedOneExpiresNothing(t *testing.T) {
	const stored = `{"boot_id":"boot","uptime_ns":5,"time":"2026-01-02T03:04:05Z","files":[{"name":"a","written_ns":7,"age_ns":100}]}`
	file := age.File{Name: "a", Written: 7}
	for text, want := range map[string]time.Duration{stored: year + 95, stored[:60]: 0, "": 0, "{}": 0} {
		dir, m := t.TempDir(), agetest.Booted(start)
		m.Run(year)
		if err := os.WriteFile(filepath.Join(dir, "ages.json"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := age.OfFiles(dir, []age.File{file}, m.Now(), maxAge)[file]; got != want {
			t.Errorf("with %q the age is %v, want %v", text, got, want)
		}
	}
}

func TestAPeriodWithNoEndEndsNow(t *testing.T) {
	now := time.Now()
	hourAgo, nextYear, open := now.Add(-time.Hour), now.Add(year), time.Time{}
	for name, c := range map[string]struct {
		at, since, until time.Time
		in               bool
	}{
		"a little skew":         {now.Add(4 * time.Minute), hourAgo, open, true},
		"more than skew":        {now.Add(10 * time.Minute), hourAgo, open, false},
		"next year":             {nextYear, hourAgo, open, false},
		"too early":             {now.Add(-2 * time.Hour), hourAgo, open, false},
		"no period":             {nextYear, open, open, true},
		"an end in the future":  {nextYear, hourAgo, nextYear, true},
		"a start in the future": {nextYear, now.Add(day), open, true},
		"no time":               {open, open, now, false},
		"no time and no period": {open, open, open, true},
	} {
		if age.InPeriod(c.at, c.since, c.until) != c.in {
			t.Errorf("%s: want %t", name, c.in)
		}
	}
}
