package history

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/age"
)

// The simulation is synthetic: six shapes of workload, each for two weeks under several seeds.
const (
	seeds = 3
	week  = 7 * day
	// The daemon samples a changing workload five times as often as this.
	tick = 5 * time.Second
	// peerSample is how often VPA and KRR see the working set.
	peerSample = time.Minute
)

// instant is a workload's memory at one tick, in MiB.
type instant struct {
	need float64
	// burst is a need that came and went since the tick before.
	burst            float64
	reused, readOnce float64
}

type shape struct {
	name  string
	limit float64
	// at is given the time since the simulation began, and since the workload's last start.
	at func(t, age time.Duration) instant
}

func shapes(random *rand.Rand) []shape {
	noise := func(share float64) float64 { return 1 + share*(2*random.Float64()-1) }
	var daily [15]float64
	for i := range daily {
		daily[i] = noise(0.06)
	}
	heap, collectAt := 250.0, 600.0
	return []shape{
		{"steady", 2048, func(_, _ time.Duration) instant { return instant{need: 300 * noise(0.02)} }},
		{"daily cycle", 2048, func(t, _ time.Duration) instant {
			return instant{need: (250 + 250*daily[t/day]*(1-math.Cos(2*math.Pi*t.Hours()/24))) * noise(0.02)}
		}},
		{"nightly batch spike", 2048, func(t, _ time.Duration) instant {
			switch clock := t % day; {
			case clock == 2*time.Hour+40*time.Minute+tick:
				// The batch builds its result in memory, for less time than lies between two samples.
				return instant{need: 200, burst: 1000 * daily[t/day]}
			case clock > 2*time.Hour && clock <= 2*time.Hour+40*time.Minute:
				return instant{need: 700 * daily[t/day] * noise(0.02)}
			}
			return instant{need: 200 * noise(0.02)}
		}},
		{"sawtooth", 2048, func(_, _ time.Duration) instant {
			heap += 4 * noise(0.5)
			if heap > collectAt {
				heap, collectAt = 250*noise(0.1), 600*noise(0.05)
			}
			return instant{need: heap}
		}},
		{"slow leak with restarts", 512, func(_, age time.Duration) instant { return instant{need: (150 + 10*age.Hours()) * noise(0.02)} }},
		{"cache-heavy", 4096, func(t, _ time.Duration) instant {
			// It keeps reading an index, and a backup reads much more once.
			return instant{need: 200 * noise(0.02), reused: min(t.Minutes()*10, 800*daily[t/day]), readOnce: min(t.Hours()*100, 2500)}
		}},
	}
}

func bytesOf(mebibytes float64) uint64 { return uint64(mebibytes * mib) }

// trace is one workload's simulation.
type trace struct {
	shape
	workload  event.Workload
	meter     Meter
	startedAt time.Duration
	watermark float64
	// dailyPeaks and killed are what the peers see of the first week.
	dailyPeaks [7]float64
	killed     bool
	second     []instant
}

func (w *trace) step(t time.Duration, now time.Time, batch *Batch) {
	m := w.at(t, t-w.startedAt)
	if t >= week {
		w.second = append(w.second, m)
	} else if t%peerSample == 0 {
		w.dailyPeaks[t/day] = max(w.dailyPeaks[t/day], m.need+m.reused)
	}
	if max(m.need, m.burst) > w.limit {
		last, _ := w.meter.Take(t, now)
		last.Flags |= Ended
		batch.Add(IDOf(&w.workload), last.Merge(Point{Start: now.Unix(), Peak: PagesOf(bytesOf(w.limit)), Flags: Killed | KilledAtLimit}))
		w.meter, w.startedAt, w.watermark, w.killed = NewMeter(true), t, 0, w.killed || t < week
		return
	}
	cache := m.reused + m.readOnce
	w.watermark = max(w.watermark, max(m.need, m.burst)+cache)
	w.meter.Observe(t, Reading{Need: bytesOf(m.need), Reclaimable: bytesOf(cache), Reused: bytesOf(m.reused), Watermark: bytesOf(w.watermark)})
}

// simulate runs two weeks through the store, and returns it as it was read after each.
func simulate(t *testing.T, seed uint64) (traces []*trace, weeks [2]map[string]*Series) {
	start, dir := time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC), In(t.TempDir())
	for _, s := range shapes(rand.New(rand.NewPCG(seed, 15))) {
		traces = append(traces, &trace{shape: s, workload: event.Workload{Cgroup: "/" + s.name}, meter: NewMeter(true)})
	}
	for from := time.Duration(0); from < 2*week; from += Step {
		end := from + Step
		batch := NewBatch(start.Add(end))
		dir.clock = func() age.Reading { return age.Reading{BootID: "boot", Uptime: end, Time: start.Add(end)} }
		for _, w := range traces {
			for at := from; at < end; at += tick {
				w.step(at, start.Add(at), batch)
			}
			if p, ok := w.meter.Take(end, start.Add(end)); ok {
				batch.Add(IDOf(&w.workload), p)
			}
			if end%(6*time.Hour) == 0 {
				batch.Describe(IDOf(&w.workload), &Description{Workload: w.workload, LimitBytes: new(bytesOf(w.limit)), BriefPeakBytes: w.meter.BriefPeak()})
			}
		}
		if _, err := dir.Append(batch); err != nil {
			t.Fatal(err)
		}
		if end%week == 0 {
			history, err := dir.Read(Query{})
			if err != nil || len(history.Series) != len(traces) {
				t.Fatalf("read %+v, %v", history, err)
			}
			weeks[end/week-1] = map[string]*Series{}
			for _, s := range history.Series {
				weeks[end/week-1][s.Workload.Cgroup] = s
			}
		}
	}
	return traces, weeks
}

