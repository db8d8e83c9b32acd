package unwind

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/internal/symbols"
)

const (
	// Socket is where the shipped units have the unwinder listen.
	Socket = "/run/oomwhy/unwinder.sock"
	// Network is that socket's type, which keeps messages apart.
	Network = "unixpacket"

	// version changes with the messages.
	version = 1
	maxMaps = 16
	// maxFailure bounds the text of a failure.
	maxFailure = 400
)

// Each of the unwinder's messages begins with one of these.
const (
	isReady = iota + 1
	isFailure
	isStack
)

// ErrEnded means that the other end hung up without a word, as it does when it is killed.
var ErrEnded = errors.New("it ended without a word, as it does when it is killed or reaches its memory cap")

// Conn is either end of a connection. One goroutine may read from it, and one may write.
type Conn struct {
	conn    *net.UnixConn
	in, out []byte
}

// NewConn refuses a peer of another user, since the maps show the kernel's addresses and the stacks show every workload's code.
func NewConn(conn *net.UnixConn) (*Conn, error) {
	raw, err := conn.SyscallConn()
	var peer *unix.Ucred
	var peerErr error
	if err == nil {
		err = raw.Control(func(fd uintptr) { peer, peerErr = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	}
	if err = errors.Join(err, peerErr); err == nil && peer.Uid != 0 && int(peer.Uid) != os.Geteuid() {
		err = fmt.Errorf("the other end of its socket belongs to the user %d", peer.Uid)
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return &Conn{conn: conn}, nil
}

// IsAt says whether there is a socket at a path. It does not connect, since that would start the unwinder.
func IsAt(socket string) bool {
	info, err := os.Stat(socket)
	return err == nil && info.Mode().Type() == fs.ModeSocket
}

func greeting(samplerVersion uint32) []byte {
	return binary.BigEndian.AppendUint32([]byte{version}, samplerVersion)
}

// Dial has the unwinder started, and sends it the sampler's maps. It does not wait.
func Dial(socket string, samplerVersion uint32, maps []int) (*Conn, error) {
	conn, err := net.DialUnix(Network, nil, &net.UnixAddr{Name: socket, Net: Network})
	if err != nil {
		return nil, err
	}
	c, err := NewConn(conn)
	if err != nil {
		return nil, err
	}
	if _, _, err := conn.WriteMsgUnix(greeting(samplerVersion), unix.UnixRights(maps...), nil); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Receive returns the next stack, or nil for the news that the unwinder is ready. An error is final.
func (c *Conn) Receive() (*Stack, error) {
	c.in = slices.Grow(c.in[:0], maxMessage)[:maxMessage]
	n, err := c.conn.Read(c.in)
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, unix.ECONNRESET):
		return nil, ErrEnded
	case err != nil:
		return nil, err
	case c.in[0] == isReady:
		return nil, nil
	case c.in[0] == isFailure:
		return nil, errors.New(symbols.Printable(string(c.in[1:n]), maxFailure))
	case c.in[0] == isStack:
		return parseStack(c.in[1:n])
	}
	return nil, errMalformed
}

// Maps returns the descriptors that Dial sent.
func (c *Conn) Maps(samplerVersion uint32) ([]int, error) {
	message, rights := make([]byte, 64), make([]byte, unix.CmsgSpace(4*maxMaps))
	n, rightsLength, _, _, err := c.conn.ReadMsgUnix(message, rights)
	if err != nil {
		return nil, fmt.Errorf("read the daemon's greeting: %w", err)
	}
	if !slices.Equal(message[:n], greeting(samplerVersion)) {
		return nil, errors.New("it is of another release than the daemon; install both from one, and restart the daemon")
	}
	controls, err := unix.ParseSocketControlMessage(rights[:rightsLength])
	if err != nil || len(controls) != 1 {
		return nil, errors.New("the daemon's maps did not arrive; allow the passing of BPF maps in any SELinux or AppArmor policy")
	}
	return unix.ParseUnixRights(&controls[0])
}

// AwaitHangUp returns when the daemon has no more use for the unwinder, or has died.
func (c *Conn) AwaitHangUp() { _, _ = io.Copy(io.Discard, c.conn) }

// Ready tells the daemon to hand the sampling over.
func (c *Conn) Ready() error { return c.send([]byte{isReady}) }

// Fail tells the daemon why it will get no stacks.
func (c *Conn) Fail(cause error) error {
	return c.send(append([]byte{isFailure}, symbols.Printable(cause.Error(), maxFailure)...))
}

// Send waits while the daemon is behind.
func (c *Conn) Send(s *Stack) error {
	c.out = s.appendTo(append(c.out[:0], isStack))
	return c.send(c.out)
}

func (c *Conn) send(message []byte) error {
	_, err := c.conn.Write(message)
	return err
}

// Close hangs up.
func (c *Conn) Close() error { return c.conn.Close() }
