// Package kubeevents turns each kill in a pod into a Warning on that pod, so
// that `kubectl describe pod` shows the verdict.
package kubeevents

import (
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/kube"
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
	client *kube.Client
	pods   *kube.Pods
	node   string
	log    zerolog.Logger
	wake   chan struct{}

	mu      sync.Mutex
	tallies []*tally // the next to be written first
	made    uint64
	drops   uint64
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
}

func (t *tally) pending() bool { return t.handled < t.warning.Count }

// New returns a Poster that writes nothing until Run. Pods may be nil; it names
// the pod of a workload that is known only by its pod's uid.
func New(client *kube.Client, pods *kube.Pods, node string, log zerolog.Logger) *Poster {
	return &Poster{client: client, pods: pods, node: node, log: log, wake: make(chan struct{}, 1)}
}

// Offer notes a kill in a pod and ignores any other event. It never blocks,
// and keeps no reference to e.
func (p *Poster) Offer(e *event.Event) {
	if e.Kind != event.KindOOMKill && e.Kind != event.KindUserspaceKill || e.Workload == nil || e.Workload.PodUID == "" {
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
	t := p.tallyFor(likenessOf(e), warning)
	if t == nil {
		p.drops++
		return
	}
	t.warning.Count++
	if !e.Time.Before(t.warning.Last) {
		t.warning.Message, t.warning.Last = warning.Message, e.Time
	}
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// tallyFor finds or starts a tally. It returns nil if all the room is taken by unwritten ones.
func (p *Poster) tallyFor(like likeness, warning kube.Warning) *tally {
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
	p.made++
	warning.Name = eventName(warning.Pod, warning.First, p.made)
	t := &tally{likeness: like, warning: warning}
	p.tallies = append(p.tallies, t)
	return t
}

// Drops counts the kills in pods that no Event will show: the pod had no known
// name, too many Events were waiting, or the API server refused for good.
func (p *Poster) Drops() uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.drops
}
