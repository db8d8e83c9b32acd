package api

import (
	"io/fs"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func expectError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

func expectMode(t *testing.T, path string, want fs.FileMode) {
	t.Helper()
	info, err := os.Stat(path)
	must(t, err)
	if info.Mode().Perm() != want {
		t.Errorf("%s has mode %o, want %o", path, info.Mode().Perm(), want)
	}
}

func TestTheSocketIsBornPrivate(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0))
	path := socketPath(t)
	listener := mustListen(t, path, "")
	expectMode(t, path, 0o600)
	expectMode(t, filepath.Dir(path), 0o755)
	must(t, listener.Close())
	if _, err := os.Lstat(path); !os.IsNotExist(err) {
		t.Errorf("after Close: %v", err)
	}
}

func TestAGroupGetsThroughWhateverTheUmask(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	gid := os.Getgid()
	if os.Geteuid() == 0 {
		gid = 4321
	}
	path := filepath.Join(socketPath(t), "deeper.sock")
	mustListen(t, path, strconv.Itoa(gid))
	expectMode(t, path, 0o660)
	expectMode(t, filepath.Dir(path), 0o755)
	expectMode(t, filepath.Dir(filepath.Dir(path)), 0o755)
	var stat syscall.Stat_t
	must(t, syscall.Stat(path, &stat))
	if int(stat.Gid) != gid {
		t.Errorf("the socket's group is %d, want %d", stat.Gid, gid)
	}
}

func TestADirectoryThatKeepsTheGroupOutIsRefused(t *testing.T) {
	path := socketPath(t)
	must(t, os.Mkdir(filepath.Dir(path), 0o700))
	for gid, advice := range map[int]string{os.Getgid(): "chmod g+x", os.Getgid() + 1: "chmod o+x"} {
		_, err := listen(path, strconv.Itoa(gid))
		expectError(t, err, advice)
	}
	expectMode(t, filepath.Dir(path), 0o700)
}

func TestGroupNames(t *testing.T) {
	lookup := func(name string) (*user.Group, error) {
		if name == "ops" {
			return &user.Group{Gid: "42"}, nil
		}
		return nil, user.UnknownGroupError(name)
	}
	noFile := func(string) (*user.Group, error) {
		return nil, &fs.PathError{Op: "open", Path: "/etc/group", Err: syscall.ENOENT}
	}
	if gid, err := groupID("ops", lookup); gid != 42 || err != nil {
		t.Errorf("by name: %d, %v", gid, err)
	}
	if gid, err := groupID("7", noFile); gid != 7 || err != nil {
		t.Errorf("by number: %d, %v", gid, err)
	}
	for _, name := range []string{"dev", "-1", "4294967295"} {
		_, err := groupID(name, lookup)
		expectError(t, err, "there is no group")
	}
	_, err := groupID("ops", noFile)
	expectError(t, err, "/etc/group: no such file or directory; give its number")
}

func TestOnlyAStaleSocketIsReplaced(t *testing.T) {
	path := socketPath(t)
	first := mustListen(t, path, "").(*net.UnixListener)
	_, err := listen(path, "")
	expectError(t, err, "another daemon is listening")

	first.SetUnlinkOnClose(false)
	must(t, first.Close())
	must(t, mustListen(t, path, "").Close())

	must(t, os.WriteFile(path, []byte("precious"), 0o600))
	_, err = listen(path, "")
	expectError(t, err, "not a socket")
	if content, err := os.ReadFile(path); string(content) != "precious" {
		t.Errorf("the file now holds %q, %v", content, err)
	}
}

func TestBadPathsAreRefusedByServerAndClient(t *testing.T) {
	for path, text := range map[string]string{
		"":                                       "the path of a file",
		"@oomwhy-test":                           "the path of a file",
		socketPath(t) + strings.Repeat("x", 108): "107 bytes",
	} {
		_, err := listen(path, "")
		expectError(t, err, text)
		_, err = NewClient(path).Status(t.Context())
		expectError(t, err, text)
	}
}
