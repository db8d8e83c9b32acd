package unwind

import (
	"errors"
	"net"
	"os"
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"
)

func connect(t *testing.T, samplerVersion uint32) (daemon, unwinder *Conn) {
	t.Helper()
	t.Chdir(t.TempDir())
	listener, err := net.ListenUnix(Network, &net.UnixAddr{Name: "socket"})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if !IsAt("socket") || IsAt(".") {
		t.Error("the socket is not told from a directory")
	}
	daemon, dialErr := Dial("socket", samplerVersion, []int{int(os.Stdin.Fd()), int(os.Stderr.Fd())})
	accepted, acceptErr := listener.AcceptUnix()
	if err := errors.Join(dialErr, acceptErr); err != nil {
		t.Fatal(err)
	}
	if unwinder, err = NewConn(accepted); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { daemon.Close(); unwinder.Close() })
	return daemon, unwinder
}

func TestAConversation(t *testing.T) {
	daemon, unwinder := connect(t, 7)
	maps, err := unwinder.Maps(7)
	if len(maps) != 2 || err != nil {
		t.Fatal(maps, err)
	}
	sent := &Stack{Sample: 1 << 63, Whole: true, Frames: []Frame{{File: "libc.so.6", Place: 0xa1e34}, {"loads", "json.py", 8, true}}}
	largest := &Stack{Sample: 1<<64 - 1}
	for range 2 * MaxFrames {
		largest.Frames = append(largest.Frames, Frame{strings.Repeat("\x1b", 999), strings.Repeat("x", 999), 1<<64 - 1, true})
	}
	if err := errors.Join(unwinder.Ready(), unwinder.Send(sent), unwinder.Send(largest), unwinder.Fail(errors.New("no\nkprobes")), unwinder.Close()); err != nil {
		t.Fatal(err)
	}
	for _, want := range []*Stack{nil, sent} {
		if got, err := daemon.Receive(); err != nil || !cmp.Equal(got, want) {
			t.Errorf("got %+v, %v, want %+v", got, err, want)
		}
	}
	if got, err := daemon.Receive(); err != nil || len(got.Frames) != MaxFrames {
		t.Errorf("the largest stack came as %+v, %v", got, err)
	}
	if _, err := daemon.Receive(); err == nil || err.Error() != "no\ufffdkprobes" {
		t.Errorf("the failure came as %v", err)
	}
	if _, err := daemon.Receive(); !errors.Is(err, ErrEnded) {
		t.Errorf("the end came as %v", err)
	}
}

func TestAnotherReleaseIsRefused(t *testing.T) {
	_, unwinder := connect(t, 7)
	if _, err := unwinder.Maps(8); err == nil || !strings.Contains(err.Error(), "another release") {
		t.Error(err)
	}
}

func FuzzStack(f *testing.F) {
	f.Add((&Stack{Sample: 9, Frames: []Frame{{Function: "f", File: "a.py", Place: 8}}}).appendTo(nil))
	f.Add([]byte{1, 1, 3, 0, 0x1b, 0xff, 0, 0, 0})
	f.Fuzz(func(t *testing.T, message []byte) {
		s, err := parseStack(message)
		if err != nil {
			return
		}
		for _, frame := range s.Frames {
			if text := frame.Function + frame.File; len(text) > 2*maxText || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) }) {
				t.Errorf("got %q", text)
			}
		}
		if again, err := parseStack(s.appendTo(nil)); err != nil || len(s.Frames) > MaxFrames || !cmp.Equal(s, again) {
			t.Errorf("%+v came back as %+v, %v", s, again, err)
		}
	})
}
