package workload

import (
	"container/list"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/oomwhy/oomwhy/collector/kube"
)

// maxTracked bounds the directory. A workload beyond it is still named by Await.
const maxTracked = 1 << 16

// Config configures a Directory.
type Config struct {
	// Rootfs is where the host's root is mounted. Empty means "/".
	Rootfs string
	// Pods is nil without access to Kubernetes.
	Pods *kube.Pods
	Log  zerolog.Logger
}

// Directory finds and keeps the names of workloads. Its methods are safe for
// concurrent use, and none of them touches a disk.
type Directory struct {
	pods   *kube.Pods
	lookUp func(cgroup string) *record

	mu         sync.Mutex
	entries    map[string]*entry
	podEntries map[string]podEntry // by uid
	urgent     list.List           // of *entry that an event waits for
	backlog    list.List           // of *entry
	workers    int
	stalled    bool // an Await gave up, and no lookup has finished since
	closed     bool
	drops      uint64
}

// NewDirectory returns an empty Directory. It runs goroutines only while it has
// something to look up.
func NewDirectory(config Config) *Directory {
	state := disk{root: rootfs(config.Rootfs), log: config.Log}
	return &Directory{pods: config.Pods, lookUp: state.lookUp, entries: map[string]*entry{}, podEntries: map[string]podEntry{}}
}

// Track starts to look up a workload whose cgroup has appeared, and keeps the
// result until Forget. Calls for one cgroup path are counted and each needs its
// Forget, so that a late Forget does not cost a restarted container its name.
func (d *Directory) Track(id Identity) {
	if id.IsPod() {
		d.trackPod(id.PodUID, 1)
	}
	if !needsLookup(&id) {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return
	}
	e := d.entries[id.Cgroup]
	if e == nil {
		if len(d.entries) >= maxTracked {
			d.drops++
			return
		}
		e = &entry{cgroup: id.Cgroup}
		d.entries[id.Cgroup] = e
	}
	e.tracks++
	e.settled, e.retries = false, 0
	if id.ContainerID != "" { // an unknown shape is seldom a container, and gets one try
		e.retries = maxRetries
	}
	if e.idle() {
		// Newest first: its state may be gone in a moment.
		d.enqueue(e, &d.backlog, d.backlog.PushFront)
	}
}

// Forget undoes one Track.
func (d *Directory) Forget(id Identity) {
	if id.IsPod() {
		d.trackPod(id.PodUID, -1)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	e := d.entries[id.Cgroup]
	if e == nil {
		return
	}
	if e.tracks--; e.tracks > 0 {
		return
	}
	delete(d.entries, id.Cgroup)
	if e.queue != &d.urgent {
		e.unschedule()
	}
}

// Describe returns what is known about a workload now.
func (d *Directory) Describe(id Identity) Details {
	var state *record
	d.mu.Lock()
	if e := d.entries[id.Cgroup]; e != nil {
		state = e.state
	} else if id.IsPod() {
		state = d.podEntries[id.PodUID].names
	}
	d.mu.Unlock()
	return describe(&id, state, d.pods)
}

// Await is Describe for an event. If the workload's names may yet be found, it
// looks for them ahead of all others and waits at most limit. Once such a wait
// has run out, no call waits until some lookup finishes. Nothing is kept for a
// workload that is not tracked.
func (d *Directory) Await(id Identity, limit time.Duration) Details {
	if !needsLookup(&id) {
		return d.Describe(id)
	}
	e, done := d.hurry(id.Cgroup)
	if done != nil {
		timer := time.NewTimer(limit)
		defer timer.Stop()
		select {
		case <-done:
		case <-timer.C:
		}
	}
	d.mu.Lock()
	if done != nil && e.done == done {
		d.stalled, e.overdue = true, true
		d.drops++
	}
	state := e.state
	d.mu.Unlock()
	return describe(&id, state, d.pods)
}

// hurry returns a cgroup's entry, and the channel to wait on if that is worthwhile.
func (d *Directory) hurry(cgroup string) (*entry, chan struct{}) {
	d.mu.Lock()
	defer d.mu.Unlock()
	e := d.entries[cgroup]
	if e == nil {
		e = &entry{cgroup: cgroup}
	}
	if e.settled || d.closed {
		return e, nil
	}
	if d.stalled || e.overdue {
		d.drops++
		return e, nil
	}
	if e.done == nil {
		e.done = make(chan struct{})
	}
	if !e.running && e.queue != &d.urgent {
		d.enqueue(e, &d.urgent, d.urgent.PushBack)
	}
	return e, e.done
}

// Drops counts the workloads that did not fit in the directory, and the calls
// of Await that returned before their lookup had finished.
func (d *Directory) Drops() uint64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.drops
}

// Close cancels every lookup that has not started. It does not wait for those
// that have, since a disk can hang for ever. What is known can still be read.
func (d *Directory) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
	for d.urgent.Len() > 0 {
		e := d.urgent.Front().Value.(*entry)
		e.unschedule()
		e.release()
	}
	for _, e := range d.entries {
		e.unschedule()
		e.release()
	}
}
