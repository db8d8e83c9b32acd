package main

import (
	"strings"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/testenv/screentest"
)

func TestANameIsAnsweredForItsLatestLife(t *testing.T) {
	killed := func(w event.Workload) *event.Event {
		e := screentest.Leak()
		e.Workload = &w
		return e
	}
	container := func(name, id string) event.Workload {
		return event.Workload{Cgroup: "/docker/" + id, Name: name, ContainerID: id}
	}
	unit := event.Workload{Cgroup: "/system.slice/api.service", Unit: "api.service"}
	d := screentest.NewDaemon(t).Start(killed(container("web", "a")), killed(container("batch", "b")), killed(unit), killed(container("dead", "c")),
		screentest.OOMError(), screentest.Sigkill())
	d.Current.Store(&event.Status{
		Workloads:  []event.WorkloadStatus{{Workload: container("web", "d")}, {Workload: unit}, {Workload: container("quiet", "e")}, {Workload: container("dead", "c"), Gone: true}},
		LaterLives: []event.Life{{Name: "batch", Ended: time.Now()}},
	})
	for name, c := range map[string]struct{ first, holds, lacks string }{
		"web":            {"web is running now", "oomwhy explain 1", "limit_exceeded"},
		"batch":          {"batch last ended 0s ago, and not for memory", "oomwhy explain 2", "limit_exceeded"},
		"api":            {"api.service is running again", "limit_exceeded", "oomwhy explain"},
		"dead":           {"OOM kill in dead", "Fix", "running"},
		"quiet":          {"quiet is running, and has no event", "COMMAND", "kill"},
		"search-0":       {"SIGKILL in shop/search-0/app", "grace period of 30 s", "Cause"},
		"1":              {"OOM kill in web", "Fix", "running"},
		"web --until 1h": {"OOM kill in web", "Fix", "running"},
		"":               {"Out of memory in shop/search-0/app: java_heap", "Set -Xmx1536m", "Killed"},
	} {
		got := ask(t.Context(), d, "explain "+name)
		if got.status != 0 || !strings.HasPrefix(got.stdout, c.first) || !strings.Contains(got.stdout, c.holds) || strings.Contains(got.stdout, c.lacks) || strings.Count(got.stdout, "\n") > 23 {
			t.Errorf("%s: %+v", name, got)
		}
	}
	if got := ask(t.Context(), d, "explain web --json"); got.seqs(t) != "1" || !strings.Contains(got.stderr, "web is running now") {
		t.Errorf("as JSON: %+v", got)
	}
	for typed, want := range map[string]string{"bacth": "; nearest: batch\n", "search": "; nearest: shop/search-0/app\n", "zzzzzz": "or has an event\n"} {
		if got := ask(t.Context(), d, "explain "+typed); got.status == 0 || !strings.HasSuffix(got.stderr, want) || strings.Count(got.stderr, "\n") != 1 {
			t.Errorf("%s: %+v", typed, got)
		}
	}
}

func TestTailShowsProfilesOnlyIfAsked(t *testing.T) {
	d := screentest.NewDaemon(t).Start(screentest.EveryKind()...)
	for args, want := range map[string]bool{"": false, "--kind profile": true, "--json": true} {
		if got := ask(t.Context(), d, "tail --after 0 "+args); strings.Contains(got.stdout, "of new memory") != want || args == "" && !strings.Contains(got.stdout, "This was not memory") {
			t.Errorf("%s: %+v", args, got)
		}
	}
}
