//go:build guest

package job_test

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

func TestCallersLimitStillBinds(t *testing.T) {
	caller := scene.NewCgroup(t, "/caller", scene.Limits{Limit: 40})
	p := start(t, from(caller)+"exec oomwhy exec --name in --memory-limit 200M --report "+reportFile+" -- "+scene.Hog(64))
	expect(t, p, 137, "parent_exhausted")
	report(t).Expect(t, scene.Want{"cgroup": "/caller/oomwhy-exec-in", "domain.cgroup": "/caller"})
	expectNoCgroups(t)
	// On v2 it takes a process only if its controllers were put back.
	scene.Shell(t, from(caller))
}

// v1 can nest below other processes. v2 cannot, and must not move them.
func TestCallerWithCompany(t *testing.T) {
	caller := scene.NewCgroup(t, "/caller", scene.Limits{Limit: 40})
	p := start(t, from(caller)+"oomwhy exec --memory-limit 200M -- "+scene.Hog(64)+"; s=$?; grep :/caller$ /proc/$$/cgroup; exit $s")
	expect(t, p, byVersion(137, 125), byVersion("parent_exhausted", "with --parent"), ":/caller\n")
	expectNoCgroups(t)
}

func TestParentElsewhereLiftsNoLimit(t *testing.T) {
	caller := scene.NewCgroup(t, "/caller", scene.Limits{Limit: 40})
	scene.NewCgroup(t, "/free", scene.Limits{})
	setup := "echo '50000 100000' >" + caller.Dir + "/cpu.max; echo 1 >" + caller.Dir + "/cpuset.cpus; "
	if !scene.Unified() {
		scene.Shell(t, `cd /sys/fs/cgroup; mkdir cpu,cpuacct/caller cpu,cpuacct/free cpuset/caller; echo 50000 >cpu,cpuacct/caller/cpu.cfs_quota_us
			echo 1 >cpuset/caller/cpuset.cpus; echo 0-1 >cpuset/caller/cpuset.mems`)
		t.Cleanup(func() { scene.Shell(t, "cd /sys/fs/cgroup; rmdir cpu,cpuacct/caller cpu,cpuacct/free cpuset/caller") })
		setup = "for h in cpu,cpuacct cpuset; do echo 0 >/sys/fs/cgroup/$h/caller/cgroup.procs; done; "
	}
	p := start(t, setup+from(caller)+"exec oomwhy exec --name out --parent /free --memory-limit 200M -- sh -c 'grep Cpus_allowed_list /proc/self/status; exec sleep 600'")
	awaitOutput(t, p, "Cpus_allowed_list:\t1\n")
	expectFiles(t, "free/oomwhy-exec-out", byVersion(
		map[string]string{"memory/memory.limit_in_bytes": "41943040", "cpu,cpuacct/cpu.cfs_quota_us": "50000"},
		map[string]string{"memory.max": "41943040", "cpu.max": "50000 100000"}))
	expect(t, start(t, "oomwhy resize out --memory-limit 200M --force"), 1, "held to 40 MiB")
	expect(t, start(t, "oomwhy resize out --cpuset 0"), 1, "only ")
	p.Signal(syscall.SIGTERM)
	expect(t, p, 143, "held to 40 MiB of memory and 0.5 CPUs")
	expectNoCgroups(t)
}

// The first job sees the host's mount, the second one of its own as a container does.
func TestCgroupNamespace(t *testing.T) {
	scene.NewCgroup(t, "/pod", scene.Limits{Limit: 40})
	box := scene.NewCgroup(t, "/pod/box", scene.Limits{})
	remount := "umount -l " + scene.MemoryRoot() + "; mount " + byVersion("-t cgroup -o memory", "-t cgroup2") + " none " + scene.MemoryRoot() + "; "
	for setup, want := range map[string]scene.Want{
		"":      {"cgroup": "/pod/box/oomwhy-exec-ns", "limitation.reason": "parent_exhausted"},
		remount: {"cgroup": "/oomwhy-exec-ns", "limitation.reason": "unknown", "domain": nil},
	} {
		self, err := os.Executable()
		if err != nil {
			t.Fatal(err)
		}
		t.Setenv("UNSHARED_SCRIPT", setup+"exec oomwhy exec --name ns --report "+reportFile+" -- "+scene.Hog(64))
		expect(t, start(t, from(box)+"exec "+self), 137)
		report(t).Expect(t, want)
	}
	expectNoCgroups(t)
}

func TestLeftoversGoAndLiveJobsStay(t *testing.T) {
	foreign := scene.NewCgroup(t, "/oomwhy-exec-foreign", scene.Limits{})
	live := idle(t, "--name live")
	before := jobCgroups()
	caller := scene.NewCgroup(t, "/caller", scene.Limits{})
	dead := start(t, from(caller)+"exec oomwhy exec --name dead -- sh -c 'sleep 602 >&- 2>&- & echo up; exec sleep 600'")
	awaitOutput(t, dead, "up")
	dead.Stop(syscall.SIGKILL)
	scene.Shell(t, "ps | grep 'slee[p] 602'")

	expect(t, start(t, "oomwhy exec --name live -- true"), 125, "a running job has this name")
	if after := jobCgroups(); !slices.Equal(after, before) {
		t.Errorf("cgroups are %v, want %v", after, before)
	}
	scene.Shell(t, from(caller)+"! ps | grep 'slee[p] 602'")
	live.Signal(syscall.SIGTERM)
	expect(t, live, 143)
	foreign.Remove()
	expectNoCgroups(t)
}

func TestJobsStartedTogether(t *testing.T) {
	out, err := exec.Command("sh", "-c", "for i in 1 2 3 4 5 6; do (oomwhy exec --memory-limit 16M -- sleep 0.2; echo status $?) & done; wait").CombinedOutput()
	if err != nil || strings.Count(string(out), "status 0") != 6 || strings.Contains(string(out), "warning") {
		t.Errorf("%v\n%s", err, out)
	}
	expectNoCgroups(t)
}
