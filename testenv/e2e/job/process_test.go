//go:build guest

package job_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

func TestWhatTheCommandInherits(t *testing.T) {
	p := start(t, `trap '' HUP; echo in | V=set taskset 2 oomwhy exec --name kin sh -c '
		cat; echo "$V" "$1"; echo three >&3; echo err >&2; kill -HUP $$
		echo adj $(cat /proc/self/oom_score_adj); grep Cpus_allowed_list /proc/self/status; echo fds $(ls /proc/self/fd)
		grep -q oomwhy-exec-kin /proc/$$/cgroup && ! grep -q oomwhy /proc/$PPID/cgroup && exit 7' sh --name 3>&1`)
	expect(t, p, 7, "in\nset --name\nthree\nadj 0\nCpus_allowed_list:\t1\nfds 0 1 2 3 4\n")
	if !strings.HasPrefix(p.Stderr(), "err\noomwhy: job kin: ") {
		t.Errorf("stderr is %q", p.Stderr())
	}
}

func TestStatuses(t *testing.T) {
	expect(t, start(t, "oomwhy exec -- nosuch"), 127, "cannot run nosuch")
	expect(t, start(t, "oomwhy exec -- /plan.json"), 126, "permission denied")
	expect(t, start(t, "oomwhy exec --report /nosuch/r -- true"), 125, "give --report")
	scene.Write(t, reportFile, "an earlier run's")
	expect(t, start(t, "oomwhy exec --name a/b --report "+reportFile+" -- true"), 125)
	if stale := scene.Read(t, reportFile); stale != "" {
		t.Errorf("a job that never ran left the report %q", stale)
	}
	expect(t, start(t, "oomwhy exec --memory-limit lots -- true"), 125, "such as 64M")
	expect(t, start(t, "oomwhy exec --parent /nosuch -- true"), 125, "there is no cgroup")
	expect(t, start(t, "oomwhy exec --cpuset 7 -- true"), 125, "has only 0-1")
	expect(t, start(t, "oomwhy exec --report "+reportFile+" -- sh -c 'kill -KILL $$'"), 137)
	report(t).Expect(t, scene.Want{"oom_killed": false, "signal": "SIGKILL", "limitation": nil})
	expectNoCgroups(t)
}

func TestSignalsArePassedOn(t *testing.T) {
	p := start(t, `exec oomwhy exec -- sh -c 'for s in INT HUP USR1; do trap "echo got $s" $s; done; echo up; while :; do sleep 600 & wait; done'`)
	awaitOutput(t, p, "up")
	for name, signal := range map[string]syscall.Signal{"INT": syscall.SIGINT, "HUP": syscall.SIGHUP, "USR1": syscall.SIGUSR1} {
		p.Signal(signal)
		awaitOutput(t, p, "got "+name)
	}
	p.Signal(syscall.SIGTERM)
	expect(t, p, 143, "CPU time")
	expectNoCgroups(t)
}

func TestIgnoredSignalsStayIgnored(t *testing.T) {
	const show = "grep SigIgn /proc/self/status"
	for _, setup := range []string{":", "trap '' INT", "trap '' HUP INT CONT TSTP TTIN TTOU"} {
		want := scene.Shell(t, setup+"; exec env "+show)
		expect(t, start(t, setup+"; exec oomwhy exec -- "+show), 0, want)
	}
}

func TestSignalsThatMakeGoDumpArePassedOn(t *testing.T) {
	signals := []syscall.Signal{
		syscall.SIGQUIT, syscall.SIGILL, syscall.SIGTRAP, syscall.SIGBUS, syscall.SIGFPE, syscall.SIGSEGV, syscall.SIGSTKFLT, syscall.SIGSYS,
	}
	var traps string
	for _, signal := range signals {
		traps += fmt.Sprintf(`trap "echo got %d" %[1]d; `, int(signal))
	}
	p := start(t, "exec oomwhy exec --report "+reportFile+" -- sh -c '"+traps+"echo up; while :; do sleep 600 & wait; done'")
	awaitOutput(t, p, "up")
	for _, signal := range signals {
		p.Signal(signal)
		awaitOutput(t, p, fmt.Sprintf("got %d\n", int(signal)))
	}
	p.Signal(syscall.SIGABRT)
	expect(t, p, 134, "CPU time")
	report(t).Expect(t, scene.Want{"signal": "SIGABRT"})
	expectNoCgroups(t)
}

// inTerminal runs a script as the leader of a new terminal, and returns its keyboard.
func inTerminal(t *testing.T, script string) (*scene.Process, *os.File) {
	t.Helper()
	scene.Shell(t, "[ -e /dev/pts/ptmx ] || { mkdir -p /dev/pts; mount -t devpts devpts /dev/pts; }")
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { keyboard.Close() })
	number, err := unix.IoctlGetUint32(int(keyboard.Fd()), unix.TIOCGPTN)
	if err != nil || unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0) != nil {
		t.Fatal("cannot unlock the terminal", err)
	}
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	cmd := exec.Command("sh", "-c", script)
	cmd.Stdin, cmd.SysProcAttr = terminal, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	return scene.Start(t, cmd), keyboard
}

// exec is stopped while Ctrl-C is typed, so that a second copy could not merge with the first.
func TestCtrlCArrivesOnce(t *testing.T) {
	p, keyboard := inTerminal(t, `exec oomwhy exec -- sh -c 'trap "echo interrupt" INT; trap "echo alarm" ALRM
		read line; echo read $line; while :; do sleep 600 & wait; done'`)
	fmt.Fprint(keyboard, "typed\n")
	awaitOutput(t, p, "read typed")
	p.Signal(syscall.SIGSTOP)
	fmt.Fprint(keyboard, "\x03")
	awaitOutput(t, p, "interrupt")
	p.Signal(syscall.SIGCONT)
	p.Signal(syscall.SIGALRM)
	awaitOutput(t, p, "alarm")
	p.Signal(syscall.SIGTERM)
	expect(t, p, 143)
	if n := strings.Count(p.Stdout(), "interrupt"); n != 1 {
		t.Errorf("the command was interrupted %d times", n)
	}
}

func TestCtrlZThenCtrlC(t *testing.T) {
	p, keyboard := inTerminal(t, `exec 4>&2 2>/dev/tty; set -m; trap : INT
		oomwhy exec -- sh -c 'echo up; read line; echo read $line; exec sleep 600' 2>&4; echo stopped $?; fg; exit $?`)
	awaitOutput(t, p, "up")
	fmt.Fprint(keyboard, "\x1a")
	awaitOutput(t, p, "stopped 148")
	fmt.Fprint(keyboard, "typed\n")
	awaitOutput(t, p, "read typed")
	fmt.Fprint(keyboard, "\x03")
	expect(t, p, 130, "CPU time")
	expectNoCgroups(t)
}
