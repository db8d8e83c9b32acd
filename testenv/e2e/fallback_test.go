//go:build guest

package e2e

import (
	"fmt"
	"math"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

func needV1(t *testing.T) {
	if scene.Unified() {
		t.Skip("needs cgroup v1, which other machines of the matrix have")
	}
}

func needV2(t *testing.T) {
	if !scene.Unified() {
		t.Skip("needs cgroup v2, which other machines of the matrix have")
	}
}

func TestEBPFCountsAsTheEventfdDoes(t *testing.T) {
	needV1(t)
	ebpf, fallback := bothSources(t)
	scene.DropCaches(t)
	c, _ := scene.NewContainer(t, limits{Limit: 32})
	fallback.Workload(c.Path).Expect(t, want{"pressure.source": "eventfd"})
	c.Start("dd if=/data/big of=/dev/null bs=64k").Wait()
	// Both are read once a second.
	time.Sleep(3 * time.Second)
	ours, kernels := ebpf.Workload(c.Path).Int("pressure.low"), fallback.Workload(c.Path).Int("pressure.low")
	t.Logf("low: %d by eBPF, %d by eventfd", ours, kernels)
	if kernels < 100 || math.Abs(float64(ours-kernels)) > float64(kernels)/10 {
		t.Errorf("low is %d by eBPF and %d by eventfd, want over 100 and within 10%%", ours, kernels)
	}
}

func TestIdleCgroupsMakeNothing(t *testing.T) {
	d := scene.StartDaemon(t, "--source=fallback")
	// Whatever a child's removal woke would be counted for the container, which stays.
	container, _ := scene.NewContainer(t, limits{Limit: 64})
	descriptors := func() string { return scene.Shell(t, fmt.Sprintf("ls -l /proc/%d/fd | grep -v socket:", d.PID)) }
	d.Workload(container.Path).Expect(t, want{"pressure.low": 0})
	before := strings.Count(descriptors(), "\n")
	var idle []*scene.Cgroup
	for i := range 100 {
		idle = append(idle, scene.NewCgroup(t, fmt.Sprint(container.Path, "/idle", i), limits{Limit: 16}))
	}
	scene.Eventually(t, "a listener on each", func() bool { return strings.Count(descriptors(), "\n") >= before+100 })
	// The other epoll is the Go runtime's.
	if open := descriptors(); strings.Count(open, "inotify") != 1 || strings.Count(open, "eventpoll") != 2 {
		t.Errorf("want one inotify and two epolls in\n%s", open)
	}
	for _, c := range idle {
		c.Remove()
	}
	scene.Eventually(t, "the listeners to go", func() bool { return strings.Count(descriptors(), "\n") <= before })
	time.Sleep(2 * time.Second)
	counts := func() []float64 { return scene.Samples(t, d.Metrics(), "oomwhy_pressure_events_total") }
	if idle := counts(); len(idle) > 0 || d.Stdout() != "" {
		t.Errorf("the pressure counts %v, and these events: %s", idle, d.Stdout())
	}
	// The metric appears with its first count, so its absence means something only if real pressure brings it.
	scene.DropCaches(t)
	busy, _ := scene.NewContainer(t, limits{Limit: 16})
	busy.Start("while :; do dd if=/data/big of=/dev/null bs=64k; done")
	scene.Eventually(t, "real pressure to be counted", func() bool { return len(counts()) > 0 })
}

// After ten reports in five seconds the log has only a line for each victim, with no cgroup.
func TestKillsOutrunTheKernelLog(t *testing.T) {
	const kills = 30
	d := scene.StartDaemon(t, "--source=fallback")
	deep := scene.NewCgroup(t, "/a/b/c/d", limits{Limit: 4})
	other, _ := scene.NewContainer(t, limits{Limit: 4})
	d.Status()
	scene.Shell(t, "dmesg -c")
	for i := range kills {
		map[bool]*scene.Cgroup{true: deep, false: other}[i%3 == 0].Start("exec " + scene.Hog(16)).WaitKilled()
	}
	if reports := strings.Count(scene.Shell(t, "dmesg"), "oom-kill:constraint"); reports == kills {
		t.Fatal("the log was not rate-limited, so this tests nothing")
	}
	scene.Eventually(t, "every kill", func() bool { return len(d.Events(nil)) >= kills })
	time.Sleep(scene.GapTime)
	own := func(c *scene.Cgroup) int { return len(d.Events(with(killOf(c), verdict("limit_exceeded", "own")))) }
	if all := len(d.Events(nil)); all != kills || own(deep) != kills/3 || own(other) != kills-kills/3 {
		t.Errorf("%d events, %d and %d of them right:\n%s", all, own(deep), own(other), d.Client("tail", "--after=0"))
	}
}

// Without its report, the line of a kill looks like one more victim of the group kill before it.
func TestKillsJustAfterAGroupKill(t *testing.T) {
	needV2(t)
	const rounds = 8
	d := scene.StartDaemon(t, "--source=fallback")
	var groups, others []*scene.Cgroup
	for range rounds {
		group, _ := scene.NewContainer(t, limits{Limit: 4})
		scene.Write(t, group.Dir+"/memory.oom.group", 1)
		other, _ := scene.NewContainer(t, limits{Limit: 4})
		groups, others = append(groups, group), append(others, other)
	}
	d.Status()
	for i := range rounds {
		groups[i].Start("exec " + scene.Hog(16)).WaitKilled()
		others[i].Start("exec " + scene.Hog(16)).WaitKilled()
	}
	for _, c := range append(groups, others...) {
		d.WaitEvent(killOf(c)).Expect(t, with(verdict("limit_exceeded", "own"), want{"victims.1": nil, "victims_omitted": nil}))
	}
	if events := d.Events(nil); len(events) != 2*rounds {
		t.Errorf("%d events, want %d:\n%s", len(events), 2*rounds, d.Client("tail", "--after=0"))
	}
}

// The kernel looks for memory.oom.group only up to the cgroup whose limit ran out.
func TestOOMGroupAboveTheDomainJoinsNoKills(t *testing.T) {
	needV2(t)
	d := scene.NewDaemon(t, "--source=fallback")
	d.Wrapper = scene.WithoutKernelLog()
	pod := scene.NewCgroup(t, "/whole.slice", limits{})
	scene.Write(t, pod.Dir+"/memory.oom.group", 1)
	children := []*scene.Cgroup{
		scene.NewCgroup(t, pod.Path+"/a.service", limits{Limit: 4}), scene.NewCgroup(t, pod.Path+"/b.service", limits{Limit: 4}),
	}
	d.Start()
	// While it is stopped, both kills happen in what is one moment for the daemon.
	d.Signal(syscall.SIGSTOP)
	for _, c := range children {
		c.Start("exec " + scene.Hog(16)).WaitKilled()
	}
	d.Signal(syscall.SIGCONT)
	for _, c := range children {
		d.WaitEvent(killOf(c)).Expect(t, with(verdict("limit_exceeded", "own"), want{"victims_omitted": nil}))
	}
}

func TestAnOrderlyStopReportsTheKillJustBefore(t *testing.T) {
	d := scene.StartDaemon(t, "--source=fallback")
	c, _ := scene.NewContainer(t, limits{Limit: 4})
	d.Status()
	c.Start("exec " + scene.Hog(16)).WaitKilled()
	d.Stop(syscall.SIGTERM)
	if events := d.Events(killOf(c)); len(events) != 1 {
		t.Errorf("want the kill in %q", d.Stdout())
	}
}

// A daemon that is behind hears of the child before it hears that the parent has the controller.
func TestAParentThatGetsTheControllerLate(t *testing.T) {
	needV2(t)
	d := scene.NewDaemon(t, "--source=fallback")
	d.Wrapper = scene.WithoutKernelLog()
	top := scene.NewCgroup(t, "/late.slice", limits{})
	c := scene.NewCgroup(t, "/late.slice/a.slice/b.service", limits{})
	in := func(script string) { scene.Shell(t, "cd "+top.Dir+"; "+script) }
	in("rmdir a.slice/b.service; echo -memory >a.slice/cgroup.subtree_control; echo -memory >cgroup.subtree_control")
	d.Start()
	in(fmt.Sprintf(`kill -STOP %d; mkdir a.slice/b.service; echo +memory >cgroup.subtree_control
		echo +memory >a.slice/cgroup.subtree_control; echo 8M >a.slice/memory.max; kill -CONT %[1]d`, d.PID))
	d.Status()
	c.Start("exec " + scene.Hog(32)).WaitKilled()
	d.WaitEvent(killOf(c)).Expect(t, with(verdict("parent_exhausted", "parent"), want{"domain.cgroup": "/late.slice/a.slice"}))
}

func TestPollsWhenOutOfWatchesAndDescriptors(t *testing.T) {
	scene.Set(t, "/proc/sys/fs/inotify/max_user_watches", 1)
	d := scene.NewDaemon(t, "--source=fallback")
	d.Wrapper = append(scene.WithoutKernelLog(), "sh", "-c", `ulimit -n 256; exec "$@"`, "sh")
	d.Start()
	c, _ := scene.NewContainer(t, limits{Limit: 16})
	scene.Eventually(t, "polling to find the container", func() bool { return d.Workload(c.Path).Int("memory.limit_bytes") > 0 })
	status := d.Status().String()
	for _, cause := range []string{"max_user_watches", "RLIMIT_NOFILE", `"detail":"polling"`} {
		if !strings.Contains(status, cause) {
			t.Errorf("no %s in %s", cause, status)
		}
	}
	if !scene.Unified() {
		if pressure := d.Workload(c.Path); pressure.Text("pressure.error") == "" || pressure.Get("pressure.low") != nil {
			t.Errorf("want an error and no counters in %s", pressure)
		}
	}
	c.Start("exec " + scene.Hog(32)).WaitKilled()
	d.WaitEvent(killOf(c)).Expect(t, verdict("limit_exceeded", "own"))
}
