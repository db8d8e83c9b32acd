//go:build guest

package profile

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

const (
	// unwinderCapabilities are those of its shipped unit, and readingCapabilities those that it keeps.
	readingCapabilities  uint64 = 1<<unix.CAP_BPF | 1<<unix.CAP_SYS_PTRACE | 1<<unix.CAP_DAC_READ_SEARCH | 1<<unix.CAP_CHECKPOINT_RESTORE
	unwinderCapabilities uint64 = readingCapabilities | 1<<unix.CAP_PERFMON | 1<<unix.CAP_SYSLOG | 1<<unix.CAP_SYS_ADMIN
)

// TestTheUnwinder follows one from before its start until after its death. It needs no interpreter: the suite leaks has those.
func TestTheUnwinder(t *testing.T) {
	u := scene.StartUnwinder(t, withCapabilities(unwinderCapabilities), "--runtimes=")
	d := startProfiling(t, withCapabilities(unitCapabilities), u.Flag)
	d.Status().Expect(t, want{"profiles.on": true, "profiles.cause": nil, "profiles.unwinder.state": "idle", "profiles.unwinder.cause": nil})
	if u.Works() {
		t.Error("it runs with nothing armed")
	}

	t.Run("a stripped Go program starts it, and does not wait for it", func(t *testing.T) { killStrippedGo(t, d.In(t)) })
	scene.Within(t, scene.UnwinderPatience, "the unwinder", func() bool { return d.Status().Text("profiles.unwinder.state") != "starting" })
	d.Status().Expect(t, want{"profiles.unwinder.state": "running", "profiles.unwinder.cause": nil})
	if threads := scene.Shell(t, fmt.Sprintf("grep -h CapPrm /proc/%d/task/*/status | sort -u", u.Worker(t))); strings.TrimSpace(threads) != fmt.Sprintf("CapPrm:\t%016x", readingCapabilities) {
		t.Errorf("it reads workloads' files with %s", threads)
	}

	t.Run("leaks through libc, beside more that is given back", func(t *testing.T) {
		d := d.In(t)
		modes := map[string][2]string{"scratch": {"remember_line", "render_page"}, "realloc": {"append_log", "read_body"}}
		cgroups := map[string]*scene.Cgroup{}
		for mode := range modes {
			cgroups[mode] = scene.NewCgroup(t, "/"+mode+".service", limits{Limit: 32})
			cgroups[mode].Start("exec /payload/leaks/ingest-static 2 " + mode)
		}
		for mode, functions := range modes {
			e := profileOfKill(t, d, cgroups[mode])
			screen := d.Client("explain", fmt.Sprint(e.Int("profile.kill_seq")))
			t.Log("\n" + screen)
			leak, scratch := share(e, functions[0]), share(e, functions[1])
			if leak < 60 || scratch >= 10 || e.Int("profile.given_back_bytes") < e.Int("profile.total_bytes")/2 || !strings.Contains(screen, "%  "+functions[0]+" < handle_batch < main") {
				t.Errorf("%s: the leak has %.0f%% and the scratch %.0f%% of %s", mode, leak, scratch, e)
			}
			if e.Expect(t, want{"profile.measure": "kept"}); strings.Contains(screen, "heaptrack") != (mode == "scratch") {
				t.Errorf("%s: want a doubt of the small strings, and none of the large block", mode)
			}
		}
		if files := scene.HeldFiles(t, u.Worker(t)) + scene.HeldFiles(t, d.PID); strings.Contains(files, "ingest") || strings.Contains(files, "/data/api") {
			t.Errorf("a dead workload's file is held:\n%s", files)
		}
	})

	t.Run("its death costs only names", func(t *testing.T) {
		d, c := d.In(t), scene.NewCgroup(t, "/orphan.service", limits{Limit: 48})
		leak := c.Start("exec /payload/leaks/leak-c 5")
		scene.Eventually(t, "the leak to be armed", func() bool { return strings.Contains(fmt.Sprint(d.Status().Get("profiles.armed")), c.Path) })
		if err := syscall.Kill(u.Worker(t), syscall.SIGKILL); err != nil {
			t.Fatal(err)
		}
		leak.WaitKilled()
		expectThreeToOne(t, profileOfKill(t, d, c), "cache_image", "keep_session")
		if screen := d.Client("status"); !strings.Contains(screen, "No unwinder") || !strings.Contains(screen, "it is killed") || u.Works() {
			t.Errorf("status does not tell of its death:\n%s", screen)
		}
	})
}
