//go:build guest

// Package incidents runs real programs out of memory, does what the diagnosis says, and sees that the incident ends.
package incidents

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

type (
	want = scene.Want
	// settings are typed as a diagnosis gives them in its changes.
	settings = map[string]string
)

// onDisk starts a command on the disk that `guest -runtimes` attaches.
const onDisk = "PATH=/usr/bin:/usr/sbin exec /bin/chroot /data "

var screens = flag.Bool("screens", false, "log each incident's `explain` screen and JSON")

func TestMain(m *testing.M) { scene.Main(m) }

type incident struct {
	name     string
	settings settings
	// load returns once the work is done or something has been killed.
	load  func(*trial)
	cause string
	// changes are the settings that the diagnosis must change, in order.
	changes string
	fields  want
	// says and never are patterns for the message with its fix, and shows is one for the screen.
	says, never, shows string
}

// trial is one run of an incident's load.
type trial struct {
	*testing.T
	*scene.Cgroup
	settings settings
	// firstLasted is how long it took to be killed before the changes, or 0 in that first run.
	firstLasted time.Duration
	killsBefore int64
}

func newTrial(t *testing.T, name string, s settings) *trial {
	limit, _ := strconv.Atoi(strings.TrimSuffix(s["limit"], "Mi"))
	unit := "/system.slice/" + strings.ReplaceAll(name, " ", "-") + ".service"
	return &trial{T: t, Cgroup: scene.NewCgroup(t, unit, scene.Limits{Limit: limit}), settings: s, killsBefore: scene.KernelKills(t)}
}

// start puts the settings in place of their {names}.
func (r *trial) start(variables, command string) *scene.Process {
	script := variables + " " + onDisk + command
	for name, value := range r.settings {
		script = strings.ReplaceAll(script, "{"+name+"}", value)
	}
	return r.Start(script)
}

func (r *trial) killed() bool { return scene.KernelKills(r.T) > r.killsBefore }

// until waits for a condition, and is false if a kill came first.
func (r *trial) until(what string, holds func() bool) bool {
	r.Helper()
	scene.Within(r.T, 4*time.Minute, what, func() bool {
		time.Sleep(100 * time.Millisecond)
		return r.killed() || holds()
	})
	return !r.killed()
}

// endure is for a load that never ends. After the changes it must last twice as long as it did before.
func (r *trial) endure(p *scene.Process) {
	began := time.Now()
	if r.until("a kill", func() bool { return !p.Running() || r.firstLasted > 0 && time.Since(began) > 2*r.firstLasted }) && !p.Running() {
		r.Fatalf("it ended with status %d\n%s%s", p.Wait(), p.Stdout(), p.Stderr())
	}
}

// finish waits for a job, which must succeed unless there is a kill.
func (r *trial) finish(p *scene.Process) {
	if r.until("the job's end", func() bool { return !p.Running() }) && p.Wait() != 0 && !r.killed() {
		r.Fatalf("it ended with status %d\n%s%s", p.Wait(), p.Stdout(), p.Stderr())
	}
}

// daemons watch the same incidents, one on each source.
type daemons struct{ ebpf, fallback *scene.Daemon }

func mountPrograms(t testing.TB) {
	if _, err := os.Stat("/data/usr/bin/node"); err != nil {
		t.Fatalf("%v; these tests need `guest -runtimes`, as in `make test SUITES=incidents`", err)
	}
	scene.Shell(t, `[ -e /data/app ] || {
		for dir in proc sys dev; do mount --rbind /$dir /data/$dir; done
		mount -t tmpfs tmpfs /data/tmp; mkdir -p /data/dev/shm; mount -t tmpfs tmpfs /data/dev/shm
		cp -r /payload/incidents /data/app; chmod -R a+rX /data/app; chmod 777 /data/run
	}`)
}

// setUp runs some commands once outside any limit. That charges their files to the root cgroup:
// a service would read them again and again near its limit, which takes minutes under emulation.
func setUp(t *testing.T, commands ...string) daemons {
	mountPrograms(t)
	d := daemons{scene.NewDaemon(t, "--source=ebpf"), scene.NewDaemon(t, "--source=fallback")}
	d.ebpf.Launch()
	d.fallback.Launch()
	for _, command := range commands {
		scene.Shell(t, onDisk+command)
	}
	d.ebpf.WaitReady()
	d.fallback.WaitReady()
	t.Cleanup(func() { scene.ValidateEvents(t, d.ebpf.Stdout()) })
	return d
}

func (d daemons) try(t *testing.T, incidents ...incident) {
	for _, in := range incidents {
		changed, lasted := maps.Clone(in.settings), time.Duration(0)
		diagnosed := t.Run(in.name, func(t *testing.T) {
			r, began := newTrial(t, in.name, in.settings), time.Now()
			if in.load(r); !r.until("the kill", func() bool { return time.Since(began) > time.Minute }) {
				lasted = time.Since(began)
			} else {
				t.Fatal("the incident was not as arranged: nothing was killed")
			}
			for _, change := range d.expect(t, in, want{"kind": "oom_kill", "workload.cgroup": r.Path}).List("diagnosis.changes") {
				changed[change.Text("setting")] = change.Text("value")
			}
		})
		if diagnosed && lasted > 0 && in.changes != "" {
			t.Run(in.name+" with its changes", func(t *testing.T) {
				r := newTrial(t, in.name+" changed", changed)
				r.firstLasted = lasted
				if in.load(r); r.killed() {
					t.Errorf("it was killed again with %v", changed)
				}
			})
		}
	}
}

// expect checks the first event of an incident on both sources, and returns that of eBPF.
func (d daemons) expect(t *testing.T, in incident, which want) scene.JSON {
	e, other := d.ebpf.In(t).WaitEvent(which), d.fallback.In(t).WaitEvent(which)
	screen := d.ebpf.In(t).Client("explain", fmt.Sprint(e.Int("seq")))
	for _, e := range []scene.JSON{e, other} {
		words := e.Text("diagnosis.message") + " " + e.Text("diagnosis.fix")
		t.Logf("%s: %s: %s", e.Text("source"), e.Text("diagnosis.cause"), words)
		if cause := e.Text("diagnosis.cause"); cause != in.cause && (cause != "unknown" || e.Text("source") == "ebpf") {
			t.Errorf("%s: the cause is %q, want %q", e.Text("source"), cause, in.cause)
		}
		if e.Text("diagnosis.fix") == "" || in.never != "" && regexp.MustCompile(in.never).MatchString(words) {
			t.Errorf("%s: the fix is missing, or matches %q", e.Text("source"), in.never)
		}
		if *screens {
			t.Logf("event %s/%s %s", in.name, e.Text("source"), strings.Join(strings.Fields(e.String()), " "))
		}
	}
	if *screens {
		t.Logf("\n%s", screen)
	}
	var changed []string
	for _, change := range e.List("diagnosis.changes") {
		changed = append(changed, change.Text("setting"))
	}
	if strings.Join(changed, " ") != in.changes {
		t.Errorf("it changes %q, want %q", changed, in.changes)
	}
	if !regexp.MustCompile(in.says).MatchString(e.Text("diagnosis.message") + " " + e.Text("diagnosis.fix")) {
		t.Errorf("the diagnosis does not match %q", in.says)
	}
	if !regexp.MustCompile(in.shows).MatchString(screen) {
		t.Errorf("nothing matches %q in\n%s", in.shows, screen)
	}
	for path, value := range in.fields {
		if !e.Matches(want{path: value}) {
			t.Errorf("%s = %v, want %v", path, e.Get(path), value)
		}
	}
	return e
}
