//go:build guest

// Package profile tests which code the built binary blames for a leak. `make test SUITES=profile` brings the leaks into /payload/leaks.
package profile

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

type (
	want   = scene.Want
	limits = scene.Limits
)

func TestMain(m *testing.M) {
	scene.RequireGuest()
	if len(os.Args) > 2 && os.Args[1] == "with-capabilities" {
		panic(execWith(os.Args[2], os.Args[3:]))
	}
	if len(os.Args) > 1 && os.Args[1] == "fault-pages" {
		panic(faultPages(len(os.Args) > 2))
	}
	if len(os.Args) == 2 && os.Args[1] == "keep-copies" {
		keepCopies()
	}
	scene.Main(m)
}

// unitCapabilities are those of the shipped unit.
const unitCapabilities uint64 = 1<<unix.CAP_BPF | 1<<unix.CAP_PERFMON | 1<<unix.CAP_SYSLOG | 1<<unix.CAP_DAC_READ_SEARCH | 1<<unix.CAP_CHOWN | 1<<unix.CAP_SYS_PTRACE

// withCapabilities is a wrapper that leaves a program only these, and no limit on locked memory.
func withCapabilities(set uint64) []string {
	return []string{os.Args[0], "with-capabilities", fmt.Sprint(set)}
}

func execWith(capabilities string, args []string) error {
	runtime.LockOSThread()
	set, setErr := strconv.ParseUint(capabilities, 10, 64)
	program, pathErr := exec.LookPath(args[0])
	err := errors.Join(setErr, pathErr, unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY}))
	if err != nil {
		return err
	}
	for capability := range uintptr(64) {
		if set>>capability&1 == 0 {
			// It fails for those that the kernel does not have.
			_ = unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0)
		}
	}
	return unix.Exec(program, args, os.Environ())
}

func startProfiling(t testing.TB, wrapper []string, flags ...string) *scene.Daemon {
	t.Helper()
	d := scene.NewDaemon(t, flags...)
	d.Wrapper = wrapper
	d.Start()
	return d
}

// links counts the daemon's BPF links.
func links(t testing.TB, d *scene.Daemon) int {
	return strings.Count(scene.Shell(t, fmt.Sprintf("cat /proc/%d/fdinfo/* 2>/dev/null || true", d.PID)), "link_type:")
}

func openFiles(t testing.TB, d *scene.Daemon) string {
	return scene.Shell(t, fmt.Sprintf("ls -l /proc/%d/fd 2>/dev/null || true", d.PID))
}

// share is the percentage of a profile's memory in the stacks that pass through a function.
func share(e scene.JSON, function string) float64 {
	var bytes int64
	for _, stack := range e.List("profile.stacks") {
		if frames, _ := stack.Get("frames").([]any); slices.Contains(frames, any(function)) {
			bytes += stack.Int("bytes")
		}
	}
	return 100 * float64(bytes) / float64(max(e.Int("profile.total_bytes"), 1))
}

// expectThreeToOne wants the shares of the two functions within ten points.
func expectThreeToOne(t *testing.T, e scene.JSON, larger, smaller string) {
	t.Helper()
	a, b := share(e, larger), share(e, smaller)
	t.Logf("%s %.0f%%, %s %.0f%% of %d MiB in %v s, beside %d MiB of cache; notes: %v", larger, a, smaller, b,
		e.Int("profile.total_bytes")/scene.MiB, e.Get("profile.seconds"), e.Int("profile.cache_bytes")/scene.MiB, e.Get("profile.notes"))
	if a < 65 || a > 85 || b < 15 || b > 35 {
		t.Errorf("want 75%% and 25%% within ten points in %s", e)
	}
}

// profileOfKill waits for a cgroup's kill, and for the profile that follows it.
func profileOfKill(t testing.TB, d *scene.Daemon, c *scene.Cgroup) scene.JSON {
	t.Helper()
	kill := d.WaitEvent(want{"kind": "oom_kill", "workload.cgroup": c.Path})
	e := d.WaitEvent(want{"kind": "profile", "profile.kill_seq": kill.Int("seq")})
	e.Expect(t, want{"workload.cgroup": c.Path, "time": kill.Text("time")})
	scene.ValidateEvents(t, d.Stdout())
	return e
}
