//go:build guest

// Package container tests nodes that are containers, beyond the two siblings of package e2e.
package container

import (
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

const mib = scene.MiB

type (
	want    = scene.Want
	between = scene.Between
	limits  = scene.Limits
)

func TestMain(m *testing.M) { scene.Main(m) }

// host has a node with a daemon for each way of seeing kills, and a sibling with none.
type host struct {
	machines                   *scene.Cgroup
	node, sibling              *scene.Node
	ebpf, tracepoint, fallback *scene.NodeDaemon
	// early was running before the daemons were.
	early       *scene.Process
	earlyCgroup *scene.Cgroup
}

func (h *host) daemons() []*scene.NodeDaemon {
	return []*scene.NodeDaemon{h.ebpf, h.tracepoint, h.fallback}
}

func (h *host) expect(t *testing.T, cgroup string, always, observed want) {
	t.Helper()
	kill := want{"kind": "oom_kill", "workload.cgroup": cgroup}
	for _, d := range h.daemons() {
		d.In(t).WaitEvent(kill).Expect(t, always)
	}
	h.ebpf.In(t).WaitEvent(kill).Expect(t, observed)
}

func pidOf(t *testing.T, p *scene.Process) int {
	scene.Eventually(t, "a pid", func() bool { return strings.Contains(p.Stdout(), "\n") })
	pid, _ := strconv.Atoi(strings.Fields(p.Stdout())[0])
	return pid
}

// limit gives a cgroup that much room beyond what it cannot drop, for the rest of the test, and returns the limit.
func limit(t *testing.T, c *scene.Cgroup, room int64) int64 {
	size := (c.Usage()/mib + room) * mib
	scene.Set(t, c.File("memory.limit_in_bytes", "memory.max"), size)
	return size
}

// spared starts a command that the kernel cannot kill. Without signals, the Go runtime survives its wait for memory.
const spared = "echo -1000 >/proc/self/oom_score_adj; GODEBUG=asyncpreemptoff=1 exec "

func TestANodeThatIsAContainer(t *testing.T) {
	h := &host{machines: scene.NewCgroup(t, "/machines", limits{})}
	h.node, h.sibling = scene.NewNode(t, "/machines/one", limits{}), scene.NewNode(t, "/machines/two", limits{})
	h.earlyCgroup = h.node.NewCgroup("/early.service", limits{})
	h.early = h.node.Start(h.earlyCgroup, "exec "+scene.Balloon(40))
	h.earlyCgroup.WaitUsage(40)
	h.ebpf = h.node.NewPod("--source=ebpf", "--pin-dir=/sys/fs/bpf/oomwhy")
	h.tracepoint, h.fallback = h.node.NewService("--ebpf.attach=tracepoint"), h.node.NewService("--source=fallback")
	for _, d := range h.daemons() {
		d.Launch()
	}
	for _, d := range h.daemons() {
		d.WaitReady()
	}
	t.Run("its own limit", h.ownLimit)
	t.Run("a limit above it", h.limitAbove)
	t.Run("the host", h.hostRunsOut)
	t.Run("userspace kills", h.userspaceKills)
	t.Run("pressure", h.pressure)
	t.Run("while the daemons are down", h.whileDown)
	scene.ValidateEvents(t, h.ebpf.Client("tail", "--json", "--after=0"))
}

func (h *host) ownLimit(t *testing.T) {
	node := h.node.In(t)
	size, hostPID := limit(t, node.Root, 16), h.earlyCgroup.PIDs()[0]
	node.Start(node.NewCgroup("/late.service", limits{}), spared+scene.Balloon(32))
	h.early.WaitKilled()
	h.expect(t, "/early.service", want{
		"domain.cgroup": "/", "domain.memory.limit_bytes": size, "limitation.reason": "node_exhausted", "limitation.scope": "node", "domain.account.outside_bytes": nil,
	}, want{
		"victims.0.pid": pidOf(t, h.early), "victims.0.cmdline": scene.Balloon(40), "diagnosis.culprit.cgroup": "/early.service",
	})
	h.ebpf.In(t).WaitEvent(want{"kind": "oom_kill", "workload.cgroup": "/early.service"}).Expect(t, h.triggerOf(t, hostPID))
}

// triggerOf is what an event must say of the task that allocated, going by the kernel's report of a victim's kill.
// That is usually a balloon, but one of the node's daemons can come first. A sibling's process must not be shown.
func (h *host) triggerOf(t *testing.T, victimHostPID int) want {
	before, _, found := strings.Cut(scene.Shell(t, "dmesg"), ",pid="+strconv.Itoa(victimHostPID)+",")
	threads := regexp.MustCompile(` PID: (\d+) `).FindAllStringSubmatch(before, -1)
	if !found || threads == nil {
		t.Fatalf("the kernel's log has no report of the kill of %d", victimHostPID)
	}
	thread := "/proc/" + threads[len(threads)-1][1]
	// A sibling's balloon is gone by now, and its files with it.
	cgroups, _ := os.ReadFile(thread + "/cgroup")
	own := regexp.MustCompile(":" + h.node.Root.Path + "(/.*)").FindSubmatch(cgroups)
	if own == nil {
		return want{"trigger": nil}
	}
	// The first number is the pid on the host, and the second is the pid on the node.
	pid, _ := strconv.Atoi(regexp.MustCompile(`NStgid:\s+\d+\s+(\d+)`).FindStringSubmatch(scene.Read(t, thread+"/status"))[1])
	return want{"trigger.pid": pid, "trigger.cgroup": string(own[1])}
}

// sufferFromSibling has the sibling take memory until the kernel kills a smaller process of the node.
func (h *host) sufferFromSibling(t *testing.T, cgroup string, arrange func(), balloon string) {
	node, sibling := h.node.In(t), h.sibling.In(t)
	c := node.NewCgroup(cgroup, limits{})
	victim := node.Start(c, "echo 1000 >/proc/self/oom_score_adj; exec "+scene.Balloon(24))
	c.WaitUsage(24)
	hostPID := c.PIDs()[0]
	arrange()
	greedy := sibling.NewCgroup("/greedy.service", limits{})
	sibling.Start(greedy, "exec "+balloon)
	victim.WaitKilled()
	greedy.Remove()
	h.expect(t, cgroup, want{"domain.cgroup": "/", "limitation.reason": "node_exhausted", "diagnosis.culprit": nil},
		want{"domain.account.outside_bytes": between{64 * mib, 512 * mib}, "processes.0.pid": between{1, 999}, "diagnosis.cause": "unknown"})
	inCgroup, trigger := want{"kind": "oom_kill", "workload.cgroup": cgroup}, h.triggerOf(t, hostPID)
	h.fallback.In(t).WaitEvent(inCgroup).Expect(t, want{"trigger": nil})
	h.tracepoint.In(t).WaitEvent(inCgroup).Expect(t, trigger)
	kill := h.ebpf.In(t).WaitEvent(inCgroup)
	kill.Expect(t, trigger)
	if message := kill.Text("diagnosis.message"); !strings.Contains(message, "other containers") {
		t.Errorf("the diagnosis is %q", message)
	}
	for _, p := range kill.List("processes") {
		if p.Int("rss_bytes") > 64*mib || p.Text("cgroup") == "" {
			t.Errorf("a process of the sibling is listed: %s", p)
		}
	}
}

func (h *host) limitAbove(t *testing.T) {
	var size int64
	h.sufferFromSibling(t, "/under.service", func() { size = limit(t, h.machines, 96) }, "oomwhy balloon 999M --step 16M --interval 100ms")
	h.expect(t, "/under.service", want{"domain.memory.limit_bytes": size}, nil)
}

func (h *host) hostRunsOut(t *testing.T) {
	h.sufferFromSibling(t, "/guest.service", func() {}, "oomwhy balloon 2G --step 16M --interval 100ms")
}

func (h *host) userspaceKills(t *testing.T) {
	node, sibling := h.node.In(t), h.sibling.In(t)
	// A script's process is named after its file.
	killer := t.TempDir() + "/earlyoom"
	if err := os.WriteFile(killer, []byte("#!/bin/sh\nkill -9 $1\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	killWithin := func(n *scene.Node) (victim, sender int) {
		victim = pidOf(t, n.Start(n.NewCgroup("/idle.service", limits{}), "exec sleep 1000"))
		p := n.Start(n.NewCgroup("/earlyoom.service", limits{}), "exec "+killer+" "+strconv.Itoa(victim))
		p.Wait()
		return victim, pidOf(t, p)
	}
	killWithin(sibling)
	victim, sender := killWithin(node)
	h.ebpf.In(t).WaitEvent(want{"kind": "userspace_kill"}).Expect(t, want{
		"workload.cgroup": "/idle.service", "victims.0.pid": victim, "sender.pid": sender, "sender.cgroup": "/earlyoom.service",
	})

	c := node.NewCgroup("/seen-from-the-host.service", limits{})
	pidOf(t, node.Start(c, "exec sleep 1000"))
	scene.Shell(t, killer+" "+strconv.Itoa(c.PIDs()[0]))
	h.ebpf.In(t).WaitEvent(want{"workload.cgroup": node.PathOf(c)}).Expect(t, want{"sender.comm": "earlyoom", "sender.pid": nil, "sender.cgroup": nil})
	if kills := h.ebpf.Events(want{"kind": "userspace_kill"}); len(kills) != 2 {
		t.Errorf("want two userspace kills, got %v", kills)
	}
}

func (h *host) pressure(t *testing.T) {
	const reader = "/reader.service"
	node, sibling := h.node.In(t), h.sibling.In(t)
	own := node.NewCgroup(reader, limits{Limit: 8})
	read := func(n *scene.Node, c *scene.Cgroup) {
		scene.DropCaches(t)
		n.Start(c, "dd if=/data/big of=/dev/null bs=64k count=512").Wait()
	}
	read(sibling, sibling.NewCgroup(reader, limits{Limit: 8}))
	time.Sleep(2 * time.Second)
	for _, d := range []*scene.NodeDaemon{h.ebpf, h.fallback} {
		d.In(t).Workload(reader).Expect(t, want{"pressure.low": 0})
	}
	read(node, own)
	for _, d := range []*scene.NodeDaemon{h.ebpf, h.fallback} {
		scene.Eventually(t, "the node's own pressure", func() bool { return d.In(t).Workload(reader).Int("pressure.low") > 0 })
	}
}

func (h *host) whileDown(t *testing.T) {
	h.ebpf.Crash()
	h.fallback.Crash()
	for i, n := range []*scene.Node{h.sibling.In(t), h.node.In(t), h.sibling.In(t)} {
		n.Start(n.NewCgroup("/missed-"+strconv.Itoa(i), limits{Limit: 4}), "exec "+scene.Hog(16)).WaitKilled()
	}
	ebpf, fallback := h.ebpf.Daemon, h.fallback.Daemon
	ebpf.Launch()
	fallback.Start()
	ebpf.WaitReady()
	time.Sleep(scene.GapTime)
	before := []string{"/early.service", "/under.service", "/guest.service"}
	expectJournal(t, ebpf, append(before, "/missed-1"))
	expectJournal(t, h.tracepoint.Daemon, append(before, "/missed-1"))
	if scene.Unified() {
		before = append(before, "daemon_down 1")
	}
	expectJournal(t, fallback, before)
}

// expectJournal compares the cgroups of a daemon's OOM kills, and its gaps.
func expectJournal(t *testing.T, d *scene.Daemon, expected []string) {
	t.Helper()
	var got []string
	for _, e := range scene.ParseLines(t, d.In(t).Client("tail", "--json", "--after=0")) {
		switch e.Text("kind") {
		case "oom_kill":
			got = append(got, e.Text("workload.cgroup"))
		case "gap":
			got = append(got, e.Text("gap.cause")+" "+strconv.FormatInt(e.Int("gap.lost"), 10))
		}
	}
	if !slices.Equal(got, expected) {
		t.Errorf("%v has %q, want %q", d.Flags, got, expected)
	}
}

func TestAWarningOfTheNodesOwnLimit(t *testing.T) {
	node := scene.NewNode(t, "/machines/one", limits{Limit: 96})
	d := node.NewService("--source=fallback")
	d.Start()
	node.Start(node.NewCgroup("/leak.service", limits{}), "exec oomwhy balloon 200M --step 1M --interval 250ms")
	d.WaitEvent(want{"kind": "warning"}).Expect(t, want{
		"workload.cgroup": "/leak.service", "warning.capacity_bytes": 96 * mib, "domain.cgroup": "/", "domain.memory.limit_bytes": 96 * mib,
	})
}

// A daemon that was given only a part of the tree by mistake must say so, and must not take other kills for a sibling's.
func TestAPartOfTheTreeIsNoNode(t *testing.T) {
	home := scene.NewCgroup(t, "/monitoring/oomwhy", limits{})
	for name, wrapper := range map[string][]string{
		"its own container": slices.Concat(scene.InCgroupNamespace(home), []string{"unshare", "-p", "-f"}, scene.After(scene.MountOwnCgroups()+"; mount -t proc proc /proc")),
		"one slice":         append(scene.InCgroupNamespace(home), scene.After("mount --bind "+scene.MemoryRoot()+"/monitoring "+scene.MemoryRoot())...),
	} {
		t.Run(name, func(t *testing.T) {
			d := scene.NewDaemon(t)
			d.Wrapper = wrapper
			d.Start()
			if status := d.Client("status"); !strings.Contains(status, "only a part") {
				t.Errorf("no warning in\n%s", status)
			}
			d.WaitEvent(want{"workload.container_id": scene.KillOne(t)})
		})
	}
}
