package runtimes

import (
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/collector/event"
)

// regions is a heap of 100 MiB under G1.
func regions(used, pauses, full int) counters {
	return parseCounters(published(map[string]any{
		"sun.gc.collector.1.invocations": full, "sun.gc.collector.2.invocations": pauses,
		"sun.gc.generation.0.maxCapacity": 100, "sun.gc.generation.1.maxCapacity": 100, "sun.gc.generation.1.space.0.used": used,
	}))
}

func TestOnlyAHeapThatKeepsMoreAndMoreIsWarnedOf(t *testing.T) {
	for name, c := range map[string]struct {
		at     func(second int) counters
		warned bool
	}{
		"a leak under garbage":                   {func(s int) counters { return regions(20+s/4+s%10, s/10*2, 0) }, true},
		"a leak between full collections":        {func(s int) counters { return regions(20+s/4, 0, s/50) }, true},
		"garbage that nearly fills it each time": {func(s int) counters { return regions(30+s%65, 0, s/65) }, false},
		"garbage that goes after the cycle":      {func(s int) counters { return regions(30+s%65, (s+4)/65*2, 0) }, false},
		"garbage that is not collected yet":      {func(s int) counters { return regions(20+s/4, 0, 0) }, false},
		"a large cache that stays as it is":      {func(s int) counters { return regions(85+s%10, s/10*2, 0) }, false},
	} {
		var h heapWatch
		var warning *event.Warning
		for second := 0; second < 280 && warning == nil; second++ {
			h.add(time.Unix(int64(second), 0), c.at(second))
			warning = h.forecast()
		}
		if (warning != nil) != c.warned || warning != nil && (warning.SecondsLeft < 30 || warning.SecondsLeft > 100 || h.rising() < 3*time.Minute) {
			t.Errorf("%s: the warning is %+v, after a rise of %s", name, warning, h.rising())
		}
	}
}

func TestAHeapThatFillsInOneStepHasNotBeenRising(t *testing.T) {
	var h heapWatch
	for second := range 60 {
		h.add(time.Unix(int64(second), 0), regions(5+second/50*90, 0, 0))
	}
	if h.rising() != 0 {
		t.Errorf("it rose for %s", h.rising())
	}
}

// watched is a watcher of one JVM that reads nothing: a test hands it each look.
type watched struct {
	*Watcher
	jvm *jvm
}

func watch(uptime time.Duration) watched {
	w := watched{NewWatcher(Options{Uptime: uptime, Changing: func() map[string]bool { return nil }}), &jvm{pid: 7, looking: true}}
	w.jvms[7], w.searching = w.jvm, true
	return w
}

func thrown(n uint64) words {
	return words{wordReported: min(n, 1), wordHeapErrors: n, wordMaxHeap: mebibyte}
}

func (w watched) second(n int, errors uint64) []*Finding {
	now := time.Unix(int64(n), 0)
	w.take(w.jvm, look{at: now, hasWords: true, words: thrown(errors), startTicks: 100})
	return w.Tick(now)
}

func (w watched) exit(errors uint64) *Finding {
	return w.Ended(event.Victim{Process: event.Process{PID: 7}}, &bpf.Ending{Status: 1 << 8, JVMWords: thrown(errors)})
}

func TestErrorsThatGoOnMakeFewEventsAndAreAllCounted(t *testing.T) {
	w := watch(0)
	var events, counted uint64
	for n := 1; n <= 1000; n++ {
		for _, found := range w.second(n, uint64(n)) {
			events, counted = events+1, counted+found.Error.Count
		}
	}
	if counted += w.exit(1000).Error.Count; events != 5 || counted != 1000 {
		t.Errorf("%d events count %d errors", events, counted)
	}
}

func TestOneFailureIsOneEvent(t *testing.T) {
	w := watch(0)
	if early := w.second(1, 1); len(early) > 0 || w.exit(1) == nil || len(w.Tick(time.Unix(9, 0))) > 0 {
		t.Error("an error and the exit just after it are not one event")
	}
	w = watch(0)
	if w.second(1, 1); len(w.second(9, 1)) != 1 || w.exit(1) != nil {
		t.Error("an error and an exit long after it are not one event")
	}
	w = watch(time.Hour)
	if w.second(1, 5); len(w.second(9, 5)) > 0 || w.exit(5) != nil {
		t.Error("the errors from before the daemon began were news")
	}
}
