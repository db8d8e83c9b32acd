package job

import (
	"os"
	"os/signal"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// relay passes signals on. The command stays in exec's process group, so that
// pipelines, Ctrl-Z and fg work as they do without exec.
type relay struct {
	signals chan os.Signal
	// interrupted means that Ctrl-C was seen. Read it after forward has returned.
	interrupted bool
}

var (
	// dumping are the signals at which a Go program prints its goroutines and
	// exits. Catching them leaves a real fault in exec as it is.
	dumping = []os.Signal{
		unix.SIGQUIT, unix.SIGILL, unix.SIGTRAP, unix.SIGABRT, unix.SIGBUS, unix.SIGFPE, unix.SIGSEGV, unix.SIGSTKFLT, unix.SIGSYS,
	}
	// ordinary are the others that exec passes on.
	ordinary = []os.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM, unix.SIGWINCH}
	// ignoredByCaller is read before main catches any signal. Go tells only of
	// these two: it puts its own handler on most others before any code can look.
	ignoredByCaller = slices.DeleteFunc([]os.Signal{unix.SIGHUP, unix.SIGINT}, func(s os.Signal) bool { return !signal.Ignored(s) })
)

// newRelay leaves the ordinary signals for catchAll, so that they can still end
// an exec that waits to open its report.
func newRelay() *relay {
	r := &relay{signals: make(chan os.Signal, len(dumping)+len(ordinary))}
	signal.Notify(r.signals, dumping...)
	return r
}

// catchAll takes over every signal that exec passes on.
func (r *relay) catchAll() {
	signal.Notify(r.signals, slices.Concat(dumping, ordinary)...)
	// A closed stderr must not cost the exit status.
	signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE)
}

// keepIgnored ignores the signals that the caller did, so that the next program
// to be started inherits that.
func keepIgnored() {
	for _, s := range ignoredByCaller {
		signal.Ignore(s)
	}
}

// stopDumping gives the dumping signals the kernel's default action, which
// os/signal cannot do.
func stopDumping() {
	const maskBytes = 8
	// A struct sigaction of zeros means SIG_DFL.
	var action [5]uintptr
	for _, caught := range dumping {
		if s, ok := caught.(unix.Signal); ok {
			_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(s), uintptr(unsafe.Pointer(&action)), 0, maskBytes, 0, 0)
		}
	}
}

// early returns a signal that came before there was a command, and would have ended it.
func (r *relay) early() (unix.Signal, bool) {
	for len(r.signals) > 0 {
		if s, ok := (<-r.signals).(unix.Signal); ok && s != unix.SIGWINCH {
			return s, true
		}
	}
	return 0, false
}

// forward runs until ended is closed.
func (r *relay) forward(command *os.Process, ended <-chan struct{}) {
	for {
		select {
		case s := <-r.signals:
			if !fromTerminal(s, command.Pid) {
				_ = command.Signal(s)
			} else if s == unix.SIGINT {
				r.interrupted = true
			}
		case <-ended:
			// Stop returns once the signals under way are in the channel.
			caught := r.signals
			r.signals = make(chan os.Signal, 1)
			r.catchAll()
			signal.Stop(caught)
			for len(caught) > 0 {
				r.interrupted = (<-caught == unix.SIGINT && inForeground()) || r.interrupted
			}
			return
		}
	}
}

// fromTerminal says whether the command has had this signal already. Go does
// not tell who sent one, so it goes by whether the terminal could have.
func fromTerminal(s os.Signal, pid int) bool {
	if s != unix.SIGINT && s != unix.SIGQUIT && s != unix.SIGWINCH {
		return false
	}
	group, err := unix.Getpgid(pid)
	return (err != nil || group == unix.Getpgrp()) && inForeground()
}

func inForeground() bool {
	terminal, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(terminal)
	foreground, err := unix.IoctlGetUint32(terminal, unix.TIOCGPGRP)
	return err == nil && int(foreground) == unix.Getpgrp()
}

// dieOfInterrupt ends exec as Ctrl-C ended the command: a shell leaves its loop
// only for a child that died of the signal.
func dieOfInterrupt() {
	signal.Reset(unix.SIGINT)
	_ = unix.Kill(os.Getpid(), unix.SIGINT)
	// Another thread may take it. As pid 1, none does.
	time.Sleep(time.Second)
}
