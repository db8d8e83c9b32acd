package main

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/api"
	"github.com/oomwhy/oomwhy/testenv/screentest"
)

const (
	largestStack = "75%  main.cacheImage < main.handleRequest"
	gzipMagic    = "\x1f\x8b"
)

func TestExplainShowsAKillsProfile(t *testing.T) {
	fresh := screentest.Leak()
	fresh.Time = time.Now()
	d := screentest.NewDaemon(t).Start(screentest.Leak(), screentest.Profile(), screentest.Leak(), screentest.Thrashing(), fresh)
	for range 2 {
		for args, want := range map[string]string{
			"explain 1": largestStack, "explain 2": "Profile of shop/api-0/app", "explain 1 --format pprof": gzipMagic, "explain 2 --format pprof": gzipMagic,
		} {
			if got := ask(t.Context(), d, args); !strings.Contains(got.stdout, want) || strings.Count(got.stderr, "\n") > 1 {
				t.Errorf("%s: got %+v, want %q", args, got, want)
			}
		}
		if got := ask(t.Context(), d, "explain 3"); got.status != 0 || strings.Contains(got.stdout, "Code") {
			t.Errorf("a kill without a profile gives %+v", got)
		}
		for seq, want := range map[string]string{"3": "seen growing towards its limit", "4": "only a kill has a profile", "5": "no profile so far"} {
			if got := ask(t.Context(), d, "explain --format pprof "+seq); got.status != 1 || got.stdout != "" || !strings.Contains(got.stderr, want) {
				t.Errorf("event %s: got %+v, want %q", seq, got, want)
			}
		}
		d.Stop() // The journal gives the same.
	}
	pipe(t, "Out of memory: Killed process 9 (hog) total-vm:8kB\n", "explain --format pprof").refused(t, "from a kernel log")
}

func TestASavedProfileGoesWithItsOwnKill(t *testing.T) {
	var others []*event.Event
	for i := range 300 {
		other := screentest.Profile()
		other.StreamID, other.Profile.Stacks[0].Frames = fmt.Sprint("other-", i), []string{"wrong"}
		others = append(others, other)
	}
	kill, profile := []*event.Event{screentest.Leak()}, []*event.Event{screentest.Profile()}
	for name, events := range map[string][]*event.Event{
		"oldest first": slices.Concat(others[:1], kill, profile, others[1:]), "newest first": slices.Concat(others[:10], profile, kill, others[10:]),
	} {
		for _, args := range []string{"explain", "explain 1"} {
			if got := pipe(t, jsonLines(events...), args); !strings.Contains(got.stdout, largestStack) {
				t.Errorf("%s, %s: got %+v", name, args, got)
			}
		}
	}
	if got := pipe(t, jsonLines(kill[0], profile[0]), "explain --format pprof"); !strings.HasPrefix(got.stdout, gzipMagic) {
		t.Errorf("got %+v", got)
	}
	pipe(t, jsonLines(kill[0], others[0]), "explain --format pprof").refused(t, "event 1 has no profile")
}

func TestPprofIsKeptOffATerminal(t *testing.T) {
	_, terminal := screentest.Terminal(t, 80, 24)
	nowhere := t.TempDir()
	for _, args := range []string{"explain --format pprof", "profile app --output -"} {
		var stderr strings.Builder
		status := execute(t.Context(), newRootCommand(), append(strings.Fields(args), "--socket", nowhere+"/sock", "--state-dir", nowhere), terminal, &stderr)
		outcome{"", stderr.String(), status}.refused(t, "is not text")
	}
}

// profilingDaemon stands in for the real socket, which would answer a test only if that ran as root.
// It says in a note what it was asked for, and refuses to profile the database.
func profilingDaemon(t *testing.T) *screentest.Daemon {
	status := screentest.Status()
	twin := screentest.Pod("cart-0", "cart")
	twin.Cgroup += "-next"
	for _, w := range []*event.Workload{screentest.Pod("api-1", "app"), screentest.Pod("api-1", "POD"), twin} {
		w.Cgroup, w.PodUID = w.Cgroup+w.Name, w.Pod
		status.Workloads = append(status.Workloads, event.WorkloadStatus{Workload: *w})
	}
	d := screentest.NewDaemon(t)
	listener, err := net.Listen("unix", d.Socket)
	if err != nil {
		t.Fatal(err)
	}
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch cgroup := r.FormValue("cgroup"); {
		case r.URL.Path == "/v1/status":
			_ = json.NewEncoder(w).Encode(status)
		case strings.Contains(cgroup, "db-0"):
			http.Error(w, api.ErrNotRoot.Error(), http.StatusForbidden)
		default:
			e := screentest.Profile()
			e.Seq, e.Profile.KillSeq, e.Profile.Notes = 0, 0, []string{r.FormValue("seconds") + " s of " + filepath.Dir(cgroup)}
			_ = json.NewEncoder(w).Encode(e)
		}
	})}}
	server.Start()
	t.Cleanup(server.Close)
	return d
}

func TestProfile(t *testing.T) {
	d := profilingDaemon(t)
	for args, want := range map[string]string{
		"api-0":               "10 s of /kubepods/burstable/pod-api-0",
		"api-1 --seconds 2.5": "2.5 s of /kubepods/burstable/pod-api-1",
		"api-0 --seconds 2m":  "120 s of",
		"api-0 --json":        `"total_bytes":50331648`,
		"api-0 --output -":    gzipMagic,
	} {
		if got := ask(t.Context(), d, "profile "+args); got.status != 0 || got.stderr != "" || !strings.Contains(got.stdout, want) {
			t.Errorf("%s: got %+v, want %q", args, got, want)
		}
	}
	dir := t.TempDir()
	for args, want := range map[string]string{
		"": "the name of one live workload", "nope": `no live workload is named "nope"`, "/batch/7": "has ended", "postgres": "only root",
		"app": "fits 2 live workloads: name one, such as shop/api-0/app or shop/api-1/app", "shop/cart-0/cart": "such as /kubepods/",
		"api-0 --seconds 0": "--seconds cannot be", "api-0 --seconds 301": "up to 300", "api-0 --seconds soon": "--seconds cannot be",
		"api-0 --output " + dir: "it is a directory", "api-0 --output " + dir + "/a/b": "no such file", "api-0 --json --output -": "not both",
	} {
		ask(t.Context(), d, "profile "+args).refused(t, want)
	}
}

func TestProfileWritesItsFileOnlyOnSuccess(t *testing.T) {
	d, file := profilingDaemon(t), filepath.Join(t.TempDir(), "out.pprof")
	ask(t.Context(), d, "profile postgres --output "+file).refused(t, "only root")
	if _, err := os.Stat(file); err == nil {
		t.Error("a failure left a file")
	}
	got := ask(t.Context(), d, "profile api-0 --output "+file)
	ask(t.Context(), d, "profile postgres --output "+file).refused(t, "only root")
	if saved, err := os.ReadFile(file); err != nil || !strings.HasPrefix(string(saved), gzipMagic) || !strings.Contains(got.stdout, "main.cacheImage") {
		t.Errorf("got %+v and %q, %v", got, saved, err)
	}
}
