package journal

import (
	"fmt"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/oomwhy/oomwhy/internal/age/agetest"
)

const day = 24 * time.Hour

// addAt stores a kill, and dates it and its segment as the machine's kernel would.
func addAt(t *testing.T, j *Journal, m *agetest.Machine) {
	t.Helper()
	e := kill("a")
	e.Time = m.Now().Time
	add(t, j, e)
	synctest.Wait()
	must(t, os.Chtimes(j.store.path(), time.Time{}, e.Time))
}

func TestEventsOutliveAStepOfTheClockAndStillExpire(t *testing.T) {
	for _, step := range []time.Duration{agetest.Year, -agetest.Year} {
		for _, across := range []string{"nothing", "a restart", "a reboot"} {
			t.Run(fmt.Sprint(step, " across ", across), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					m, options := agetest.Booted(time.Now()), testOptions(t)
					options.clock = m.Now
					j, _ := openQuick(t, options)
					stepBy := func(step time.Duration) {
						if across == "nothing" {
							m.Step(step)
							return
						}
						must(t, j.Close())
						m.Step(step)
						if across == "a reboot" {
							m.Reboot()
						}
						j, _ = openQuick(t, options)
					}
					keptAfter := func(run time.Duration) string {
						m.Run(run)
						time.Sleep(ageCheckEvery)
						synctest.Wait()
						return readDir(t, options.Dir, 0).String()
					}
					addAt(t, j, m)
					equal(t, "on day 10", keptAfter(10*day), "1")
					stepBy(step)
					addAt(t, j, m)
					equal(t, "on day 20, with the clock wrong", keptAfter(10*day), "1-2")
					stepBy(-step)
					addAt(t, j, m)
					equal(t, "just before day 30", keptAfter(10*day-time.Hour), "1-3")
					equal(t, "just after it", keptAfter(2*time.Hour), "2-3")
					equal(t, "after day 40", keptAfter(10*day), "3")
					equal(t, "after day 50", keptAfter(10*day), "")
				})
			})
		}
	}
}

func TestASearchAfterAClockThatWasAheadOrBehind(t *testing.T) {
	for step, want := range map[time.Duration]string{agetest.Year: "1", time.Minute: "1-2", -5 * time.Hour: "1", -agetest.Year: "1"} {
		synctest.Test(t, func(t *testing.T) {
			m, options := agetest.Booted(time.Now()), testOptions(t)
			options.clock = m.Now
			j, _ := openQuick(t, options)
			addAt(t, j, m)
			m.Step(step)
			addAt(t, j, m)
			lastHour := Sieve{Since: time.Now().Add(-time.Hour)}
			var live stream
			must(t, j.Search(t.Context(), 0, lastHour, live.take))
			equal(t, "from memory", live.String(), want)
			// A later segment lets the search pass over the earlier ones by their dates.
			m.Step(2*agetest.Year - step)
			addAt(t, j, m)
			equal(t, "from disk", search(t, options.Dir, lastHour).String(), want)
			equal(t, "with no period", search(t, options.Dir, Sieve{}).String(), "1-3")
		})
	}
}
