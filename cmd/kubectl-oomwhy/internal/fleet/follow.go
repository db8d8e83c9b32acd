package fleet

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/oomwhy/oomwhy/cmd/internal/pick"
)

// Pace is how often Follow asks.
type Pace struct {
	// Relist is the time between looks for new and replaced pods.
	Relist time.Duration
	// Retry is the least rest between two requests to a node. When the nodes take turns, each rests for a Turn of every node.
	Turn, Retry time.Duration
}

// Following says what Follow is to pass on.
type Following struct {
	Pace
	Request pick.Request
	// Past is the round that gave the events so far. A node that did not answer in it starts at Since.
	Past  *Round
	Since time.Time
	// Yield is called by one goroutine at a time.
	Yield func(Event) error
}

// follower is the state of Follow.
type follower struct {
	*Fleet
	Following
	fail     context.CancelCauseFunc
	slots    chan struct{}
	watches  map[string]*watch
	yielding sync.Mutex
}

// watch follows one node, across its pods. While it runs, only its goroutine touches place, known and missing.
type watch struct {
	node Node
	// live says that it has a connection of its own.
	live    bool
	stop    func()
	place   place
	known   bool
	missing bool
}

// Follow passes on new events until ctx ends or Yield fails. If there are more nodes
// than may be asked at once, they take turns. Each resumes at its own place, so no event is lost or repeated.
func (f *Fleet) Follow(ctx context.Context, nodes []Node, following Following) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	fo := &follower{Fleet: f, Following: following, fail: cancel, slots: make(chan struct{}, f.Concurrency), watches: map[string]*watch{}}
	defer fo.update(ctx, nil)
	for {
		fo.update(ctx, nodes)
		if !sleep(ctx, fo.Relist) {
			return context.Cause(ctx)
		}
		listed, err := f.Nodes(ctx)
		if err == nil {
			nodes = listed
		} else if ctx.Err() == nil {
			f.sayOnce("new pods may be missed: " + err.Error())
		}
	}
}

// update leaves a watch running for each of the nodes, and no other.
func (fo *follower) update(ctx context.Context, nodes []Node) {
	live := len(nodes) <= fo.Concurrency
	pause := fo.Retry
	if !live {
		pause = max(pause, fo.Turn*time.Duration(len(nodes)))
		fo.sayOnce(fmt.Sprintf("there are more than %d nodes, so they take turns and events show late; --node or --concurrency avoids that", fo.Concurrency))
	}
	for name, w := range fo.watches {
		if n, _ := Find(nodes, name); w.stop != nil && (n != w.node || live != w.live) {
			w.stop()
			w.stop = nil
		}
	}
	for _, n := range nodes {
		w := fo.watches[n.Name]
		if w == nil {
			w = &watch{}
			w.place, w.known = fo.Past.places[n.Name]
			_, w.missing = fo.Past.Missing[n.Name]
			fo.watches[n.Name] = w
		}
		if w.stop == nil {
			ctx, cancel := context.WithCancel(ctx)
			var running sync.WaitGroup
			w.node, w.live, w.stop = n, live, func() { cancel(); running.Wait() }
			running.Go(func() { fo.watch(ctx, w, pause) })
		}
	}
}

func (fo *follower) watch(ctx context.Context, w *watch, pause time.Duration) {
	for w.live || sleep(ctx, pause) {
		select {
		case <-ctx.Done():
			return
		case fo.slots <- struct{}{}:
		}
		err := fo.ask(ctx, w)
		<-fo.slots
		if err != nil && ctx.Err() == nil && !w.missing {
			w.missing = true
			fo.say(fmt.Sprintf("%s does not answer, and will be asked again: %s", w.node.Name, reasonOf(w.node, err)))
		}
		if w.live && !sleep(ctx, pause) {
			return
		}
	}
}

func (fo *follower) ask(ctx context.Context, w *watch) error {
	r := reading{Fleet: fo.Fleet, Answer: &Answer{Node: w.node, place: w.place}, request: fo.Request}
	r.request.Follow, r.request.Last = w.live, nil
	if !w.known {
		r.request.Since = fo.Since
	}
	r.yield = func(e Event) error {
		fo.yielding.Lock()
		defer fo.yielding.Unlock()
		err := fo.Yield(e)
		if err != nil {
			fo.fail(err)
		}
		return err
	}
	heard := func() {
		if w.missing {
			w.missing = false
			fo.say(w.node.Name + " answers again")
		}
		if r.whyLog != nil {
			fo.sayLogsRead(reasonOf(w.node, r.whyLog), []string{w.node.Name})
		}
		for _, notice := range r.notices {
			fo.sayOnce(w.node.Name + ": " + notice)
		}
		r.notices = nil
	}
	if w.live {
		r.heard = heard
	}
	err := r.read(ctx)
	if err == nil {
		heard()
	}
	w.place = r.place
	return err
}

// sleep says whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
