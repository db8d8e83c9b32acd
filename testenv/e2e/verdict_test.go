//go:build guest

package e2e

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

// watcher is one way of seeing kills. All of them watch the same scenarios at once.
type watcher struct {
	name, source, detail string
	flags, wrapper       []string
	observes, blind      bool
	*scene.Daemon
}

func startWatchers(t *testing.T) []*watcher {
	counters := "eventfd"
	if scene.Unified() {
		counters = "memory.events"
	}
	watchers := []*watcher{
		{name: "default", source: "ebpf", detail: "fentry", observes: true},
		{name: "kprobe", source: "ebpf", detail: "kprobe", flags: []string{"--ebpf.attach=kprobe"}, observes: true},
		{name: "tracepoint", source: "ebpf", detail: "tracepoint", flags: []string{"--ebpf.attach=tracepoint"}},
		{name: "fallback", source: "fallback", detail: counters + " and the kernel log", flags: []string{"--source=fallback"}},
		{name: "counters alone", source: "fallback", detail: counters, flags: []string{"--source=fallback"}, wrapper: scene.WithoutKernelLog(), blind: true},
	}
	for _, w := range watchers {
		w.Daemon = scene.NewDaemon(t, w.flags...)
		w.Wrapper = w.wrapper
		w.Start()
		w.SourceOf("oom_kill").Expect(t, want{"source": w.source, "up": true, "detail": w.detail})
	}
	return watchers
}

func (w *watcher) expect(t *testing.T, o outcome) {
	if w.blind && o.mayBeGap {
		scene.Eventually(t, "a kill or a gap", func() bool { return len(w.Events(killOf(o.victim)))+len(w.Events(want{"kind": "gap"})) > 0 })
		return
	}
	kill := w.In(t).WaitEvent(killOf(o.victim))
	kill.Expect(t, want{"schema": 1, "source": w.source, "limitation.certainty": map[bool]string{true: "observed", false: "inferred"}[w.observes]})
	if w.blind && o.blind != nil {
		kill.Expect(t, o.blind)
		return
	}
	kill.Expect(t, o.always)
	if !w.blind {
		kill.Expect(t, o.named)
	}
	if w.observes {
		kill.Expect(t, o.observed)
	}
}

func TestVerdicts(t *testing.T) {
	watchers := startWatchers(t)
	kills := 0
	for _, s := range scenarios {
		if s.v2Only && !scene.Unified() {
			continue
		}
		kills++
		t.Run(s.name, func(t *testing.T) {
			outcome := s.arrange(t)
			for _, w := range watchers {
				t.Run(w.name, func(t *testing.T) { w.expect(t, outcome) })
			}
		})
	}
	t.Run("kill -9", func(t *testing.T) {
		c, _ := scene.NewContainer(t, limits{Limit: 32})
		p := c.Start("exec " + scene.Balloon(8))
		c.WaitUsage(8)
		p.Stop(syscall.SIGKILL)
	})
	t.Run("already exiting", markWithoutKill)
	t.Run("file read", func(t *testing.T) { readUnderLimit(t, watchers) })

	time.Sleep(scene.GapTime)
	for _, w := range watchers {
		t.Run("one event each/"+w.name, func(t *testing.T) { w.expectOnly(t, kills) })
	}
	t.Run("the kernel's log agrees", func(t *testing.T) { scene.ExpectLogAgrees(t, watchers[0].In(t).Events(nil)) })
}

