//go:build guest

// Package diagnosis arranges incidents whose cause is known, and checks what the
// built binary says of each.
package diagnosis

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

type (
	want   = scene.Want
	limits = scene.Limits
)

var screens = flag.Bool("screens", false, "log each kill's `explain` screen and JSON")

func TestMain(m *testing.M) {
	scene.RequireGuest()
	if steps := os.Getenv(stepsVariable); steps != "" {
		fmt.Fprintln(os.Stderr, runSteps(steps))
		os.Exit(1)
	}
	scene.Main(m)
}

// row is one incident.
type row struct {
	name string
	// notOnV1 is why the incident cannot happen on cgroup v1, if it cannot.
	notOnV1 string
	// fallbackMayNotKnow is why the fallback may say "unknown", if it may. Otherwise it must name the cause.
	fallbackMayNotKnow string
	arrange            func(t *testing.T) outcome
}

// outcome is the event that an incident should make.
type outcome struct {
	victim *scene.Cgroup
	// cause is what both sources must say. If it is empty, the fallback is held to what eBPF said.
	cause string
	// arranged shows that the incident was the intended one, and diagnosed is what
	// the daemon should make of it. Both hold on eBPF; everywhere holds on both sources.
	arranged, diagnosed, everywhere want
	// holdings and uncounted are what the account is compared with, on both sources.
	holdings  holdings
	uncounted int
	// says and never are patterns for the message with its fix. The screen must not match never either.
	says, never string
	// check tests whatever else should hold on eBPF.
	check func(kill scene.JSON, screen string)
	// byUserspace marks a kill that only eBPF can see.
	byUserspace bool
}

// daemons watch the same incidents, one on each source.
type daemons struct{ ebpf, fallback *scene.Daemon }

func startDaemons(t *testing.T) daemons {
	d := daemons{scene.NewDaemon(t, "--source=ebpf"), scene.NewDaemon(t, "--source=fallback")}
	d.ebpf.Launch()
	d.fallback.Start()
	d.ebpf.WaitReady()
	return d
}

// killSpacing keeps every kill in the kernel's log, which describes only 10 in 5 s.
const killSpacing = 600 * time.Millisecond

func (d daemons) run(t *testing.T, rows []row) {
	for _, r := range rows {
		if r.notOnV1 != "" && !scene.Unified() {
			t.Logf("%q does not apply: %s", r.name, r.notOnV1)
			continue
		}
		t.Run(r.name, func(t *testing.T) {
			before := scene.KernelKills(t)
			o := r.arrange(t)
			spaced := time.After(killSpacing)
			d.expect(t, r, o)
			<-spaced
			if kills := scene.KernelKills(t) - before; kills != map[bool]int64{false: 1}[o.byUserspace] {
				t.Errorf("the incident was not as arranged: the kernel killed %d processes", kills)
			}
		})
	}
}

func (d daemons) expect(t *testing.T, r row, o outcome) {
	ebpf := d.ebpf.In(t)
	kill := waitKill(t, ebpf, o)
	if !kill.Matches(o.arranged) {
		t.Error("the incident was not as arranged")
		kill.Expect(t, o.arranged)
	}
	if o.cause == "" {
		o.cause = kill.Text("diagnosis.cause")
	}
	if cause := kill.Text("diagnosis.cause"); cause == "" || cause != o.cause {
		t.Errorf("eBPF gives the cause %q, want %q", cause, o.cause)
	}
	expectFields(t, kill, o.diagnosed)
	screen, words := explain(ebpf, kill), kill.Text("diagnosis.message")+" "+kill.Text("diagnosis.fix")
	if !regexp.MustCompile(o.says).MatchString(words) {
		t.Errorf("nothing matches %q in %q", o.says, words)
	}
	if o.never != "" && regexp.MustCompile(o.never).MatchString(words+"\n"+screen) {
		t.Errorf("something matches %q in %q or in\n%s", o.never, words, screen)
	}
	if o.check != nil {
		o.check(kill, screen)
	}
	if o.byUserspace {
		return
	}
	if cause := waitKill(t, d.fallback.In(t), o).Text("diagnosis.cause"); !fallbackAgrees(cause, o.cause, r.fallbackMayNotKnow != "") {
		t.Errorf("the fallback gives the cause %q, want %q", cause, o.cause)
	}
}

