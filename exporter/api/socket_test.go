package api

import (
	"net"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/rs/zerolog"
)

func serveSocket(t *testing.T, path, group string) (socket *Socket, stop func()) {
	socket, err := openSocket(path, group, zerolog.Nop(), 10*time.Millisecond)
	must(t, err)
	return socket, start(t, socket, nil, streamOf("ours", 1))
}

func trouble(s *Socket) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("waited in vain for", what)
		}
	}
}

func awaitStream(t *testing.T, path, want string) {
	t.Helper()
	eventually(t, "the stream "+want, func() bool {
		id, _, _ := NewClient(path).Head(t.Context())
		return id == want
	})
}

// moveOver puts another socket at path in one step, so that no check finds the path empty.
func moveOver(t *testing.T, path string) *net.UnixListener {
	other := mustListen(t, path+".other", "").(*net.UnixListener)
	must(t, os.Rename(path+".other", path))
	return other
}

func TestALostSocketIsMadeAgain(t *testing.T) {
	path := socketPath(t)
	_, stop := serveSocket(t, path, strconv.Itoa(os.Getgid()))
	for _, lose := range []func(){
		func() { must(t, os.Remove(path)) },
		func() { must(t, os.Rename(filepath.Dir(path), filepath.Dir(path)+".old")) },
		func() { must(t, moveOver(t, path).Close()) },
	} {
		lose()
		awaitStream(t, path, "ours")
		expectMode(t, path, 0o660)
	}
	stop()
	if _, err := os.Lstat(path); !os.IsNotExist(err) {
		t.Errorf("after the stop: %v", err)
	}
}

func TestALiveDaemonsSocketIsNeitherTakenNorRemoved(t *testing.T) {
	path := socketPath(t)
	socket, stop := serveSocket(t, path, "")
	for _, stopOurs := range []bool{false, true} {
		stopTheirs := start(t, moveOver(t, path), nil, streamOf("theirs", 1))
		eventually(t, "the refusal", func() bool { return trouble(socket) != nil })
		expectError(t, trouble(socket), "another daemon is listening")
		if stopOurs {
			stop()
			awaitStream(t, path, "theirs")
			return
		}
		stopTheirs()
		awaitStream(t, path, "ours")
		must(t, trouble(socket))
	}
}

func TestAFileInTheSocketsPlaceIsLeftAlone(t *testing.T) {
	path := socketPath(t)
	socket, stop := serveSocket(t, path, "")
	must(t, os.WriteFile(path+".other", []byte("precious"), 0o600))
	must(t, os.Rename(path+".other", path))
	eventually(t, "the refusal", func() bool { return trouble(socket) != nil })
	stop()
	if content, err := os.ReadFile(path); string(content) != "precious" {
		t.Errorf("the file now holds %q, %v", content, err)
	}
}
