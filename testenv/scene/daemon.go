package scene

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"slices"
	"sync/atomic"
	"testing"
)

var lastPort atomic.Int32

// Daemon is an `oomwhy run` with its own socket, state directory and port.
type Daemon struct {
	*Process
	Socket, StateDir, Address string
	// Program is the binary that runs as the daemon and as its clients.
	Program string
	// Wrapper is a command that the daemon's command line is appended to.
	Wrapper []string
	Flags   []string
	t       testing.TB
}

// NewDaemon prepares a daemon without starting it.
func NewDaemon(t testing.TB, flags ...string) *Daemon {
	dir := t.TempDir()
	return &Daemon{
		Socket: dir + "/sock", StateDir: dir + "/state", Address: fmt.Sprint("127.0.0.1:", 20000+lastPort.Add(1)),
		Program: "oomwhy", Flags: flags, t: t,
	}
}

// StartDaemon starts a daemon and waits until it is ready.
func StartDaemon(t testing.TB, flags ...string) *Daemon {
	t.Helper()
	d := NewDaemon(t, flags...)
	d.Start()
	return d
}

// In returns the same daemon, reporting failures to a subtest.
func (d *Daemon) In(t testing.TB) *Daemon {
	inner := *d
	inner.t = t
	return &inner
}

// Command is the daemon's command line. Whatever Flags does not set is as it ships.
func (d *Daemon) Command() *exec.Cmd {
	args := slices.Concat(d.Wrapper, []string{d.Program, "run", "--socket", d.Socket, "--state-dir", d.StateDir, "--web.listen-address", d.Address}, d.Flags)
	return exec.Command(args[0], args[1:]...)
}

// Launch starts the daemon, or starts it again, without waiting for it.
func (d *Daemon) Launch() {
	d.t.Helper()
	process := Start(d.t, d.Command())
	d.Process = process
	d.t.Cleanup(func() {
		if d.t.Failed() && d.Process == process {
			d.t.Logf("the daemon's log:\n%s", process.Stderr())
		}
	})
}

// Start is Launch and WaitReady.
func (d *Daemon) Start() {
	d.t.Helper()
	d.Launch()
	d.WaitReady()
}

// WaitReady waits until the daemon answers on its socket.
func (d *Daemon) WaitReady() {
	d.t.Helper()
	Eventually(d.t, "the daemon to be ready", func() bool {
		if !d.Running() {
			d.t.Fatalf("the daemon ended with status %d:\n%s", d.Wait(), d.Stderr())
		}
		_, err := Get("unix", d.Socket, "/v1/status")
		return err == nil
	})
}

// Get makes one HTTP request. Any status but 200 is an error.
func Get(network, address, path string) (string, error) {
	client := http.Client{Timeout: Patience, Transport: &http.Transport{
		DisableKeepAlives: true, DisableCompression: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}}
	response, err := client.Get("http://oomwhy" + path)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s: %s", path, response.Status, body)
	}
	return string(body), err
}

func (d *Daemon) get(network, address, path string) string {
	d.t.Helper()
	body, err := Get(network, address, path)
	if err != nil {
		d.t.Fatal(err)
	}
	return body
}

// ClientCommand is a client command aimed at this daemon.
func (d *Daemon) ClientCommand(args ...string) *exec.Cmd {
	return exec.Command(d.Program, append(args, "--socket", d.Socket, "--state-dir", d.StateDir)...)
}

// Client runs a client command and returns its output. The test fails if it does.
func (d *Daemon) Client(args ...string) string {
	d.t.Helper()
	client := Start(d.t, d.ClientCommand(args...))
	if status := client.Wait(); status != 0 {
		d.t.Fatalf("oomwhy %v: exit status %d\n%s", args, status, client.Stderr())
	}
	return client.Stdout()
}

// Status asks for the status.
func (d *Daemon) Status() JSON {
	d.t.Helper()
	return ParseJSON(d.t, d.get("unix", d.Socket, "/v1/status"))
}

// SourceOf returns a signal's entry in the status.
func (d *Daemon) SourceOf(signal string) JSON {
	d.t.Helper()
	return first(Select(d.Status().List("sources"), Want{"signal": signal}))
}

// Workload returns a cgroup's entry in the status, which is empty if it has none.
func (d *Daemon) Workload(cgroup string) JSON {
	d.t.Helper()
	return first(Select(d.Status().List("workloads"), Want{"workload.cgroup": cgroup}))
}

func first(values []JSON) JSON { return append(values, JSON{})[0] }

// Events returns the matching events that this run has written to stdout.
func (d *Daemon) Events(want Want) []JSON {
	d.t.Helper()
	return Select(ParseLines(d.t, d.Stdout()), want)
}

// Incidents returns this run's events without the warnings, the profiles and the sigkills. Whether a brief leak
// draws one of the first two depends on the speed of the guest, and a test's own cleaning up makes the last.
func (d *Daemon) Incidents() []JSON {
	d.t.Helper()
	return slices.DeleteFunc(d.Events(nil), func(e JSON) bool {
		return e.Text("kind") == "warning" || e.Text("kind") == "profile" || e.Text("kind") == "sigkill"
	})
}

// WaitEvent returns the first matching event on stdout.
func (d *Daemon) WaitEvent(want Want) JSON {
	d.t.Helper()
	defer func() {
		if d.t.Failed() && len(d.Events(want)) == 0 {
			out := d.Stdout()
			d.t.Logf("the events end:\n%s", out[max(0, len(out)-6000):])
		}
	}()
	Eventually(d.t, fmt.Sprint("an event with ", want), func() bool { return len(d.Events(want)) > 0 })
	return d.Events(want)[0]
}

// Metrics scrapes the daemon.
func (d *Daemon) Metrics() string {
	d.t.Helper()
	return d.get("tcp", d.Address, "/metrics")
}
