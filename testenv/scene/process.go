package scene

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Process is a running program.
type Process struct {
	PID  int
	t    testing.TB
	cmd  *exec.Cmd
	done chan struct{}

	stdout, stderr lockedBuffer
}

// Balloon is a command that grows to a size in MiB at once, and stays.
func Balloon(size int) string {
	return fmt.Sprintf("oomwhy balloon %dM --step 8M --interval 0 --hold 1h", size)
}

// Hog is a small and quick command that needs a size in MiB for a moment.
func Hog(size int) string { return fmt.Sprintf("dd if=/dev/zero of=/dev/null bs=%dM count=1", size) }

// Start runs a script in the cgroup as a container's first process: pid 1 of a
// namespace of its own, with an oom_score_adj of 0. Use "exec" to make a
// command that process.
func (c *Cgroup) Start(script string) *Process {
	c.t.Helper()
	cmd := exec.Command("sh", "-c", `echo 0 >"$0/cgroup.procs" && echo 0 >/proc/self/oom_score_adj || exit 99`+"\n"+script, c.Dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID}
	return Start(c.t, cmd)
}

// Start runs a command, and kills it when the test ends.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, cmd: cmd, done: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.stdout
	}
	cmd.Stderr, cmd.WaitDelay = &p.stderr, time.Second
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	p.PID = cmd.Process.Pid
	go func() {
		_ = cmd.Wait()
		close(p.done)
	}()
	t.Cleanup(func() { p.Stop(syscall.SIGKILL) })
	return p
}

// Wait returns the exit status as a shell would: 137 after SIGKILL.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(Patience):
		p.t.Fatalf("%s did not end\n%s", p.cmd, p.Stderr())
	}
	if status := p.cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal())
	}
	return p.cmd.ProcessState.ExitCode()
}

// WaitKilled fails the test unless the process dies of SIGKILL.
func (p *Process) WaitKilled() {
	p.t.Helper()
	if status := p.Wait(); status != 137 {
		p.t.Fatalf("%s: exit status %d, want 137\n%s", p.cmd, status, p.Stderr())
	}
}

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal os.Signal) { _ = p.cmd.Process.Signal(signal) }

// Stop sends a signal and returns the exit status.
func (p *Process) Stop(signal os.Signal) int {
	p.t.Helper()
	p.Signal(signal)
	return p.Wait()
}

// Running says whether the process has not ended.
func (p *Process) Running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// Stdout is what the process has written so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr is what the process has complained of so far.
func (p *Process) Stderr() string { return p.stderr.String() }

type lockedBuffer struct {
	mutex  sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(data []byte) (int, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.buffer.Write(data)
}

func (b *lockedBuffer) String() string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.buffer.String()
}
