package top

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/testenv/screentest"
)

// user sits at a pseudo-terminal on which top runs.
type user struct {
	*testing.T
	keyboard, terminal *os.File
	before             unix.Termios
	unread             string
	down               atomic.Bool
	inspections        atomic.Int32
	cancel             func()
	ended              chan error
}

func startTop(t *testing.T) *user {
	t.Setenv("TERM", "xterm")
	t.Setenv("NO_COLOR", "1")
	u := &user{T: t, ended: make(chan error, 1)}
	u.keyboard, u.terminal = screentest.Terminal(t, 80, 24)
	u.before = u.modes()
	top := Top{
		Order: ByRisk,
		Status: func(context.Context) (*event.Status, error) {
			if u.down.Load() {
				return nil, errors.New("no daemon")
			}
			return screentest.Status(), nil
		},
		Inspect: func(context.Context, string) (*event.WorkloadDetail, error) {
			detail := screentest.Detail(*screentest.Leak().Workload, "python3")
			detail.Processes[0].PID += int(u.inspections.Add(1))
			return detail, nil
		},
		LastEvent: func(_ context.Context, w event.WorkloadStatus) (*event.Event, error) {
			if w.LastKillSeq != 1 {
				return nil, errors.New("nothing happened to it")
			}
			return screentest.Leak(), nil
		},
	}
	ctx, cancel := context.WithCancel(t.Context())
	u.cancel = cancel
	go func() { u.ended <- top.Run(ctx, u.terminal, u.terminal) }()
	u.see("q quit")
	return u
}

func (u *user) must(err error) {
	u.Helper()
	if err != nil {
		u.Fatalf("%v; unread output: %q", err, u.unread)
	}
}

func (u *user) modes() unix.Termios {
	modes, err := unix.IoctlGetTermios(int(u.terminal.Fd()), unix.TCGETS)
	u.must(err)
	return *modes
}

func (u *user) press(keys string) {
	_, err := u.keyboard.WriteString(keys)
	u.must(err)
}

// see reads until text appears.
func (u *user) see(text string) {
	u.Helper()
	u.must(u.keyboard.SetReadDeadline(time.Now().Add(time.Minute)))
	buffer := make([]byte, 4096)
	for !strings.Contains(u.unread, text) {
		n, err := u.keyboard.Read(buffer)
		u.must(err)
		u.unread += string(buffer[:n])
	}
	_, u.unread, _ = strings.Cut(u.unread, text)
}

func (u *user) seeRestored() {
	u.Helper()
	u.see(leaveScreen)
	u.must(<-u.ended)
	if after := u.modes(); after != u.before {
		u.Errorf("the terminal was %+v and is %+v", u.before, after)
	}
}

func TestEveryExitRestoresTheTerminal(t *testing.T) {
	for name, leave := range map[string]func(*user){
		"q":       func(u *user) { u.press("q") },
		"ctrl-c":  func(u *user) { u.press("/\x03") },
		"context": func(u *user) { u.cancel() },
		"SIGHUP":  func(u *user) { u.must(syscall.Kill(os.Getpid(), syscall.SIGHUP)) },
	} {
		t.Run(name, func(t *testing.T) {
			u := startTop(t)
			if u.modes() == u.before {
				t.Error("the terminal is not raw")
			}
			leave(u)
			u.seeRestored()
		})
	}
}

func TestASession(t *testing.T) {
	u := startTop(t)
	u.press("e")
	u.see("nothing happened to it")
	u.press("j\r")
	u.see("598    26 MiB")
	u.see("OOM kill in shop/api-0/app")
	u.see("599    26 MiB") // It is kept up to date.
	u.press("\x1b")
	u.see("WORKLOAD")

	u.must(unix.IoctlSetWinsize(int(u.terminal.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Col: 120, Row: 30}))
	u.must(syscall.Kill(os.Getpid(), syscall.SIGWINCH))
	u.see("30Mi    24Mi") // The columns are further apart.

	u.down.Store(true)
	u.see("Stale, retrying: no daemon")
	u.down.Store(false)
	u.see("disk is full")
	u.press("q")
	u.seeRestored()
}
