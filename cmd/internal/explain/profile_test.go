package explain

import (
	"strings"
	"testing"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/render"
	"github.com/oomwhy/oomwhy/testenv/screentest"
)

func withProfile(kill, profile *event.Event, width int) string {
	return strings.Join(LinesAfter(Past{Profile: profile}, kill, render.Style{Width: width}), "\n") + "\n"
}

// cutProfile is of a neighbour's pool of workers, which were built without frame pointers.
func cutProfile() *event.Event {
	e := screentest.Profile()
	e.Workload, e.Profile.CacheBytes = screentest.Pod("batch-0", "indexer"), 300<<20
	e.Profile.Notes = []string{"Stacks of worker are cut short: build it with -fno-omit-frame-pointer."}
	e.Profile.Stacks = []event.Stack{
		{Bytes: 20 << 20, PID: 7, Comm: "worker", Frames: []string{"index_page"}, CutShort: true},
		{Bytes: 20 << 20, PID: 8, Comm: "worker", Frames: []string{"index_page"}, CutShort: true},
		{Bytes: 4 << 20, PID: 6, Comm: "boss", Frames: strings.Fields(strings.Repeat("parser::Tree::descend ", 12))},
		{Bytes: 256 << 10, PID: 6, Comm: "boss", Frames: []string{"too_small"}},
	}
	return e
}

func TestGoldenProfiles(t *testing.T) {
	idle := screentest.Profile()
	idle.Seq, idle.Profile = 0, &event.Profile{Seconds: 10, Message: "app took no new memory in 10 s."}
	screentest.Golden(t, "profiles", strings.Join([]string{
		withProfile(screentest.Leak(), screentest.Profile(), 0), report(screentest.Profile(), 0),
		withProfile(screentest.Leak(), cutProfile(), 0), report(cutProfile(), 0), report(idle, 0),
		withProfile(screentest.Leak(), scriptProfile(), 0), report(scriptProfile(), 0),
	}, "-----\n"))
}

func TestAFullScreenKeepsItsStacksAndTheirNote(t *testing.T) {
	for _, kill := range []*event.Event{workers(), fullSwap(), screentest.Neighbour()} {
		got := withProfile(kill, cutProfile(), 0)
		for _, want := range []string{"not who keeps", " 83%  worker: index_page [cut short]", "-fno-omit-frame-pointer", "Killed", "Fix"} {
			if !strings.Contains(got, want) || strings.Count(got, "\n") > screenLines {
				t.Errorf("want %q on one screen:\n%s", want, got)
			}
		}
	}
}

// scriptProfile is of a JVM, whose collector moved most of what was kept.
func scriptProfile() *event.Event {
	e := screentest.Profile()
	p := e.Profile
	p.Measure, p.Samples, p.GivenBackBytes = event.MeasureKept, 200, 30<<20
	p.Doubt = "These may be innocent, since a leak and garbage look the same here. To tell, dump the heap: jcmd PID GC.heap_dump /tmp/heap.hprof"
	p.Stacks[0].Frames = []string{event.CollectorFrame}
	p.Stacks[1].Frames, p.Stacks[1].OwnFrame = []string{"Arrays.copyOf (Arrays.java:3481)", "Carts.add (Carts.java:8)", "Shop.main (Shop.java:20)"}, 1
	p.Stacks[2].Frames = []string{"Carts.add (Carts.java:8)", "Shop.main (Shop.java:21)"}
	return e
}

func TestANameIsNeverShownWithoutItsDoubt(t *testing.T) {
	for _, kill := range []*event.Event{screentest.Leak(), workers(), fullSwap(), screentest.Neighbour()} {
		got := withProfile(kill, scriptProfile(), 0)
		expect(t, got, []string{"not who keeps it", "[garbage collector]", "35%", "Carts.add (Carts.java:8) < Shop.main", "jcmd PID", "Killed", "Fix"}, []string{"copyOf"})
		if strings.Count(got, "\n") > screenLines {
			t.Errorf("more than a screen:\n%s", got)
		}
	}
	sure := scriptProfile()
	sure.Profile.Doubt = ""
	expect(t, withProfile(screentest.Leak(), sure, 0), []string{"Who took 48 MiB in 12 s that was not given back"}, []string{"keeps"})
	sure.Profile.Measure = event.MeasureTouched
	expect(t, withProfile(screentest.Leak(), sure, 0), []string{"not who keeps it"}, []string{"given back"})
}

func TestAProfileThatSaysLittleTakesOneLine(t *testing.T) {
	nameless := func(stacks ...int) func(*event.Profile) {
		return func(p *event.Profile) {
			for _, i := range stacks {
				p.Stacks[i].Frames = []string{"libc.so.6+0xa1e34"}
			}
		}
	}
	for want, change := range map[string]func(*event.Profile){
		"Its profile has no names: see oomwhy explain 2.": nameless(0, 1),
		"Its profile has too few samples":                 func(p *event.Profile) { p.Samples = leastSamples - 1 },
		"23%  api: main.keepSession":                      nameless(0),
		"75%  api: main.cacheImage":                       func(p *event.Profile) { p.Samples = leastSamples },
	} {
		e := screentest.Profile()
		e.Profile.Notes = []string{"Install the unwinder."}
		change(e.Profile)
		got := withProfile(screentest.Bare(), e, 80)
		added := strings.Count(got, "\n") - strings.Count(withProfile(screentest.Bare(), nil, 80), "\n")
		if !strings.Contains(got, want) || (added == 1) != strings.HasPrefix(want, "Its") || !strings.Contains(report(e, 80), "Install the unwinder.") {
			t.Errorf("want %q, got %d more lines in:\n%s", want, added, got)
		}
	}
}

