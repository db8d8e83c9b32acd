package kube

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"
)

const (
	// maxPods is far above what a kubelet runs, but finished pods count too.
	maxPods = 8192
	// A deleted pod is kept a while, since its containers can outlive it and
	// their kills are reported later still.
	keepDeleted = 5 * time.Minute
	maxDeleted  = 256
)

// Pods follows the pods of one node. It is safe for concurrent use.
type Pods struct {
	client    *Client
	log       zerolog.Logger
	tried     chan struct{}
	markTried func()

	mu      sync.RWMutex
	live    map[string]*Pod // by uid in the API
	static  map[string]*Pod // those of live that are static, by hash
	deleted []deletedPod    // oldest first
	evicted []*Pod          // not yet taken
	listed  bool
	drops   uint64
	full    bool // a pod was dropped since the last list
	err     error
}

type deletedPod struct {
	*Pod
	expires time.Time
}

// NewPods returns a Pods that is empty until Run fills it.
func NewPods(client *Client, log zerolog.Logger) *Pods {
	tried := make(chan struct{})
	return &Pods{
		client: client, log: log, live: map[string]*Pod{}, static: map[string]*Pod{},
		tried: tried, markTried: sync.OnceFunc(func() { close(tried) }),
	}
}

// Tried is closed once Run's first list has come or failed.
func (p *Pods) Tried() <-chan struct{} { return p.tried }

// Find returns the pod with the uid that its cgroup shows, which for a static
// pod is its config hash. It returns nil if there is none, or if p is nil.
func (p *Pods) Find(uid string) *Pod {
	if p == nil || uid == "" {
		return nil
	}
	p.mu.RLock()
	defer p.mu.RUnlock()
	if pod := p.live[uid]; pod != nil {
		return pod
	}
	if pod := p.static[uid]; pod != nil {
		return pod
	}
	for _, gone := range slices.Backward(p.deleted) {
		if (gone.UID == uid || gone.hash == uid) && time.Now().Before(gone.expires) {
			return gone.Pod
		}
	}
	return nil
}

// Err returns the present trouble with following the pods, or nil. What was
// last seen stays available meanwhile.
func (p *Pods) Err() error {
	p.mu.RLock()
	defer p.mu.RUnlock()
	if p.err == nil && p.full {
		return fmt.Errorf("the node has over %d pods and %d updates were dropped; delete finished pods", maxPods, p.drops)
	}
	return p.err
}

func (p *Pods) put(pod *Pod) {
	p.mu.Lock()
	defer p.mu.Unlock()
	old := p.live[pod.UID]
	if old == nil && len(p.live) >= maxPods {
		p.drops++
		p.full = true
		return
	}
	p.noteEviction(pod, old)
	if old != nil {
		p.unlink(old)
	}
	p.live[pod.UID] = pod
	if pod.hash != "" {
		p.static[pod.hash] = pod
	}
	p.expire()
}

// remove moves the pods for which gone is true to the deleted ones.
func (p *Pods) remove(gone func(uid string) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for uid, pod := range p.live {
		if gone(uid) {
			p.unlink(pod)
			p.deleted = append(p.deleted, deletedPod{pod, time.Now().Add(keepDeleted)})
		}
	}
	p.full = p.full && len(p.live) >= maxPods
	p.expire()
}

func (p *Pods) unlink(pod *Pod) {
	delete(p.live, pod.UID)
	if p.static[pod.hash] == pod { // else a newer mirror of the pod has taken over
		delete(p.static, pod.hash)
	}
}

func (p *Pods) expire() {
	now, excess := time.Now(), max(len(p.deleted)-maxDeleted, 0)
	p.deleted = slices.DeleteFunc(slices.Delete(p.deleted, 0, excess), func(gone deletedPod) bool {
		return !now.Before(gone.expires)
	})
}

// setErr records the present trouble, and logs when it begins and ends.
func (p *Pods) setErr(err error) {
	p.mu.Lock()
	before := p.err
	p.err = err
	p.mu.Unlock()
	switch {
	case err != nil && before == nil:
		p.log.Warn().Err(err).Msg("cannot follow this node's pods; requests may be stale or estimated until it works again")
	case err == nil && before != nil:
		p.log.Info().Msg("following this node's pods again")
	}
}
