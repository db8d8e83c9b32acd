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
			// Saved events can hold any figures.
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
