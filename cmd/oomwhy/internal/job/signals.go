package job

import (
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"
)

// relay passes signals on. The command stays in exec's process group, so that
// pipelines, Ctrl-Z and fg work as they do without exec.
type relay struct {
	signals chan os.Signal
	// interrupted means that Ctrl-C was seen. Read it after forward has returned.
	interrupted bool
}

func catchSignals() *relay {
	r := &relay{signals: make(chan os.Signal, 16)}
	signal.Notify(r.signals, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM, unix.SIGWINCH)
	// Catching it would undo nohup for the command.
	if !signal.Ignored(unix.SIGHUP) {
		signal.Notify(r.signals, unix.SIGHUP)
	}
	// A closed stderr must not cost the exit status.
	signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE)
	return r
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
			r.signals = catchSignals().signals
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
