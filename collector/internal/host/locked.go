package host

import "sync"

// maxBlocked bounds the reads under way, since each that blocks holds a thread.
const maxBlocked = 64

// lockedReads runs the reads that take a process's lock, which may be held for ever.
type lockedReads struct {
	mu      sync.Mutex
	running map[any]bool
}

type lockedFile struct {
	pid  int
	name string
}

// start runs read on a goroutine, and returns a channel that closes after it.
// It returns nil if a read with that key, or too many others, have not yet returned.
func (l *lockedReads) start(key any, read func()) <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.running[key] || len(l.running) == maxBlocked {
		return nil
	}
	if l.running == nil {
		l.running = map[any]bool{}
	}
	l.running[key] = true
	done := make(chan struct{})
	go func() {
		defer close(done)
		read()
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.running, key)
	}()
	return done
}
