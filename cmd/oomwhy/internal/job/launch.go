package job

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/collector/cmdline"
	"github.com/oomwhy/oomwhy/internal/mem"
	"github.com/oomwhy/oomwhy/internal/proc"
)

// LaunchFlag is the hidden flag of exec that must lead to Launch.
const LaunchFlag = "launch-fd"

// Exit statuses, as env and timeout have them.
const (
	// StatusFailed means that exec itself failed, and the command did not run.
	StatusFailed        = 125
	statusCannotExecute = 126
	statusNotFound      = 127
	statusSignalled     = 128
)

// launcher is a second copy of this program, which waits to be moved into the
// job's cgroups and then becomes the command. Go can run nothing between fork
// and exec, and v1 has no CLONE_INTO_CGROUP.
type launcher struct {
	*exec.Cmd
	link *os.File
}

func startLauncher(command []string) (*launcher, error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(ends[1])
	l := &launcher{link: os.NewFile(uintptr(ends[0]), "launcher")}
	l.Cmd = exec.Command("/proc/self/exe", append([]string{"exec", "--" + LaunchFlag, strconv.Itoa(ends[1]), "--"}, command...)...)
	l.Stdin, l.Stdout, l.Stderr = os.Stdin, os.Stdout, os.Stderr
	// ExtraFiles would take descriptor 3 from a caller that passes its own, as make does.
	_, err = unix.FcntlInt(uintptr(ends[1]), unix.F_SETFD, 0)
	if err == nil {
		err = l.Start()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start the command: %w", err), l.link.Close())
	}
	// Its start-up is over before it is moved, so none of that is charged to the job.
	if _, err := l.link.Read(make([]byte, 1)); err != nil {
		l.abandon()
		return nil, fmt.Errorf("start the command: its launcher ended with %s", l.ProcessState)
	}
	return l, nil
}

// release lets the command start, and returns why it could not.
func (l *launcher) release() string {
	defer l.link.Close()
	// A launcher that was killed meanwhile is found by Wait.
	_, _ = l.link.Write([]byte{0})
	complaint, _ := io.ReadAll(l.link)
	return string(complaint)
}

func (l *launcher) abandon() {
	_ = l.link.Close()
	_ = l.Wait()
}

// Launch is the launcher's side. It returns, with an exit status, only if the
// command could not be started.
func Launch(ctx context.Context, fd int, command []string) int {
	// The death signal and the affinity belong to the thread that calls execve.
	runtime.LockOSThread()
	// From here on, a signal does to the launcher what it would do to the command.
	signal.Reset(unix.SIGINT, unix.SIGTERM)
	keepIgnored()
	stopDumping()
	unix.CloseOnExec(fd)
	link := os.NewFile(uintptr(fd), "exec")
	defer link.Close()
	program, err := exec.LookPath(command[0])
	if errors.Is(err, exec.ErrDot) {
		err = nil
	}
	environment := os.Environ()
	if !awaitRelease(link) || (ctx.Err() != nil && !signal.Ignored(unix.SIGINT)) {
		return StatusFailed
	}
	if err == nil {
		err = syscall.Exec(program, command, environment)
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	fmt.Fprintf(link, "cannot run %s: %v", cmdline.Mask(command)[0], err)
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return statusNotFound
	}
	return statusCannotExecute
}

func awaitRelease(link *os.File) bool {
	_ = unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0)
	// An unkillable job would hang at its limit for ever.
	if mem.OrZero(proc.OOMScoreAdj("/proc", proc.Self)) == neverKilled {
		_ = proc.SetOOMScoreAdj(proc.Self, 0)
	}
	var before, after unix.CPUSet
	_ = unix.SchedGetaffinity(0, &before)
	if _, err := link.Write([]byte{0}); err != nil {
		return false
	}
	if _, err := link.Read(make([]byte, 1)); err != nil {
		return false
	}
	// Joining a cpuset undoes the caller's taskset before Linux 6.2.
	if unix.SchedGetaffinity(0, &after) == nil && widened(&before, &after) {
		_ = unix.SchedSetaffinity(0, &before)
	}
	return true
}

func widened(before, after *unix.CPUSet) bool {
	for i := range after {
		if after[i]&^before[i] != 0 {
			return true
		}
	}
	return false
}
