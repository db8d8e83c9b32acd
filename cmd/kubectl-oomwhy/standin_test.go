package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/testenv/screentest"
)

// standIn is the cluster behind the stand-in kubectl. Its errors are worded as kubectl's are.
type standIn struct {
	t      testing.TB
	socket string

	mu sync.Mutex
	settings
	nodes map[string]*node
	// calls holds each command line, and mostAtOnce the most that ran together on nodes.
	calls      []string
	running    []int
	mostAtOnce int
}

type settings struct {
	contextNamespace string
	// forbidden holds the starts of the command lines that the user may not run.
	forbidden []string
	// pods holds the node of each workload's pod that exists.
	pods map[string]string
}

// node has the real socket and journal, unless it has a reply of its own.
type node struct {
	name, pod, namespace string
	phase, ready         string
	daemon               *screentest.Daemon
	log                  *screen
	// reply, if set, takes the place of the node for exec or logs, or returns errAsUsual.
	reply func(ctx context.Context, verb string, out io.Writer) error
}

var errAsUsual = errors.New("as usual")

func newStandIn(t testing.TB) *standIn {
	dir, err := os.MkdirTemp(programs, "")
	if err != nil {
		t.Fatal(err)
	}
	// This tells go test's cache that the result depends on the command's own files.
	if _, err := os.ReadDir(".."); err != nil {
		t.Fatal(err)
	}
	c := &standIn{t: t, socket: filepath.Join(dir, "s"), nodes: map[string]*node{}, settings: settings{contextNamespace: "shop"}}
	listener, err := net.Listen("unix", c.socket)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go c.serve(conn)
		}
	}()
	return c
}

// change alters the cluster while a command may be running.
func (c *standIn) change(alter func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	alter()
}

func (c *standIn) addEmpty(name string) *node {
	n := &node{name: name, pod: "oomwhy-" + name + "-a", namespace: "oomwhy", phase: "Running", ready: "True", log: &screen{}}
	c.nodes[name] = n
	return n
}

func (c *standIn) add(name string, events ...*event.Event) *node {
	n := c.addEmpty(name)
	n.daemon = screentest.NewDaemon(c.t).Start()
	fmt.Fprintln(n.log, `{"level":"info","message":"ready"}`)
	n.record(events...)
	return n
}

func (n *node) record(events ...*event.Event) {
	for _, e := range events {
		e.Node = n.name
		n.daemon.Append(e)
		_ = json.NewEncoder(n.log).Encode(e) // A screen takes everything.
	}
}

// kill is a kill in a pod of the Deployment that the pod's name starts with, so many minutes ago.
func kill(namespace, pod string, minutesAgo int) *event.Event {
	e := screentest.Leak()
	e.Time, e.History, e.Workload = time.Now().Add(-time.Duration(minutesAgo)*time.Minute), nil, screentest.Pod(pod, "app")
	e.Workload.Namespace, e.Workload.OwnerKind = namespace, "Deployment"
	e.Workload.Owner, _, _ = strings.Cut(pod, "-")
	return e
}

func (c *standIn) count(start string) (n int) {
	c.change(func() {
		n = len(slices.DeleteFunc(slices.Clone(c.calls), func(call string) bool { return !strings.HasPrefix(call, start) }))
	})
	return n
}

type frames struct{ *json.Encoder }

func (f frames) Write(data []byte) (int, error) {
	return len(data), f.Encode(map[string][]byte{"Stdout": data})
}

func (c *standIn) serve(conn net.Conn) {
	defer conn.Close()
	var call struct {
		PID  int
		Args []string
	}
	if json.NewDecoder(conn).Decode(&call) != nil {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		_, _ = io.Copy(io.Discard, conn) // It ends when kubectl does.
		cancel()
	}()
	out, last := frames{json.NewEncoder(conn)}, map[string]any{"Status": 0}
	if err := c.command(ctx, call.PID, call.Args, out); err != nil {
		last = map[string]any{"Status": 1, "Stderr": []byte(err.Error() + "\n")}
	}
	_ = out.Encode(last) // The plugin may have stopped kubectl.
}

