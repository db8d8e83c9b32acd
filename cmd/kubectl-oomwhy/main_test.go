package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/cmd/kubectl-oomwhy/internal/fleet"
	"github.com/oomwhy/oomwhy/collector/event"
)

// programs holds the stand-in kubectl, and the real oomwhy that it runs in the pods.
var programs string

func TestMain(m *testing.M) {
	time.Local = time.UTC
	pace = fleet.Pace{Relist: 100 * time.Millisecond, Turn: 20 * time.Millisecond, Retry: 50 * time.Millisecond}
	var err error
	programs, err = os.MkdirTemp("", "plugin")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(programs)
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", programs+string(filepath.Separator), "./testdata/kubectl", "../oomwhy")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		log.Panicf("%v: %s", err, output)
	}
	m.Run()
}

// screen is an output that a test can read while it is written.
type screen struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *screen) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(data)
}

func (s *screen) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

// outcome is what a command line printed and its exit status.
type outcome struct {
	stdout, stderr string
	status         int
}

func (c *standIn) start(ctx context.Context, line string, stdout, stderr *screen) int {
	// The race detector cannot see through kubectl that the cluster was set up before it is asked.
	c.change(func() {})
	return execute(ctx, append([]string{"--kubectl=" + filepath.Join(programs, "kubectl"), "--kubeconfig=" + c.socket}, strings.Fields(line)...), stdout, stderr)
}

func (c *standIn) run(line string) outcome {
	var stdout, stderr screen
	status := c.start(c.t.Context(), line, &stdout, &stderr)
	return outcome{stdout.String(), stderr.String(), status}
}

// check compares the exit status, and looks for each phrase on stderr. Without phrases, stderr must be empty.
func (o outcome) check(t testing.TB, status int, phrases ...string) outcome {
	t.Helper()
	ok := o.status == status && (len(phrases) > 0 || o.stderr == "")
	for _, phrase := range phrases {
		ok = ok && strings.Contains(o.stderr, phrase)
	}
	if !ok {
		t.Errorf("want status %d and %q, got %d and\n%s%s", status, phrases, o.status, o.stderr, o.stdout)
	}
	return o
}

// listed gives the events that were printed as JSON, as NODE/SEQ.
func listed(t testing.TB, stdout string) string {
	t.Helper()
	var events []string
	for line := range strings.Lines(stdout) {
		var e event.Event
		if err := json.Unmarshal([]byte(line), &e); err != nil {
			t.Fatalf("%q: %v", line, err)
		}
		events = append(events, fmt.Sprint(e.Node, "/", e.Seq))
	}
	return strings.Join(events, " ")
}

func (o outcome) lists(t testing.TB, want string) {
	t.Helper()
	if got := listed(t, o.stdout); got != want {
		t.Errorf("got the events %q, want %q", got, want)
	}
}
