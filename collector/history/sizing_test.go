package history

import (
	"math"
	"slices"
	"testing"
	"time"
)

const (
	hour  = time.Hour
	epoch = 1_800_000_000
)

func pages(mebibytes float64) Pages { return PagesOf(bytesOf(mebibytes)) }

// life is a replica that starts some time after the epoch. Its need, in MiB, is given by its age in hours.
func life(from, length time.Duration, need func(hours float64) float64) (points []Point) {
	for age := time.Duration(0); age < length; age += Step {
		a, b := need(age.Hours()), need((age + Step).Hours())
		points = append(points, Point{
			Start: epoch + int64((from + age).Seconds()), Seconds: 300, Watched: 300, Low: pages(min(a, b)), Mean: pages((a + b) / 2), Peak: pages(max(a, b)),
		})
	}
	points[0].Flags = Started
	return points
}

func flat(mebibytes float64) func(float64) float64 { return func(float64) float64 { return mebibytes } }

func rising(perHour float64) func(float64) float64 {
	return func(hours float64) float64 { return 100 + perHour*hours }
}

func killed(points []Point, limit float64) []Point {
	return append(points, Point{Start: points[len(points)-1].End(), Peak: pages(limit), Flags: Killed | KilledAtLimit})
}

func ended(points []Point) []Point {
	points[len(points)-1].Flags |= Ended
	return points
}

func with(points []Point, change func(*Point)) []Point {
	for i := range points {
		change(&points[i])
	}
	return points
}

