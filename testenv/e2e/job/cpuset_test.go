//go:build guest

package job_test

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

// startAuto starts a job that prints its pid and waits.
func startAuto(t *testing.T, before, flags string) *scene.Process {
	t.Helper()
	return start(t, before+" oomwhy exec --cpuset auto "+flags+" -- sh -c 'echo $$; exec sleep 600'")
}

// cpusOf reads where the kernel lets such a job run.
func cpusOf(t *testing.T, p *scene.Process) string {
	t.Helper()
	awaitOutput(t, p, "\n")
	return strings.TrimSpace(scene.Shell(t, "grep Cpus_allowed_list /proc/"+strings.TrimSpace(p.Stdout())+"/status | cut -f2"))
}

func expectCPUs(t *testing.T, p *scene.Process, want string) {
	t.Helper()
	if got := cpusOf(t, p); got != want {
		t.Errorf("the job runs on CPUs %s, want %s", got, want)
	}
}

func stop(t *testing.T, jobs ...*scene.Process) {
	t.Helper()
	for _, p := range jobs {
		p.Signal(syscall.SIGTERM)
		expect(t, p, 143)
	}
	expectNoCgroups(t)
}

// The test holds the lock until both jobs wait for it, so that they choose at the same moment.
func TestAutoJobsStartedTogetherGetACPUEach(t *testing.T) {
	top := byVersion("/sys/fs/cgroup/cpuset", "/sys/fs/cgroup")
	lock, err := syscall.Open(top+"/cgroup.procs", syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil || syscall.Flock(lock, syscall.LOCK_EX) != nil {
		t.Fatal("cannot take the lock", err)
	}
	a, b := startAuto(t, "exec", "--name a --cpus 1"), startAuto(t, "exec", "--name b --cpus 1000m")
	scene.Eventually(t, "both jobs' cgroups", func() bool {
		made := jobCgroups()
		return slices.Contains(made, top+"/oomwhy-exec-a") && slices.Contains(made, top+"/oomwhy-exec-b") || !a.Running() || !b.Running()
	})
	syscall.Close(lock)
	if got := cpusOf(t, a) + " " + cpusOf(t, b); got != "0 1" && got != "1 0" {
		t.Errorf("the jobs got CPUs %s", got)
	}
	stop(t, a, b)
}

func TestResizeGrowsAndShrinksAnAutoCpuset(t *testing.T) {
	p := startAuto(t, "exec", "--name r --cpus 500m")
	expectCPUs(t, p, "0")
	expect(t, start(t, "oomwhy resize r --cpus 1.5"), 0, "job r: 1.5 CPUs, cpuset 0-1")
	expectCPUs(t, p, "0-1")

	heavy, light := idle(t, "--cpus 1 --cpuset 0"), idle(t, "--cpus 0.2 --cpuset 1")
	expect(t, start(t, "oomwhy resize r --cpus 1 --cpuset auto"), 0, "job r: 1 CPU, cpuset 1")
	expectCPUs(t, p, "1")

	// CPUs that were given by number stay.
	expect(t, start(t, "oomwhy resize r --cpuset 0 && oomwhy resize r --cpus 2"), 0, "job r: 2 CPUs, cpuset 0\n")
	expect(t, start(t, "oomwhy resize r --cpuset auto"), 0, "job r: 2 CPUs, cpuset 0-1")
	stop(t, p, heavy, light)
}

func TestAutoKeepsToTheCallersCPUs(t *testing.T) {
	p := startAuto(t, "exec taskset 2", "--name r --cpus 1")
	expectCPUs(t, p, "1")
	expect(t, start(t, "oomwhy resize r --cpus 2"), 0, "may run only on cpuset 1", "2 CPUs, cpuset 1")
	expect(t, start(t, "oomwhy exec --cpuset auto -- true"), 125, "give --cpus too")
	stop(t, p)
}
