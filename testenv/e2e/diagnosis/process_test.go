//go:build guest

package diagnosis

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

// These incidents are about what is said of a process.

// bystanderScript enters the cgroup $2, holds 4 MB and blocks on $3. If $1 is true, a fork of it does so.
const bystanderScript = `hold() { echo 0 >"$2/cgroup.procs"; data=$(printf %04000000d 0); echo ready; read line <>"$3"; }
if $1; then hold "$@" & wait; else hold "$@"; fi
`

// bystander is an idle process that dies when its neighbour allocates.
type bystander struct {
	parent, cgroup, neighbour *scene.Cgroup
	pid, ppid                 int
	cmdline                   string
	earliest, latest          time.Time
}

func startBystander(t *testing.T, name string, forked bool) bystander {
	path := "/" + name + ".slice"
	b := bystander{parent: scene.NewCgroup(t, path, limits{}), earliest: time.Now(), ppid: os.Getpid()}
	b.cgroup, b.neighbour = scene.NewCgroup(t, path+"/idle.service", limits{}), scene.NewCgroup(t, path+"/busy.service", limits{})
	script, blocker := "/tmp/"+name+".sh", "/tmp/"+name+".fifo"
	scene.Write(t, script, bystanderScript)
	scene.Shell(t, "mkfifo "+blocker)
	b.cmdline = "/bin/sh " + script + " *** *** ***"
	command := fmt.Sprintf("exec /bin/sh %s %t %s %s", script, forked, b.cgroup.Dir, blocker)
	p := waitReady(t, scene.NewCgroup(t, "/"+name+".scope", limits{}).Start(command))
	b.pid, b.latest = b.cgroup.PIDs()[0], time.Now()
	if forked {
		b.ppid = p.PID
	}
	return b
}

func (b bystander) kill(t *testing.T) outcome {
	// The neighbour fits only once the bystander is gone.
	setLimit(t, b.parent, int(b.cgroup.Usage()/mib)+15)
	trigger := b.neighbour.Start("echo -1000 >/proc/self/oom_score_adj; exec " + scene.Hog(16))
	for deadline := time.Now().Add(scene.Patience); errors.Is(unix.Rmdir(b.cgroup.Dir), unix.EBUSY); {
		if time.Now().After(deadline) {
			t.Fatal("the bystander was not killed")
		}
	}
	trigger.Wait()
	return outcome{
		victim:   b.cgroup,
		arranged: want{"victims.0.pid": b.pid, "trigger.pid": trigger.PID, "domain.cgroup": b.parent.Path},
		diagnosed: want{
			"victims.0.cmdline": b.cmdline, "victims.0.ppid": b.ppid, "victims.0.swap_bytes": 0, "victims.0.page_table_bytes": between{4 * page, mib},
		},
		check: func(kill scene.JSON, _ string) {
			const slack = 100 * time.Millisecond
			started, err := time.Parse(time.RFC3339Nano, kill.Text("victims.0.start_time"))
			if err != nil || started.Before(b.earliest.Add(-slack)) || started.After(b.latest.Add(slack)) {
				t.Errorf("the victim started at %q, want between %s and %s", kill.Text("victims.0.start_time"), b.earliest, b.latest)
			}
		},
	}
}

// Every secret starts with the same word.
const (
	secret        = "hunter2"
	harmless      = "--queue invoices"
	secretCmdline = "server " + harmless + " --password=" + secret + "a --token " + secret + "b https://user:" + secret + "c@host/db"
)

func killWithSecrets(t *testing.T) outcome {
	c, _ := scene.NewContainer(t, limits{Limit: 32})
	p := waitReady(t, c.Start("export API_KEY="+secret+"env; "+program(t, secretCmdline, "heap=16 pause heap=32")))
	letSample()
	p.Signal(unix.SIGUSR1)
	p.WaitKilled()
	return ownLimit(c, "heap", nil)
}

// expectNowhere checks all that a daemon has printed, stored or serves, once it has reported a kill.
func expectNowhere(t *testing.T, d *scene.Daemon, o outcome, text string) {
	t.Helper()
	d = d.In(t)
	kill := d.WaitEvent(want{"kind": "oom_kill", "workload.cgroup": o.victim.Path})
	places := map[string]string{"the events": d.Stdout(), "the log": d.Stderr(), "the metrics": d.Metrics(), "the status": d.Status().String()}
	stored := false
	err := fs.WalkDir(os.DirFS(d.StateDir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(d.StateDir + "/" + path)
		places[path] = string(content)
		stored = stored || strings.Contains(places[path], o.victim.Path)
		// A file that was being written may have been renamed since the listing.
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	if err != nil || !stored {
		t.Errorf("the kill cannot be read in the state directory, so a search there shows nothing: %v", err)
	}
	for place, content := range places {
		if strings.Contains(content, text) {
			t.Errorf("%s %v: %q is in %s", kill.Text("source"), d.Flags, text, place)
		}
	}
}

func (d daemons) secrets(t *testing.T) outcome {
	o := killWithSecrets(t)
	o.check = func(kill scene.JSON, _ string) {
		for _, path := range []string{"victims.0.cmdline", "processes.0.cmdline"} {
			if cmdline := kill.Text(path); cmdline != "server "+harmless+" --password=*** --token *** ***" {
				t.Errorf("%s = %q, want all but its secrets", path, cmdline)
			}
		}
		for _, daemon := range []*scene.Daemon{d.ebpf, d.fallback} {
			expectNowhere(t, daemon, o, secret)
			if strings.Contains(daemon.In(t).Metrics(), harmless) {
				t.Errorf("%v: a command line is in the metrics", daemon.Flags)
			}
		}
	}
	return o
}

func cmdlineFlag(t *testing.T) outcome {
	off, full := scene.NewDaemon(t, "--source=ebpf", "--cmdline", "off"), scene.NewDaemon(t, "--source=ebpf", "--cmdline", "full")
	off.Launch()
	full.Start()
	off.WaitReady()
	o := killWithSecrets(t)
	o.check = func(scene.JSON, string) {
		kill := want{"kind": "oom_kill", "workload.cgroup": o.victim.Path}
		expectFields(t, off.WaitEvent(kill), want{"victims.0.comm": "server", "victims.0.cmdline": nil, "processes.0.comm": "server", "processes.0.cmdline": nil})
		expectNowhere(t, off, o, harmless)
		expectNowhere(t, off, o, secret)
		expectFields(t, full.WaitEvent(kill), want{"victims.0.cmdline": secretCmdline, "processes.0.cmdline": secretCmdline})
		expectNowhere(t, full, o, secret+"env")
		if strings.Contains(full.Metrics(), secret) {
			t.Error("a full command line is in the metrics")
		}
	}
	return o
}
