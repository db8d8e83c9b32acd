package history

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"
)

const (
	// maxBacklog bounds the batches that wait for a disk in trouble. The newest always waits.
	maxBacklog = 2 << 20
	retryTime  = 2 * time.Second
	// patience is how long a write may take before it counts as trouble.
	patience = 30 * time.Second
)

var errStalled = errors.New("the disk does not answer")

// Writer appends batches to a Dir from a goroutine of its own. Only Run and
// Export touch the disk. It is safe for concurrent use.
type Writer struct {
	dir Dir
	// store is dir.Append, which tests make fail or hang.
	store func(*Batch) (bool, error)
	wake  chan struct{}

	// mu is never held across I/O.
	mu           sync.Mutex
	backlog      []*Batch
	writingSince time.Time
	err          error
	drops        uint64
	forgot       bool
}

// NewWriter does not touch the disk.
func NewWriter(dir Dir) *Writer {
	return &Writer{dir: dir, store: dir.Append, wake: make(chan struct{}, 1)}
}

// Append queues a batch, which must not be changed afterwards. If too many wait, the oldest are dropped.
func (w *Writer) Append(b *Batch) {
	if b.Size() == 0 {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.backlog = append(w.backlog, b)
	size := 0
	for _, waiting := range w.backlog {
		size += waiting.size
	}
	for size > maxBacklog && len(w.backlog) > 1 {
		size -= w.backlog[0].size
		w.backlog, w.drops, w.forgot = slices.Delete(w.backlog, 0, 1), w.drops+1, true
	}
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// WantsDescriptions says, once, that a file was begun or a batch dropped, so that each series must be described again.
func (w *Writer) WantsDescriptions() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	forgot := w.forgot
	w.forgot = false
	return forgot
}

// Run writes until ctx ends, and then once more.
func (w *Writer) Run(ctx context.Context) {
	var retry <-chan time.Time
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-w.wake:
		case <-retry:
		}
		retry = nil
		if !w.drain() {
			retry = time.After(retryTime)
		}
	}
	w.drain()
}

// drain says whether it stored all that waited.
func (w *Writer) drain() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(w.backlog) > 0 {
		// It stays in the backlog meanwhile, so that an export has it.
		b := w.backlog[0]
		w.writingSince = time.Now()
		w.mu.Unlock()
		began, err := w.store(b)
		w.mu.Lock()
		w.writingSince, w.err, w.forgot = time.Time{}, err, w.forgot || began
		if err != nil {
			return false
		}
		w.backlog = slices.DeleteFunc(w.backlog, func(waiting *Batch) bool { return waiting == b })
	}
	return true
}

// Err returns the present trouble with the disk, or nil. It clears by itself.
func (w *Writer) Err() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.writingSince.IsZero() && time.Since(w.writingSince) > patience {
		return errStalled
	}
	return w.err
}

// Drops counts the batches that were dropped.
func (w *Writer) Drops() uint64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.drops
}

// Export is Dir.Export, followed by the batches that still wait.
func (w *Writer) Export(out io.Writer, since time.Time) error {
	w.mu.Lock()
	waiting := slices.Clone(w.backlog)
	w.mu.Unlock()
	err := w.dir.Export(out, since)
	for _, b := range waiting {
		if err == nil {
			_, err = b.WriteTo(out)
		}
	}
	return err
}
