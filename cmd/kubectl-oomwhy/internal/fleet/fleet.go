// Package fleet asks the daemons of a Kubernetes cluster for their events. It runs
// the user's own kubectl, so that their credentials, proxies and login plugins all apply.
package fleet

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/oomwhy/oomwhy/cmd/internal/pick"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/history"
)

// Via is the way to a node's events.
type Via string

// The ways. Auto is Exec, and Logs where that fails.
const (
	Auto Via = "auto"
	Exec Via = "exec"
	Logs Via = "logs"
)

// largestAnswer bounds the events that are held of one node, in bytes of JSON.
const largestAnswer = 64 << 20

// Fleet is a cluster's daemons.
type Fleet struct {
	Kubectl *Kubectl
	// Namespace is that of the daemon's pods. If it is empty, Nodes finds it.
	Namespace string
	// OnlyNodes, unless it is empty, holds the names or patterns of the nodes to ask.
	OnlyNodes []string
	Via       Via
	// Concurrency is the most nodes that are asked at once.
	Concurrency int
	// A node is given up after it has been silent for Patience, or for NotReadyPatience if its pod is not ready.
	Patience, NotReadyPatience time.Duration
	// Notice is told what the user should know and is no event, by one goroutine at a time. It is not escaped.
	Notice func(string)

	execForbidden atomic.Bool
	mu            sync.Mutex
	said          map[string]bool
}

// Event is an event and its JSON, which may have fields that this version does not know.
type Event struct {
	*event.Event
	JSON []byte
}

// Answer is all that one node sent.
type Answer struct {
	Node    Node
	Events  []Event
	History []*history.Series
	Later   *pick.Sequel
	// FromLog says that the pod's log was read, which has no History.
	FromLog bool

	// whyLog is why the log was read, unless the user chose that.
	whyLog  error
	notices []string
	place   place
}

// place is how far a node's events have been read.
type place struct {
	pick.Cursor
	// logTime is by the node's clock. The log has nothing new before it.
	logTime time.Time
}

// Round is the outcome of asking some nodes.
type Round struct {
	Asked int
	// Missing holds the reason for each node that did not answer.
	Missing map[string]string

	fromLog remarks
	notices remarks
	places  map[string]place
}

// Ask puts a request to the nodes, and passes each whole answer to take, one at a time.
// It fails only if ctx ends or take fails.
func (f *Fleet) Ask(ctx context.Context, nodes []Node, request pick.Request, take func(*Answer) error) (*Round, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	round := &Round{Asked: len(nodes), Missing: map[string]string{}, fromLog: remarks{}, notices: remarks{}, places: map[string]place{}}
	queue := make(chan Node, len(nodes))
	// Those that are likely to be dead go first, so that the others are asked during the wait for them.
	for _, n := range slices.SortedStableFunc(slices.Values(nodes), func(a, b Node) int { return cmp.Compare(a.state, b.state) }) {
		queue <- n
	}
	close(queue)
	var workers sync.WaitGroup
	var taking sync.Mutex
	for range min(f.Concurrency, len(nodes)) {
		workers.Go(func() {
			for n := range queue {
				answer, err := f.collect(ctx, n, request)
				taking.Lock()
				if ctx.Err() == nil && round.add(answer, err) {
					if err := take(answer); err != nil {
						cancel(err)
					}
				}
				taking.Unlock()
			}
		})
	}
	workers.Wait()
	return round, context.Cause(ctx)
}

// collect holds a node's events until its answer is whole, so that a part cannot pass for all.
func (f *Fleet) collect(ctx context.Context, n Node, request pick.Request) (*Answer, error) {
	answer, size := &Answer{Node: n}, 0
	r := reading{Fleet: f, Answer: answer, request: request, yield: func(e Event) error {
		answer.Events, size = append(answer.Events, e), size+len(e.JSON)
		if request.Last != nil && len(answer.Events) > *request.Last {
			size -= len(answer.Events[0].JSON)
			answer.Events = answer.Events[1:]
		}
		if size > largestAnswer {
			return fmt.Errorf("more than %s of events match; ask for fewer with --since or a filter", event.FormatBytes(largestAnswer))
		}
		return nil
	}}
	return answer, r.read(ctx)
}

// add says whether the node answered.
func (r *Round) add(a *Answer, err error) bool {
	if err != nil {
		r.Missing[a.Node.Name] = reasonOf(a.Node, err)
		return false
	}
	r.places[a.Node.Name] = a.place
	if a.whyLog != nil {
		r.fromLog.add(reasonOf(a.Node, a.whyLog), a.Node.Name)
	}
	for _, notice := range a.notices {
		r.notices.add(notice, a.Node.Name)
	}
	return true
}