// waitKill returns an incident's event, after the checks that hold on every source.
func waitKill(t *testing.T, d *scene.Daemon, o outcome) scene.JSON {
	kind := map[bool]string{false: "oom_kill", true: "userspace_kill"}[o.byUserspace]
	kill := d.WaitEvent(want{"kind": kind, "workload.cgroup": o.victim.Path})
	t.Logf("%s: %s, %s, %d MiB, culprit %q, left behind %t: %s | %s", kill.Text("source"),
		kill.Text("diagnosis.cause"), kill.Text("diagnosis.trend"), kill.Int("diagnosis.bytes")/mib, kill.Text("diagnosis.culprit.cgroup"),
		kill.Get("diagnosis.left_behind") == true, kill.Text("diagnosis.message"), kill.Text("diagnosis.fix"))
	if *screens {
		t.Logf("\n%s\n%s", explain(d, kill), kill)
	}
	expectFields(t, kill, o.everywhere)
	if !o.byUserspace {
		for _, fault := range accountFaults(kill, o.holdings, o.uncounted) {
			t.Errorf("%s: the account has %s, in %v", kill.Text("source"), fault, kill.Get("domain.account"))
		}
	}
	return kill
}

func explain(d *scene.Daemon, kill scene.JSON) string {
	return d.Client("explain", strconv.FormatInt(kill.Int("seq"), 10))
}

// expectFields is Expect without the whole event, which -screens shows.
func expectFields(t *testing.T, kill scene.JSON, fields want) {
	t.Helper()
	for path, value := range fields {
		if !kill.Matches(want{path: value}) {
			t.Errorf("%s: %s = %v, want %v", kill.Text("source"), path, kill.Get(path), value)
		}
	}
}

func TestDiagnoses(t *testing.T) {
	early := startBystander(t, "early", false)
	d := startDaemons(t)
	// The plateau passes while the first rows run.
	plateau, spike := startPlateau(t)
	d.run(t, []row{
		{name: "four workers", arrange: standInWorkers},
		{name: "compilers", arrange: compilers},
		{name: "victim older than the daemon", arrange: early.kill},
		{name: "spike", arrange: spike},
	})
	// If -run left the spike out, the plateau would still hold a sixth of the node.
	plateau.Remove()
	d.run(t, []row{
		{name: "victim that did not allocate", arrange: func(t *testing.T) outcome { return startBystander(t, "late", false).kill(t) }},
		{name: "victim forked without exec", arrange: func(t *testing.T) outcome { return startBystander(t, "forked", true).kill(t) }},
		{name: "heap setting", arrange: heapSetting},
		{name: "heap setting that fits", arrange: heapSettingThatFits},
		{name: "pipes", arrange: pipes},
		{name: "sparse mappings", arrange: sparseMappings},
		{name: "sockets", arrange: sockets, notOnV1: "socket buffers do not count against a v1 memory limit"},
		{name: "locked file", arrange: lockedFile},
		{name: "tmpfs left behind", arrange: tmpfsLeftBehind},
		{name: "heap beside a little of everything", arrange: heapBesideOthers},
		{name: "limit lowered", arrange: limitLowered, notOnV1: "v1 refuses a limit below the usage"},
		{name: "leak after a harmless lowering", arrange: leakAfterLowering},
		{name: "leak into swap", arrange: leakIntoSwap},
		{name: "System V segment", arrange: segmentLeftBehind},
		{name: "huge pages", arrange: unusedHugePages},
		{name: "small huge page pool", arrange: smallHugePagePool},
		{name: "unkillable process", arrange: unkillableProcess},
		{name: "neighbour in swap", arrange: neighbourInSwap},
		{name: "balloon", arrange: balloon},
		{name: "zram", arrange: zram},
		{name: "NUMA", arrange: numa},
		{name: "earlyoom", arrange: earlyoom},
		{name: "secrets", arrange: d.secrets},
		{name: "cmdline flag", arrange: cmdlineFlag},
	})
	t.Run("the kernel's log agrees", func(t *testing.T) { scene.ExpectLogAgrees(t, d.ebpf.In(t).Events(want{"kind": "oom_kill"})) })
	scene.ValidateEvents(t, d.ebpf.Stdout())
	scene.ValidateEvents(t, d.fallback.Stdout())
}