// markWithoutKill has the OOM killer choose a task that is dying already, and cannot, being frozen.
func markWithoutKill(t *testing.T) {
	freezer := t.TempDir()
	scene.Shell(t, "mount -t cgroup -o freezer cgroup "+freezer+"; mkdir "+freezer+"/f")
	t.Cleanup(func() { scene.Shell(t, "rmdir "+freezer+"/f; umount "+freezer) })
	c, _ := scene.NewContainer(t, limits{})
	p := c.Start("echo 0 >" + freezer + "/f/cgroup.procs; echo in; exec sleep 1000")
	scene.Eventually(t, "the sleeper", func() bool { return p.Stdout() != "" })
	scene.Write(t, freezer+"/f/freezer.state", "FROZEN")
	scene.Eventually(t, "the freeze", func() bool { return scene.Read(t, freezer+"/f/freezer.state") == "FROZEN" })

	const tracing = "/sys/kernel/tracing/"
	scene.Write(t, tracing+"trace", "")
	scene.Set(t, tracing+"events/oom/mark_victim/enable", 1)
	before := scene.KernelKills(t)
	p.Signal(syscall.SIGKILL)
	scene.Write(t, "/proc/sysrq-trigger", "f")
	scene.Eventually(t, "the mark", func() bool { return strings.Contains(scene.Read(t, tracing+"trace"), "mark_victim") })
	scene.Write(t, freezer+"/f/freezer.state", "THAWED")
	p.WaitKilled()
	if after := scene.KernelKills(t); after != before {
		t.Errorf("the kernel counted %d kills, so this did not test a mark alone", after-before)
	}
}

func readUnderLimit(t *testing.T, watchers []*watcher) {
	scene.DropCaches(t)
	c, id := scene.NewContainer(t, limits{Limit: 32})
	for _, w := range watchers {
		w.In(t).Workload(c.Path).Expect(t, want{"pressure.low": 0, "memory.limit_bytes": 32 * mib})
	}
	if status := c.Start("dd if=/data/big of=/dev/null bs=64k count=2560").Wait(); status != 0 {
		t.Fatalf("the read ended with status %d", status)
	}
	for _, w := range watchers {
		d := w.In(t)
		scene.Eventually(t, "low to rise under "+w.name, func() bool { return d.Workload(c.Path).Int("pressure.low") > 0 })
		status, source := d.Workload(c.Path), "vmpressure"
		if w.source == "fallback" {
			source = map[bool]string{true: "psi", false: "eventfd"}[scene.Unified()]
		}
		status.Expect(t, want{"oom_events": 0, "pressure.source": source, "memory.usage_bytes": between{16 * mib, 32 * mib}})
		if levels := []int64{status.Int("pressure.critical"), status.Int("pressure.medium"), status.Int("pressure.low")}; !slices.IsSorted(levels) {
			t.Errorf("%s: critical, medium and low are %v", w.name, levels)
		}
		if sum := scene.Sum(t, d.Metrics(), "oomwhy_pressure_events_total", id, source); sum < float64(status.Int("pressure.low")) {
			t.Errorf("%s: the metric adds up to %v, below the status %s", w.name, sum, status)
		}
	}
}

// expectOnly checks that nothing was reported twice, and that nothing else was reported.
func (w *watcher) expectOnly(t *testing.T, kills int) {
	d := w.In(t)
	events, gaps := d.Incidents(), d.Events(want{"kind": "gap"})
	if len(events) != kills || len(gaps) > map[bool]int{true: 1}[w.blind] {
		t.Errorf("%d events, of which %d gaps, want %d kills:\n%s", len(events), len(gaps), kills, d.Client("tail", "--after=0"))
	}
	for i, e := range d.Events(nil) {
		e.Expect(t, want{"seq": i + 1})
	}
	scene.ValidateEvents(t, d.Stdout())
	metrics := d.Metrics()
	if sum := scene.Sum(t, metrics, "oomwhy_node_oom_events_total") + scene.Sum(t, metrics, "oomwhy_unattributed_kills_total"); sum != float64(kills) {
		t.Errorf("the node's counters add up to %v, want %d", sum, kills)
	}
	if tail := d.Client("tail", "--json", "--after=0"); tail != d.Stdout() {
		t.Errorf("tail printed\n%s\nbut stdout had\n%s", tail, d.Stdout())
	}
	scene.LintMetrics(t, metrics)
}
