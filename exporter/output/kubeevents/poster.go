// Package kubeevents turns each kill in a pod into a Warning on that pod, so
// that `kubectl describe pod` shows the verdict.
package kubeevents

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/kube"
	"github.com/oomwhy/oomwhy/exporter/output"
)

const (
	maxTallies = 512
	// A kill within repeatWindow of a like one raises that Event's count. The
	// window is above the kubelet's longest restart delay, and below the hour
	// for which the API server keeps an Event.
	repeatWindow = 30 * time.Minute
)

// Poster writes Events in the background. While the API server is away,
// repeats go on adding up, and are written when it is back.
type Poster struct {
	client        *kube.Client
	pods          *kube.Pods
	node          string
	log, refusals zerolog.Logger
	// wake tells Run of a new kill. A settled one is told to the caller on progress, and to Deliver on room.
	wake, progress, room chan struct{}

	mu      sync.Mutex
	tallies []*tally // the next to be written first
	drops   uint64
	// lastErr is how the latest write ended.
	lastErr error
}

// likeness is what kills must share to share an Event.
type likeness struct {
	podUID, workload string
	kind             event.Kind
	reason           event.Reason
}

// tally is one Event and how much of it has been written.
type tally struct {
	likeness
	warning kube.Warning
	handled int32 // of warning.Count: written, or given up on
	exists  bool
	// No kill before waitingFrom is pending, and latest is the last one offered. Both are seqs.
	waitingFrom, latest uint64
}

func (t *tally) pending() bool { return t.handled < t.warning.Count }

// New returns a Poster that writes nothing until Run. Pods may be nil; it names
// the pod of a workload that is known only by its pod's uid.
func New(client *kube.Client, pods *kube.Pods, node string, log zerolog.Logger) *Poster {
	return &Poster{
		client: client, pods: pods, node: node, log: log,
		refusals: log.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Minute}),
		wake:     make(chan struct{}, 1), progress: make(chan struct{}, 1), room: make(chan struct{}, 1),
	}
}

var _ output.Queue = (*Poster)(nil)

// Deliver offers e once it cannot be dropped for want of room, so that kills
// wait in the journal while writes fail. It fails only when ctx ends.
func (p *Poster) Deliver(ctx context.Context, e *event.Event) error {
	for p.full() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-p.room:
		}
	}
	p.Offer(e)
	return nil
}

func (p *Poster) full() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.tallies) >= maxTallies && !slices.ContainsFunc(p.tallies, func(t *tally) bool { return !t.pending() })
}

// Offer notes a kill in a pod and ignores any other event. It never blocks,
// and keeps no reference to e.
func (p *Poster) Offer(e *event.Event) {
	if e.Kind.PodReason() == "" || e.Workload == nil || e.Workload.PodUID == "" {
		return
	}
	warning := p.warning(e)
	p.mu.Lock()
	defer p.mu.Unlock()
	if warning.Namespace == "" || warning.Pod == "" {
		if e.Workload.QoS != "" { // else it may be Podman's kind of pod
			p.drops++
		}
		return
	}
	t := p.tallyFor(likenessOf(e), warning, e.Seq)
	if t == nil {
		p.drops++
		return
	}
	if !t.pending() {
		t.waitingFrom = e.Seq
	}
	t.latest = e.Seq
	t.warning.Count++
	if !e.Time.Before(t.warning.Last) {
		t.warning.Message, t.warning.Last = warning.Message, e.Time
	}
	signal(p.wake)
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Waiting returns the lowest seq of the offered kills that may not be written
// yet, or 0 if each is written or dropped. After a restart, offer again from it.
func (p *Poster) Waiting() (seq uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, t := range p.tallies {
		if t.pending() && (seq == 0 || t.waitingFrom < seq) {
			seq = t.waitingFrom
		}
	}
	return seq
}

// Progress receives after kills were written or dropped. It is for one reader.
func (p *Poster) Progress() <-chan struct{} { return p.progress }

// tallyFor finds or starts a tally. It returns nil if all the room is taken by unwritten ones.
func (p *Poster) tallyFor(like likeness, warning kube.Warning, seq uint64) *tally {
	for _, t := range p.tallies {
		if t.likeness == like && (t.pending() || warning.Last.Sub(t.warning.Last) < repeatWindow) {
			return t
		}
	}
	if len(p.tallies) >= maxTallies {
		oldest := slices.IndexFunc(p.tallies, func(t *tally) bool { return !t.pending() })
		if oldest < 0 {
			return nil
		}
		p.tallies = slices.Delete(p.tallies, oldest, oldest+1)
	}
	// The name depends on the first kill alone, so that offering it again after a restart finds the same Event.
	warning.Name = eventName(warning.Pod, warning.First, seq)
	t := &tally{likeness: like, warning: warning}
	p.tallies = append(p.tallies, t)
	return t
}

// Drops counts the kills in pods that no Event will show: the pod had no known
// name, it was offered without room, or the API server refused that Event itself.
func (p *Poster) Drops() uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.drops
}