func TestSizes(t *testing.T) {
	type want struct {
		verdict               Verdict
		request, limit, above uint64
		provisional           bool
	}
	cached := func(p *Point) { p.Cache = pages(400) }
	refaulted := func(p *Point) { p.Flags |= Refaulted }
	for name, c := range map[string]struct {
		points         []Point
		request, limit uint64
		want           want
	}{
		"not lowered within a day":    {life(0, day-Step, flat(400)), 1000, 2000, want{Fits, 1000, 2000, 0, true}},
		"not limited within a day":    {life(0, hour, flat(40)), 0, 0, want{Unset, 44, 0, 0, true}},
		"raised within a day":         {life(0, hour, flat(40)), 0, 42, want{TooSmall, 44, 60, 0, true}},
		"request raised within a day": {life(0, hour, flat(40)), 20, 400, want{RequestTooSmall, 44, 400, 0, true}},
		"wasteful after a day":        {life(0, day, flat(400)), 1000, 2000, want{Wasteful, 448, 480, 0, false}},
		"a little to spare":           {life(0, day, flat(400)), 450, 600, want{Fits, 448, 480, 0, false}},
		"too little to be worth it":   {life(0, day, flat(4)), 0, 48, want{Fits, 5, 20, 0, false}},
		"near its limit":              {life(0, day, flat(400)), 0, 420, want{TooSmall, 448, 480, 0, false}},
		"a tenth below its limit":     {life(0, day, flat(400)), 0, 450, want{Fits, 448, 480, 0, false}},
		"above its request":           {life(0, day, flat(400)), 200, 512, want{RequestTooSmall, 448, 480, 0, false}},
		"guaranteed":                  {life(0, day, flat(400)), 2000, 2000, want{Wasteful, 480, 480, 0, false}},
		"nothing set":                 {life(0, day, flat(400)), 0, 0, want{Unset, 448, 480, 0, false}},
		"cache in use":                {with(life(0, day, flat(100)), cached), 0, 600, want{Fits, 576, 576, 0, false}},
		"cache read back in":          {with(life(0, day, flat(100)), refaulted), 0, 600, want{Fits, 112, 600, 0, false}},
		"killed by a spike":           {killed(life(0, day, flat(20)), 128), 0, 128, want{TooSmall, 128, 192, 128, false}},
		"just given more":             {append(killed(life(0, day, flat(20)), 128), life(day, hour, flat(20))...), 0, 1024, want{Fits, 128, 1024, 128, false}},
		"a day after it got more":     {append(killed(life(0, day, flat(20)), 128), life(day, 2*day, flat(140))...), 0, 1024, want{Wasteful, 160, 168, 0, false}},
		"never seen":                  {nil, 0, 128, want{provisional: true}},
	} {
		a := Advise(SizingEvidence{Replicas: [][]Point{c.points}, Request: c.request * mib, Limit: c.limit * mib})
		if got := (want{a.Verdict, a.Request / mib, a.Limit / mib, a.Above / mib, a.Provisional}); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestALimitLeavesRoomForAFixedHeap(t *testing.T) {
	for name, c := range map[string]struct {
		heap, limit, want uint64
		verdict           Verdict
	}{
		"no such heap":          {0, 2048, 480, Wasteful},
		"a heap that is unused": {1536, 2048, 1984, Fits},
		"far below its limit":   {512, 4096, 928, Wasteful},
		"above its limit":       {4096, 2048, 2048, Fits},
		"no limit":              {1024, 0, 1472, Unset},
	} {
		a := Advise(SizingEvidence{Replicas: [][]Point{life(0, day, flat(400))}, Limit: c.limit * mib, FixedHeap: c.heap * mib})
		if a.Limit != c.want*mib || a.Verdict != c.verdict || a.HeapMayGrow != (c.heap > 0) {
			t.Errorf("%s: got %d MiB in %+v", name, a.Limit/mib, a)
		}
	}
}

func TestReplicasAreWatchedOnceAndSizedByTheLargest(t *testing.T) {
	a := Advise(SizingEvidence{Replicas: [][]Point{life(0, 10*hour, flat(100)), life(5*hour, 10*hour, flat(200)), life(20*hour, hour, flat(100))}})
	if a.Watched != 16*hour || !a.Provisional || a.Peak != 200*mib {
		t.Errorf("got %+v", a)
	}
}

func TestGrowth(t *testing.T) {
	cycle := func(hours float64) float64 { return 400 - 200*math.Cos(2*math.Pi*hours/24) }
	repeat := func(n int, every time.Duration, one func(from time.Duration) []Point) (points []Point) {
		for i := range n {
			points = append(points, one(time.Duration(i)*every)...)
		}
		return points
	}
	crashing := repeat(4, hour, func(from time.Duration) []Point { return killed(life(from, hour, rising(100)), 200) })
	for name, c := range map[string]struct {
		points  []Point
		verdict Verdict
		rate    float64
	}{
		"a leak of two days":         {life(0, 2*day, rising(10)), Leaking, 10},
		"a leak under a daily cycle": {life(0, week, func(h float64) float64 { return cycle(h) + 2*h }), Leaking, 2},
		"a leak since yesterday":     {life(0, week, func(h float64) float64 { return 100 + 10*max(h-6*24, 0) }), Leaking, 10},
		"a leak killed every hour":   {slices.Concat(crashing, life(4*hour, 5*time.Minute, rising(100))), Leaking, 100},
		"a leak with nightly restarts": {
			repeat(4, 20*hour, func(from time.Duration) []Point { return life(from, 20*hour, rising(10)) }), Leaking, 10,
		},
		"a leak after its first kill": {slices.Concat(killed(life(0, 5*hour, rising(20)), 200), life(5*hour, 5*time.Minute, rising(20))), Growing, 20},
		"a leak of one night":         {life(0, 8*hour, rising(10)), Growing, 10},
		"a leak since this morning":   {life(0, week, func(h float64) float64 { return 100 + 10*max(h-160, 0) }), Growing, 10},

		"a leak that was mended":       {slices.Concat(crashing, life(4*hour, 2*hour, flat(100))), Unknown, 0},
		"a leak that has stopped":      {life(0, week, func(h float64) float64 { return 100 + 10*min(h, 72) }), Unknown, 0},
		"a job that grew and finished": {ended(life(0, 2*hour, rising(100))), Unknown, 0},
		"a warm-up":                    {life(0, 2*day, func(h float64) float64 { return 500 - 400*math.Exp(-h/8) }), Unknown, 0},
		"a warm-up of the usual size":  {slices.Concat(life(0, day, flat(300)), life(day, 2*hour, rising(50))), Unknown, 0},
		"one step up":                  {life(0, week, func(h float64) float64 { return 100 + 200*math.Floor(h/100) }), Unknown, 0},
		"the third morning":            {life(0, 2*day+9*hour, cycle), Unknown, 0},
		"a sawtooth of eight hours":    {life(0, 2*day+7*hour, func(h float64) float64 { return 100 + 50*math.Mod(h, 8) }), Unknown, 0},
		"a few MiB in a week":          {life(0, week, rising(0.03)), Unknown, 0},
		"a nightly job that grows and is killed": {
			repeat(4, day, func(from time.Duration) []Point { return killed(life(from, hour, rising(100)), 200) }), Unknown, 0,
		},
	} {
		a := Advise(SizingEvidence{Replicas: [][]Point{c.points}})
		verdict := a.Verdict
		if verdict != Leaking && verdict != Growing {
			verdict = Unknown
		}
		rate := float64(a.Growth.BytesPerHour) / mib
		if verdict != c.verdict || math.Abs(rate-c.rate) > c.rate/5 || (verdict == Unknown) != (a.Limit+a.Request > 0) {
			t.Errorf("%s: got %s at %.1f MiB/h with a limit of %d, want %q at %v", name, a.Verdict, rate, a.Limit, c.verdict, c.rate)
		}
	}
}

func TestALeakIsFullWhenItsRateSays(t *testing.T) {
	growth := Advise(SizingEvidence{Replicas: [][]Point{life(0, 2*day, rising(10)), life(day, day, rising(10))}}).Growth
	if left := growth.FullAt(1000 * mib).Sub(time.Unix(epoch, 0).Add(2 * day)); left.Round(hour) != 42*hour {
		t.Errorf("the older replica has %v left, want 42h", left)
	}
}

func TestStartOfRise(t *testing.T) {
	for name, c := range map[string]struct {
		points []Point
		want   time.Duration
	}{
		"after a restart":    {slices.Concat(life(0, day, flat(50)), life(day, 6*hour, rising(50))), day},
		"after a flat week":  {life(0, week, func(h float64) float64 { return 100 + 50*max(h-160, 0) }), 160 * hour},
		"after a higher one": {life(0, 15*hour, func(h float64) float64 { return 100 + 50*math.Mod(h, 8) }), 8 * hour},
	} {
		if got := StartOfRise(c.points).Sub(time.Unix(epoch, 0)); (got - c.want).Abs() > 15*time.Minute {
			t.Errorf("%s: the rise began at %v, want %v", name, got, c.want)
		}
	}
	if got := StartOfRise(life(0, day, flat(100))); !got.IsZero() {
		t.Errorf("a flat need rose from %v", got)
	}
}