func TestAProfileMakesWayForACauseThatIsNotInTheCode(t *testing.T) {
	for cause, stacks := range map[event.Cause]bool{event.CauseCopyOnWrite: false, event.CauseCacheSetting: false, event.CauseHeapSetting: true} {
		kill := screentest.Bare()
		kill.Diagnosis = &event.Diagnosis{Cause: cause}
		if got := withProfile(kill, screentest.Profile(), 80); strings.Contains(got, "main.cacheImage") != stacks || strings.Contains(got, "needs no profile") == stacks {
			t.Errorf("%s gives:\n%s", cause, got)
		}
	}
}

func TestOnlyTheProfilesOwnReportHasBuildIDs(t *testing.T) {
	e := screentest.Profile()
	e.Profile.Stacks[0].Frames = []string{"api+0x10 (build id 5a1f)", "api+0x20 (build id 5a1f)"}
	if got := withProfile(screentest.Leak(), e, 0) + report(e, 0); !strings.Contains(got, "%  api+0x10 < api+0x20\n") || !strings.Contains(got, " api+0x10 (build id 5a1f)\n") {
		t.Error(got)
	}
}

func TestHostileProfilesStayText(t *testing.T) {
	for _, name := range []string{screentest.Hostile, strings.Repeat("漢x", 1024), ""} {
		for _, width := range []int{20, 40, 61, 80} {
			e := screentest.HostileProfile(name)
			screentest.Safe(t, withProfile(screentest.Leak(), e, width)+report(e, width), width)
			e.Profile.Doubt, e.Profile.Stacks[1].Frames[1], e.Profile.Stacks[1].OwnFrame = name, name+" ("+name+":1)", 1
			screentest.Safe(t, withProfile(screentest.Leak(), e, width)+report(e, width), width)
			// Saved events can hold any figures.
			e.Profile.Stacks[0].OwnFrame, e.Profile.Stacks[2].OwnFrame = 7, -1
			e.Profile.TotalBytes, e.Profile.Stacks[0].Frames = 0, nil
			got := withProfile(screentest.Bare(), e, width) + report(e, width)
			screentest.Safe(t, got, width)
			if strings.Contains(got, "NaN") || strings.Contains(got, "Inf") {
				t.Error(got)
			}
		}
	}
}

func TestOwnCalls(t *testing.T) {
	for frames, want := range map[string]string{
		"runtime.memmove|runtime.growslice|main.add|runtime.main|runtime.goexit":                    "main.add",
		"runtime.gcDrain|runtime.gcBgMarkWorker|runtime.goexit":                                     "runtime.gcDrain|runtime.gcBgMarkWorker|runtime.goexit",
		"example.com/runtime.Grow|runtime.call32|main.main":                                         "example.com/runtime.Grow|runtime.call32|main.main",
		"libc.so.6+0x9a3f1 (build id 5a)|malloc|operator new|load|main|libc.so.6+0x2724a":           "load|main",
		"[shared memory]|memcpy|py::fill:/a.py":                                                     "[shared memory]|fill@/a.py",
		"[kernel memory]|libc.so.6+0x10|open_all|main":                                              "[kernel memory]|open_all|main",
		"syscall.Syscall|golang.org/x/sys/unix.Madvise|main.grow|runtime.main":                      "main.grow",
		"_int_malloc|malloc|__strdup|remember|main":                                                 "remember|main",
		"grow|Cache.add (my (old) app.py:8)|<module> (app.py:?)":                                    "Cache.add@my (old) app.py:8|<module>@app.py:?",
		"call (int)|api+0x10 (build id 51)|main":                                                    "call (int)|api+0x10 (build id 51)|main",
		"malloc_pool_grow|main":                                                                     "malloc_pool_grow|main",
		"libz.so.1+0x2f1c|main":                                                                     "libz.so.1+0x2f1c|main",
		"v8::internal::Factory::New|JS:*load /app/my a.js:3:1|Builtins_Call|JS:~ node:timers:5:1|x": "load@/app/my a.js:3:1|(anonymous)@node:timers:5:1",
		"bytes_repeat|py::Cache.add:/app/a.py|_PyEval_EvalFrameDefault|py::<module>:/app/a.py":      "Cache.add@/app/a.py|<module>@/app/a.py",
		"JS::Evaluate|py::detail::load|py::cast|Function::call|main":                                "JS::Evaluate|py::detail::load|py::cast|Function::call|main",
	} {
		var got []string
		for _, c := range ownCalls(strings.Split(frames, "|")) {
			got = append(got, strings.TrimSuffix(c.function+"@"+c.source, "@"))
		}
		if strings.Join(got, "|") != want {
			t.Errorf("%s gives %q, want %s", frames, got, want)
		}
	}
}