func (c *standIn) command(ctx context.Context, pid int, args []string, out io.Writer) error {
	first := slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "--") })
	line := strings.Join(slices.Concat(args[first:], args[:first]), " ")
	args = args[first:]
	var now settings
	var nodes []node
	c.change(func() {
		c.calls, now = append(c.calls, line), c.settings
		for _, name := range slices.Sorted(maps.Keys(c.nodes)) {
			nodes = append(nodes, *c.nodes[name])
		}
		if args[0] == "exec" || args[0] == "logs" {
			c.running = append(slices.DeleteFunc(c.running, func(pid int) bool { return syscall.Kill(pid, 0) != nil }), pid)
			c.mostAtOnce = max(c.mostAtOnce, len(c.running))
		}
	})
	namespace := flagOf(args, "namespace")
	var err error
	switch {
	case slices.ContainsFunc(now.forbidden, func(start string) bool { return strings.HasPrefix(line, start) }):
		err = fmt.Errorf(`%s from server (Forbidden): pods is forbidden: User "ann" cannot %s`, "Error", args[0])
	case args[0] == "config":
		_, err = fmt.Fprint(out, "the cluster ", now.contextNamespace)
	case args[1] == "nodes":
		for _, n := range nodes {
			_, err = fmt.Fprintln(out, "node/"+n.name)
		}
	case args[1] == "pods":
		err = listPods(out, nodes, namespace)
	case args[1] == "pod" && now.pods[args[len(args)-1]] != "":
		_, err = fmt.Fprint(out, now.pods[args[len(args)-1]])
	default:
		i := slices.IndexFunc(nodes, func(n node) bool { return n.pod == args[2] && n.namespace == namespace })
		if i < 0 || flagOf(args, "container") != "oomwhy" {
			return fmt.Errorf(`%s from server (NotFound): pods %q not found`, "Error", args[2])
		}
		err = nodes[i].command(ctx, args, out)
	}
	return err
}

func flagOf(args []string, name string) string {
	for _, arg := range args {
		if value, found := strings.CutPrefix(arg, "--"+name+"="); found {
			return value
		}
	}
	return ""
}

func listPods(out io.Writer, nodes []node, namespace string) error {
	var items []string
	for _, n := range nodes {
		place := fmt.Sprintf(`"nodeName": %q`, n.name)
		if n.phase == "Pending" {
			place = fmt.Sprintf(`"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution":
				{"nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [%q]}]}]}}}`, n.name)
		}
		if n.pod != "" && n.namespace == cmp.Or(namespace, n.namespace) {
			items = append(items, fmt.Sprintf(`{"metadata": {"name": %q, "namespace": %q}, "spec": {%s, "containers": [{"name": "oomwhy"}]},
				"status": {"phase": %q, "conditions": [{"type": "Ready", "status": %q}]}}`, n.pod, n.namespace, place, n.phase, n.ready))
		}
	}
	_, err := fmt.Fprintf(out, `{"kind": "List", "items": [%s]}`, strings.Join(items, ","))
	return err
}

func (n *node) command(ctx context.Context, args []string, out io.Writer) error {
	if n.reply != nil {
		if err := n.reply(ctx, args[0], out); !errors.Is(err, errAsUsual) {
			return err
		}
	}
	if args[0] == "exec" {
		return n.oomwhy(ctx, out, args[slices.Index(args, "/oomwhy")+1:]...)
	}
	for sent := 0; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		more, err := io.WriteString(out, n.log.String()[sent:])
		if err != nil || !slices.Contains(args, "--follow") {
			return err
		}
		sent += more
	}
	return nil
}

// oomwhy runs the real program on the node.
func (n *node) oomwhy(ctx context.Context, out io.Writer, args ...string) error {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, filepath.Join(programs, "oomwhy"), append(args, "--socket", n.daemon.Socket, "--state-dir", n.daemon.StateDir)...)
	cmd.Stdout, cmd.Stderr, cmd.Env = out, &stderr, []string{"TZ=UTC"}
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%scommand terminated with exit code 1", stderr.String())
	}
	return nil
}

// failing is a reply that fails for the verbs, as kubectl would with that message.
func failing(message string, verbs ...string) func(context.Context, string, io.Writer) error {
	return func(_ context.Context, verb string, _ io.Writer) error {
		if slices.Contains(verbs, verb) {
			return errors.New(message)
		}
		return errAsUsual
	}
}

func unreachable(host int) func(context.Context, string, io.Writer) error {
	return failing(fmt.Sprintf("Error from server: error dialing backend: dial tcp 192.0.2.%d:10250: connect: no route to host", host), "exec", "logs")
}

func hanging(ctx context.Context, _ string, _ io.Writer) error {
	<-ctx.Done()
	return ctx.Err()
}
