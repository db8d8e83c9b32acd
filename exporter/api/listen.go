package api

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"
)

// maxSocketPath is the size of sockaddr_un's path, less its NUL.
const maxSocketPath = len(syscall.RawSockaddrUnix{}.Path) - 1

// listen binds the socket once. A socket left by a dead daemon is replaced; a live one, or any other file, is refused.
func listen(path, group string) (net.Listener, error) {
	if err := checkPath(path); err != nil {
		return nil, err
	}
	if err := MakeDir(filepath.Dir(path)); err != nil {
		return nil, err
	}
	if err := removeStale(path); err != nil {
		return nil, err
	}
	config := net.ListenConfig{Control: restrictToOwner}
	listener, err := config.Listen(context.Background(), "unix", path)
	if err != nil || group == "" {
		return listener, err
	}
	if err := share(path, group); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

func checkPath(path string) error {
	switch {
	case path == "" || path[0] == '@' || path[0] == 0:
		return errors.New("an abstract socket is open to every user: give the path of a file (--socket)")
	case len(path) > maxSocketPath:
		return fmt.Errorf("the path is longer than the kernel's limit of %d bytes: give a shorter one (--socket)", maxSocketPath)
	}
	return nil
}

// MakeDir makes what is missing of dir passable by all, whatever the umask.
// The socket's mode is the guard, and any client can tell whether it is there.
func MakeDir(dir string) error {
	_, err := os.Stat(dir)
	if !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
		return err
	}
	if err := MakeDir(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return os.Chmod(dir, 0o755)
}

func removeStale(path string) error {
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.Mode().Type() != fs.ModeSocket:
		return errors.New("something that is not a socket is there: move it, or choose another path (--socket)")
	}
	conn, err := net.Dial("unix", path)
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return os.Remove(path)
	case err != nil:
		return fmt.Errorf("cannot tell whether it is in use: %w", err)
	}
	conn.Close()
	return errors.New("another daemon is listening there: stop it, or choose another path (--socket)")
}

// restrictToOwner runs before bind, which gives the file the socket's own mode.
// So the file is never open to others, and the process's umask is left alone.
func restrictToOwner(_, _ string, conn syscall.RawConn) error {
	var chmodErr error
	err := conn.Control(func(fd uintptr) { chmodErr = syscall.Fchmod(int(fd), 0o600) })
	return errors.Join(err, chmodErr)
}
