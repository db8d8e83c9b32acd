//go:build guest

package receivers

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

const (
	// typedSecret is in each line of the file, which has a tab between arguments.
	typedSecret = "hunter2"
	secretLines = "/payload/secret-command-lines.tsv"
	// An event lists ten processes, and one is the hog.
	linesPerKill = 9
)

// startIdleAs starts this binary with exactly these arguments. It idles when it finds idleVariable.
func startIdleAs(t *testing.T, c *scene.Cgroup, args []string) *scene.Process {
	cmd := &exec.Cmd{Path: "/proc/self/exe", Args: args, Env: []string{idleVariable + "=1"}}
	p := scene.Start(t, cmd)
	scene.Write(t, c.Dir+"/cgroup.procs", p.PID)
	// The kernel does not weigh a process that it may not kill.
	scene.Write(t, fmt.Sprintf("/proc/%d/oom_score_adj", p.PID), 0)
	return p
}

const idleVariable = "IDLE_WITH_ANY_ARGUMENTS"

func init() {
	for os.Getenv(idleVariable) != "" {
		_ = syscall.Pause()
	}
}

func TestNoSecretOfACommandLineIsStoredOrSent(t *testing.T) {
	webhook, otlp := newReceiver(t), newReceiver(t)
	d := scene.NewDaemon(t, "--source=ebpf")
	sendTo(t, d, "json", webhook, otlp)
	d.Start()

	lines := strings.Split(scene.Read(t, secretLines), "\n")
	for batch := range slices.Chunk(lines, linesPerKill) {
		c, id := scene.NewContainer(t, scene.Limits{Limit: 48})
		var idlers []*scene.Process
		for _, line := range batch {
			idlers = append(idlers, startIdleAs(t, c, strings.Split(line, "\t")))
		}
		c.Start("echo 1000 >/proc/self/oom_score_adj; exec " + scene.Hog(64)).WaitKilled()
		kill := d.WaitEvent(want{"kind": "oom_kill", "workload.container_id": id})
		for i, p := range idlers {
			program, _, _ := strings.Cut(batch[i], "\t")
			listed := scene.Select(kill.List("processes"), want{"pid": p.PID})
			if len(listed) != 1 || !strings.HasPrefix(listed[0].Text("cmdline"), program+" ") {
				t.Errorf("%q is listed as %v, so the search for its secret shows nothing", batch[i], listed)
			}
			p.Stop(syscall.SIGKILL)
		}
	}
	awaitBacklog(t, d, 0)

	for place, content := range map[string]string{
		"stdout and the log": d.Stdout() + d.Stderr(), "the state directory": scene.Shell(t, "find "+d.StateDir+" -type f | xargs cat"),
		"the webhook": strings.Join(webhook.taken(), ""), "OTLP": strings.Join(otlp.taken(), ""), "exec's reports": execReports(t, lines),
	} {
		if strings.Contains(content, typedSecret) || !strings.Contains(content, "mount.cifs") {
			t.Errorf("%s must have the last program and no secret:\n%s", place, content)
		}
	}
}

// execReports returns all that exec says and stores of each line. Its PATH is empty, so that none of them runs.
func execReports(t *testing.T, lines []string) (said string) {
	report := t.TempDir() + "/report.json"
	scene.Shell(t, "touch "+report+"; chmod 644 "+report)
	// The last is a whole command that was quoted by mistake.
	for _, line := range append(slices.Clone(lines), "mysql -p"+typedSecret) {
		cmd := exec.Command("oomwhy", append([]string{"exec", "--report", report, "--"}, strings.Split(line, "\t")...)...)
		cmd.Env = []string{"PATH=" + t.TempDir()}
		p := scene.Start(t, cmd)
		if status := p.Wait(); status != 127 {
			t.Fatalf("%q: exec ended with %d: %s", line, status, p.Stderr())
		}
		said += p.Stderr() + scene.Read(t, report)
	}
	if mode := strings.TrimSpace(scene.Shell(t, "stat -c %a "+report)); mode != "600" {
		t.Errorf("the report has mode %s", mode)
	}
	return said
}
