package main

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/oomwhy/oomwhy/internal/unwind"
)

const (
	inheritedFlag = "stdin"
	// systemd passes its socket as this descriptor.
	activatedSocket = 3
	acceptTime      = 10 * time.Second
)

// connection returns the daemon's, from stdin or from systemd's socket.
func connection(inherited bool) (*unwind.Conn, error) {
	conn, err := accept(inherited)
	if err != nil {
		return nil, err
	}
	local, ok := conn.(*net.UnixConn)
	if !ok {
		return nil, errors.New("its socket is not a Unix socket")
	}
	return unwind.NewConn(local)
}

func accept(inherited bool) (net.Conn, error) {
	if inherited {
		return net.FileConn(os.Stdin)
	}
	if os.Getenv("LISTEN_PID") != strconv.Itoa(os.Getpid()) {
		return nil, errors.New("the daemon starts it when it is needed: run `systemctl start oomwhy-unwinder.socket`, or without systemd give it --listen " + unwind.Socket)
	}
	listener, err := net.FileListener(os.NewFile(activatedSocket, "systemd's socket"))
	if err != nil {
		return nil, err
	}
	// A connection is waiting, unless somebody started the service by hand.
	defer time.AfterFunc(acceptTime, func() { _ = listener.Close() }).Stop()
	defer listener.Close()
	conn, err := listener.Accept()
	if errors.Is(err, net.ErrClosed) {
		err = errors.New("no daemon asked for it; the daemon starts it when it is needed")
	}
	return conn, err
}

// supervise does what systemd's socket does. A child's end gives all of its memory back, and its crash does not end the container.
func supervise(socket string, flags ...string) error {
	if info, err := os.Lstat(socket); err == nil && info.Mode().Type() == fs.ModeSocket {
		// If this fails, so does the next step.
		_ = os.Remove(socket)
	}
	syscall.Umask(0o077)
	listener, err := net.ListenUnix(unwind.Network, &net.UnixAddr{Name: socket, Net: unwind.Network})
	if err != nil {
		return err
	}
	stop, failed := make(chan os.Signal, 1), make(chan error, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT)
	go func() {
		for {
			conn, err := listener.AcceptUnix()
			if err != nil {
				failed <- err
				return
			}
			if err := runChild(conn, flags); err != nil {
				fmt.Fprintln(os.Stderr, "oomwhy-unwinder: the child ended:", err)
			}
		}
	}()
	select {
	case err = <-failed:
	case <-stop:
	}
	// This removes the socket, so that the daemon knows that there is no unwinder.
	return errors.Join(err, listener.Close())
}

func runChild(conn *net.UnixConn, flags []string) error {
	file, err := conn.File()
	_ = conn.Close()
	if err != nil {
		return err
	}
	child := &exec.Cmd{
		Path: "/proc/self/exe", Args: append([]string{os.Args[0], "--" + inheritedFlag}, flags...), Stdin: file, Stderr: os.Stderr,
		SysProcAttr: &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL},
	}
	err = child.Start()
	// Only the child may hold the connection, or the daemon would not see it die.
	_ = file.Close()
	if err != nil {
		return err
	}
	return child.Wait()
}