func adviseOn(s *Series) Advice {
	return Advise(SizingEvidence{Replicas: [][]Point{s.Points}, Limit: *s.LimitBytes, BriefPeak: s.BriefPeakBytes})
}

// vpa is the 90th percentile of the daily peaks and 15%. After a kill, that day's peak is raised.
func (w *trace) vpa() float64 {
	peaks := w.dailyPeaks
	slices.Sort(peaks[:])
	// Of seven days, the 90th percentile is the highest.
	peak := peaks[6]
	if w.killed {
		peak = max(w.limit*1.2, w.limit+100)
	}
	return peak * 1.15
}

// krr is the highest working set and 15%, or a quarter more than a limit that killed.
func (w *trace) krr() float64 {
	limit := slices.Max(w.dailyPeaks[:]) * 1.15
	if w.killed {
		return max(limit, w.limit*1.25)
	}
	return limit
}

// outcome sums what a rule's limits would have done in the second week, over the seeds.
type outcome struct {
	limit, unused float64
	// killed counts the days on which the need passed the limit, and starved those on which it left the reused cache no room.
	killed, starved int
}

func (o *outcome) add(limit float64, second []instant) {
	o.limit += limit / seeds
	for instants := range slices.Chunk(second, int(day/tick)) {
		var killed, starved bool
		for _, m := range instants {
			killed, starved = killed || max(m.need, m.burst) > limit, starved || m.need+m.reused > limit
			o.unused += max(1-(m.need+m.reused)/limit, 0) / float64(len(second)) / seeds
		}
		if killed {
			o.killed++
		} else if starved {
			o.starved++
		}
	}
}

func (o outcome) String() string {
	return fmt.Sprintf("%.0f MiB, %.0f%%, %d", o.limit, 100*o.unused, o.killed)
}

// The table in testdata is the one in docs/report.md.
func TestLimitsFromOneWeekHoldInTheNext(t *testing.T) {
	const leak = "slow leak with restarts"
	var names []string
	results := map[string]*[3]outcome{}
	for seed := range uint64(seeds) {
		traces, weeks := simulate(t, seed)
		for _, w := range traces {
			if results[w.name] == nil {
				names, results[w.name] = append(names, w.name), new([3]outcome)
			}
			first, second := adviseOn(weeks[0][w.workload.Cgroup]), adviseOn(weeks[1][w.workload.Cgroup])
			for _, a := range []Advice{first, second} {
				rate := float64(a.Growth.BytesPerHour) / mib
				if (a.Verdict == Leaking) != (w.name == leak) || w.name == leak && (rate < 9 || rate > 11 || a.Limit != 0) || a.Provisional {
					t.Errorf("seed %d, %s: %+v", seed, w.name, a)
				}
			}
			if w.name != leak {
				results[w.name][0].add(float64(first.Limit)/mib, w.second)
				expectNeverGrowing(t, w.name, weeks[1][w.workload.Cgroup].Points)
			}
			results[w.name][1].add(w.vpa(), w.second)
			results[w.name][2].add(w.krr(), w.second)
		}
	}
	var table strings.Builder
	for _, name := range names {
		r := results[name]
		if r[0].killed+r[0].starved > 0 {
			t.Errorf("%s would have been killed on %d days and starved of cache on %d", name, r[0].killed, r[0].starved)
		}
		if name == leak {
			// Any limit only moves the kills, so the days are not counted.
			fmt.Fprintf(&table, "| %s | a leak, and no size | %.0f MiB | %.0f MiB |\n", name, r[1].limit, r[2].limit)
		} else {
			fmt.Fprintf(&table, "| %s | %v | %v | %v |\n", name, r[0], r[1], r[2])
		}
	}
	if want, err := os.ReadFile("testdata/simulation.golden"); err != nil || string(want) != table.String() {
		t.Errorf("%v; testdata/simulation.golden differs from:\n%s", err, table.String())
	}
}

// expectNeverGrowing asks at many times of day, from the second day on.
func expectNeverGrowing(t *testing.T, name string, points []Point) {
	t.Helper()
	for end := 25; end < len(points); end += 7 {
		if growth, verdict := findGrowth([][]Point{points[:end]}); verdict != Unknown {
			t.Errorf("%s is called %s at %v: %+v", name, verdict, time.Unix(points[end].Start, 0).UTC(), growth)
			return
		}
	}
}
