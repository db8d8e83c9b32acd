//go:build guest

package incidents

import (
	"fmt"
	"maps"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

const mib = scene.MiB

// failure is a program that runs out of memory with no kill or, with no fields, one that only looks so.
type failure struct {
	name string
	// before is shell code that comes before the command, and may set its variables.
	before, command string
	settings        settings
	// livesOn is for a program that does not end.
	livesOn bool
	fields  want
	// changes are the settings that the diagnosis must change, in order. says is a pattern for its screen.
	changes, says string
	// skipChanges leaves out the run with the changes.
	skipChanges bool
}

func oomErrorsOf(r *trial) want { return want{"kind": "oom_error", "workload.cgroup": r.Path} }

// fail runs each program, and again with the changes that its diagnosis gives. It expects one event of each failure, and no other.
func fail(t *testing.T, d *scene.Daemon, failures ...failure) {
	for _, f := range failures {
		changed := settings{"limit": "512Mi"}
		maps.Copy(changed, f.settings)
		if t.Run(f.name, func(t *testing.T) { maps.Copy(changed, f.run(newTrial(t, f.name, changed), d.In(t))) }) && f.changes != "" && !f.skipChanges {
			t.Run(f.name+" with its changes", func(t *testing.T) {
				r := newTrial(t, f.name+" changed", changed)
				r.finish(r.start(f.before, f.command))
				if events := settled(d.In(t), oomErrorsOf(r)); len(events) > 0 || r.killed() {
					t.Errorf("it ran out again with %v: %v", changed, events)
				}
			})
		}
	}
}

// settled returns the events that match, of all that the kernel has recorded so far. The daemon catches up before it answers.
func settled(d *scene.Daemon, which want) []scene.JSON {
	d.Status()
	// The journal's writer releases an event a moment later.
	time.Sleep(300 * time.Millisecond)
	return d.Events(which)
}

func (f failure) run(r *trial, d *scene.Daemon) (changed settings) {
	p := r.start(f.before, f.command)
	if f.livesOn {
		r.until("an event", func() bool { return len(d.Events(oomErrorsOf(r))) > 0 || !p.Running() })
	} else if r.until("its end", func() bool { return !p.Running() }); p.Wait() == 0 && f.fields != nil {
		r.Fatalf("the incident was not as arranged: it ended well\n%s", p.Stderr())
	}
	r.Logf("it said: %.300s", p.Stdout()+p.Stderr())
	if f.fields == nil {
		if events := settled(d, oomErrorsOf(r)); len(events) > 0 {
			r.Errorf("got %v", events)
		}
		return nil
	}
	e := d.WaitEvent(oomErrorsOf(r))
	screen := d.Client("explain", fmt.Sprint(e.Int("seq")))
	if *screens {
		r.Logf("\n%s%s", screen, strings.Join(strings.Fields(e.String()), " "))
	}
	e.Expect(r.T, f.fields)
	e.Expect(r.T, want{"oom_error.ended": !f.livesOn})
	if !regexp.MustCompile(f.says).MatchString(strings.Join(strings.Fields(screen), " ")) {
		r.Errorf("nothing matches %q in\n%s", f.says, screen)
	}
	var names []string
	changed = settings{}
	for _, change := range e.List("diagnosis.changes") {
		names, changed[change.Text("setting")] = append(names, change.Text("setting")), change.Text("value")
	}
	if strings.Join(names, " ") != f.changes {
		r.Errorf("it changes %v, want %q", changed, f.changes)
	}
	if events := settled(d, oomErrorsOf(r)); len(events) != 1 {
		r.Errorf("one failure gave %d events", len(events))
	}
	return changed
}

const quickJava = "java -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -cp /app "

func startForErrors(t *testing.T) *scene.Daemon {
	mountPrograms(t)
	scene.Shell(t, "cp /payload/classes/* /data/app")
	d := scene.StartDaemon(t, "--source=ebpf")
	if unseen := d.Status().List("unseen"); regexp.MustCompile("SIGKILL|JVM").MatchString(fmt.Sprint(unseen)) {
		t.Fatalf("the daemon does not see %v", unseen)
	}
	t.Cleanup(func() { scene.ValidateEvents(t, d.Stdout()) })
	return d
}

var (
	javaNeed = failure{
		name: "java need", command: quickJava + "-Xmx{-Xmx} Errors need", settings: settings{"-Xmx": "24m"}, changes: "-Xmx",
		fields: want{"oom_error.limit": "java_heap", "oom_error.limit_bytes": 24 * mib, "oom_error.exit_status": 1, "diagnosis.cause": "heap_setting"},
	}
	nodeNeed = failure{
		name: "node need", command: "node --max-old-space-size={--max-old-space-size} /app/catalog.js", settings: settings{"--max-old-space-size": "16"},
		fields: want{"oom_error.limit": "v8_heap", "oom_error.limit_bytes": 16 * mib}, changes: "--max-old-space-size",
	}
	// A shell counts in KiB.
	pythonLimitAS = failure{
		name: "python LimitAS", before: "n={LimitAS}; ulimit -v $((${n%M} * 1024));", command: "python3 -S /app/refused.py buffer 300", settings: settings{"LimitAS": "200M"},
		fields:  want{"oom_error.limit": "address_space", "oom_error.limit_bytes": 200 * mib, "oom_error.requested_bytes": scene.Between{300 * mib, 301 * mib}},
		changes: "LimitAS",
	}
	fullTmpfs = failure{
		name: "full tmpfs", before: "mount -o remount,size={size} /data/dev/shm;", command: "python3 -S /app/refused.py shared 8", settings: settings{"size": "4m"},
		fields: want{"oom_error.limit": "tmpfs", "oom_error.limit_bytes": 4 * mib, "oom_error.signal": "SIGBUS", "oom_error.mount": "shm"}, changes: "size",
	}
	handled = failure{name: "handled refusal", before: "ulimit -v 200000;", command: "python3 -S /app/refused.py handled 1024"}
)

// TestErrorsBriefly has one row for each mechanism.
func TestErrorsBriefly(t *testing.T) {
	d := startForErrors(t)
	once := func(f failure) failure { f.skipChanges = true; return f }
	fail(t, d, once(nodeNeed), pythonLimitAS, once(fullTmpfs), handled, once(javaNeed), failure{
		name: "java direct lives on", command: quickJava + "-XX:MaxDirectMemorySize=16m Errors direct on", livesOn: true, changes: "-XX:MaxDirectMemorySize", skipChanges: true,
		fields: want{"oom_error.limit": "java_direct", "oom_error.limit_bytes": 16 * mib},
	})
	metrics := d.Metrics()
	if scene.Sum(t, metrics, "oomwhy_node_oom_errors_total") != 5 || scene.Sum(t, metrics, "oomwhy_oom_errors_total", `limit="v8_heap"`) != 1 ||
		scene.Sum(t, metrics, "oomwhy_node_oom_events_total") != 0 {
		t.Error("the metrics do not count five errors and no kill")
	}
	if report := d.Client("report"); !strings.Contains(report, "java-need.service") || strings.Contains(report, "wasteful") {
		t.Errorf("the report is\n%s", report)
	}
}

func TestErrorsOfTheKernel(t *testing.T) {
	const python = "python3 -S /app/refused.py "
	sysctl := func(name string) string { return "echo {vm." + name + "} >/proc/sys/vm/" + name + ";" }
	d := startForErrors(t)
	hugePages := func(how string) failure {
		return failure{
			name: how, before: sysctl("nr_hugepages"), command: python + how + " 16", settings: settings{"vm.nr_hugepages": "2"},
			fields: want{"oom_error.limit": "huge_pages", "oom_error.limit_bytes": 4 * mib}, changes: "vm.nr_hugepages",
		}
	}
	scene.Set(t, "/proc/sys/vm/nr_hugepages", 0)
	fail(t, d, pythonLimitAS, fullTmpfs, handled, hugePages("huge"), hugePages("huge-unreserved"), failure{
		name: "a GiB under LimitAS", before: "ulimit -v 500000;", command: python + "buffer 1024", says: "asked for 1 GiB at once",
		fields: want{"oom_error.limit": "address_space", "oom_error.requested_bytes": scene.Between{1024 * mib, 1025 * mib}},
	}, failure{
		name: "LimitDATA", before: "n={LimitDATA}; ulimit -d $((${n%M} * 1024));", command: python + "buffer 100", settings: settings{"LimitDATA": "50M"},
		fields: want{"oom_error.limit": "address_space", "oom_error.setting": "RLIMIT_DATA"}, changes: "LimitDATA",
	}, failure{
		name: "a leak under LimitAS", before: "ulimit -v 60000;", command: python + "leak 0", says: "Either python3 leaks",
		fields: want{"oom_error.limit": "address_space", "diagnosis.trend": "steady_growth"},
	}, failure{
		name: "absurd", command: python + "buffer 76000", fields: want{"oom_error.limit": "overcommit"}, says: "asked for 74 GiB at once",
	}, failure{
		name: "java under LimitAS", before: "n={LimitAS}; [ $n = infinity ] || ulimit -v $((${n%M} * 1024));", command: quickJava + "-Xmx32m Errors none",
		settings: settings{"LimitAS": "700M"}, fields: want{"oom_error.limit": "address_space"}, changes: "LimitAS",
	}, failure{name: "truncated file", command: python + "truncated 1"},
		failure{name: "crash", command: "python3 -S -c 'import os; os.abort()'"},
		failure{name: "exit status", before: "ulimit -v 200000;", command: "python3 -S -c 'raise MemoryError'"},
	)
	t.Run("map count", func(t *testing.T) {
		scene.Set(t, "/proc/sys/vm/max_map_count", 65530)
		fail(t, d, failure{
			name: "mappings", before: sysctl("max_map_count"), command: python + "mappings 3000", settings: settings{"vm.max_map_count": "2000"},
			fields: want{"oom_error.limit": "map_count", "oom_error.limit_count": 2000}, changes: "vm.max_map_count",
		})
	})
	t.Run("strict overcommit", func(t *testing.T) {
		scene.Set(t, "/proc/sys/vm/overcommit_ratio", 50)
		scene.Set(t, "/proc/sys/vm/overcommit_memory", 2)
		strict := want{"oom_error.limit": "overcommit", "oom_error.setting": "vm.overcommit_memory=2"}
		fail(t, d, failure{name: "a GiB", command: python + "buffer 1024", fields: strict}, failure{
			name: "what fits", before: sysctl("overcommit_ratio"), command: python + "buffer 400", settings: settings{"vm.overcommit_ratio": "50"},
			fields: strict, changes: "vm.overcommit_ratio",
		})
	})
}

func TestErrorsOfRuntimes(t *testing.T) {
	d := startForErrors(t)
	heap := want{"oom_error.limit": "java_heap", "oom_error.limit_bytes": 24 * mib}
	fail(t, d, javaNeed, nodeNeed, failure{
		name: "node options", before: "SECRET=hunter2 NODE_OPTIONS='--report-dir hunter2 --max-old-space-size=24'", command: "node /app/server.js 1",
		fields: want{"oom_error.limit": "v8_heap", "oom_error.limit_bytes": 24 * mib, "diagnosis.trend": "steady_growth"}, says: "only delay a leak",
	}, failure{
		name: "java G1 lives on", command: "java -XX:+UseG1GC -XX:+PerfDisableSharedMem -cp /app -Xmx24m Errors need on", livesOn: true, fields: heap, changes: "-Xmx", skipChanges: true,
	}, failure{
		name: "java kills itself", command: `sh -c "` + quickJava + `-Xmx24m '-XX:OnOutOfMemoryError=kill -9 %p' Errors need; exit 1"`, fields: heap, changes: "-Xmx", skipChanges: true,
	}, failure{
		name: "java one array", command: quickJava + "-Xmx200m Errors one", fields: want{"oom_error.limit": "java_heap"}, says: "never filled",
	}, failure{
		name: "java direct", command: quickJava + "-Xmx64m -XX:MaxDirectMemorySize={-XX:MaxDirectMemorySize} Errors direct", settings: settings{"-XX:MaxDirectMemorySize": "16m"},
		fields: want{"oom_error.limit": "java_direct", "oom_error.limit_bytes": 16 * mib}, changes: "-XX:MaxDirectMemorySize",
	}, failure{
		name: "java metaspace", command: quickJava + "-Xmx64m -XX:MaxMetaspaceSize={-XX:MaxMetaspaceSize} Errors classes", settings: settings{"-XX:MaxMetaspaceSize": "1m"},
		fields: want{"oom_error.limit": "java_metaspace", "oom_error.limit_bytes": 1 * mib}, changes: "-XX:MaxMetaspaceSize",
	}, failure{
		// By then NUMA balancing has put most of its pages aside.
		name: "java direct late", command: quickJava + "-Xmx64m -XX:MaxDirectMemorySize=16m Errors direct-late", changes: "-XX:MaxDirectMemorySize", skipChanges: true,
		fields: want{"oom_error.limit": "java_direct", "oom_error.limit_bytes": 16 * mib},
	}, failure{name: "java fails otherwise", command: quickJava + "Errors other"},
		failure{name: "java collects direct buffers", command: quickJava + "-XX:MaxDirectMemorySize=16m Errors direct-garbage"},
		failure{name: "node aborts", command: "node -e 'process.abort()'"},
		failure{name: "ordinary starts", command: "sh -c 'java -version && node -e 0'"},
	)
	if stream := d.Stdout(); strings.Contains(stream, "hunter2") {
		t.Errorf("there is a secret in\n%s", stream)
	}
	t.Run("restart loop", func(t *testing.T) {
		r := newTrial(t, "java loop", nil)
		for range 3 {
			if status := r.start("", quickJava+"-Xmx24m -XX:+ExitOnOutOfMemoryError Errors need").Wait(); status != 3 {
				t.Fatalf("it exited with %d", status)
			}
		}
		scene.Eventually(t, "three events", func() bool { return len(d.Events(oomErrorsOf(r))) >= 3 })
		if all := settled(d.In(t), oomErrorsOf(r)); len(all) != 3 || len(scene.Select(all, heap)) != 3 {
			t.Errorf("three failures gave %v", all)
		}
	})
	t.Run("a thousand times", func(t *testing.T) {
		r := newTrial(t, "java catches", nil)
		p := r.start("", quickJava+"-Xmx24m Errors catch on")
		r.until("the last error", func() bool { return strings.Contains(p.Stdout(), "caught") && len(d.Events(oomErrorsOf(r))) > 0 })
		p.Stop(syscall.SIGTERM)
		var thrown int64
		var all []scene.JSON
		scene.Eventually(t, "every error to be counted", func() bool {
			all, thrown = d.Events(oomErrorsOf(r)), 0
			for _, e := range all {
				thrown += e.Int("oom_error.count")
			}
			return thrown >= 1000
		})
		if len(all) > 3 || thrown != 1000 {
			t.Errorf("%d events count %d errors", len(all), thrown)
		}
	})
}

func TestErrorsAreForeseen(t *testing.T) {
	d := startForErrors(t)
	scene.NewCgroup(t, "/system.slice", scene.Limits{})
	for _, collector := range []string{"Serial", "G1"} {
		t.Run(collector, func(t *testing.T) {
			t.Parallel()
			d, name := d.In(t), "java leak "+collector
			failure{
				name: name, command: "java -XX:+Use" + collector + "GC -Xmx64m -cp /app Errors leak on", livesOn: true, says: "only delay a leak",
				fields: want{"oom_error.limit": "java_heap", "diagnosis.cause": "heap", "diagnosis.trend": "steady_growth"},
			}.run(newTrial(t, name, settings{"limit": "900Mi"}), d)
			unit := strings.ReplaceAll(name, " ", "-") + ".service"
			warnings, failed := d.Events(want{"kind": "warning", "workload.unit": unit}), d.WaitEvent(want{"kind": "oom_error", "workload.unit": unit})
			if len(warnings) != 1 || warnings[0].Int("seq") > failed.Int("seq") || warnings[0].Text("warning.limit") != "java_heap" {
				t.Fatalf("the warnings before it are %v", warnings)
			}
			d.WaitEvent(want{"kind": "profile", "profile.kill_seq": failed.Int("seq")})
			t.Logf("it ran out at %s, after\n%s", failed.Text("time"), d.Client("explain", fmt.Sprint(warnings[0].Int("seq"))))
		})
		t.Run(collector+" with garbage", func(t *testing.T) {
			t.Parallel()
			r := newTrial(t, "java garbage "+collector, settings{"limit": "256Mi"})
			p := r.start("", "java -XX:+Use"+collector+"GC -Xmx48m -cp /app App churn")
			time.Sleep(40 * time.Second)
			if events := settled(d.In(t), want{"workload.cgroup": r.Path}); len(events) > 0 || !p.Running() {
				t.Errorf("a heap that is collected again and again gave %v\n%s", events, p.Stderr())
			}
		})
	}
}
