package top

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

const (
	// The alternate screen, no cursor, and no wrapping, in case the terminal
	// thinks a character wider than we do.
	enterScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l"
	leaveScreen = "\x1b[?7h\x1b[?25h\x1b[?1049l"
)

// takeOver puts the terminal in raw mode on a screen of its own.
func takeOver(in, out *os.File) (restore func(), err error) {
	saved, err := term.MakeRaw(int(in.Fd()))
	if err != nil {
		return nil, fmt.Errorf("set up the terminal: %w", err)
	}
	fmt.Fprint(out, enterScreen)
	return func() {
		fmt.Fprint(out, leaveScreen)
		_ = term.Restore(int(in.Fd()), saved) // It fails only once the terminal is gone.
	}, nil
}

// draw overwrites the screen line by line, in one write, so that it does not flicker.
func draw(out io.Writer, lines []string) error {
	_, err := io.WriteString(out, "\x1b[H\x1b[2K"+strings.Join(lines, "\r\n\x1b[2K"))
	return err
}

// readKeys sends what is typed until ctx ends or the terminal closes. It polls
// first, because a blocked read would outlive top and steal the shell's next key.
func readKeys(ctx context.Context, in *os.File, typed chan<- []key) {
	const patienceMillis = 100
	fds := []unix.PollFd{{Fd: int32(in.Fd()), Events: unix.POLLIN}}
	buffer := make([]byte, 4096)
	for ctx.Err() == nil {
		ready, err := unix.Poll(fds, patienceMillis)
		if errors.Is(err, unix.EINTR) || err == nil && ready == 0 || ctx.Err() != nil {
			continue
		}
		n, err := in.Read(buffer)
		if err != nil {
			return
		}
		send(ctx, typed, splitKeys(string(buffer[:n])))
	}
}

func send[T any](ctx context.Context, to chan<- T, value T) {
	select {
	case to <- value:
	case <-ctx.Done():
	}
}
