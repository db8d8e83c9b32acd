package journal

import (
	"cmp"
	"time"
)

const (
	// syncDelay gathers a burst of writes into one flush, and keeps the flush
	// away from the moment of a kill.
	syncDelay = 500 * time.Millisecond
	// syncRetryEvery paces the attempts after a flush or a checkpoint failed.
	syncRetryEvery = 5 * time.Second
)

// sync is the goroutine that flushes segments from the seq synced on, stores
// checkpoints and, last of all, unlocks the directory.
func (j *Journal) sync(synced uint64) {
	defer close(j.done)
	defer j.home.unlock()
	for j.awaitFlush() {
		var err error
		synced, err = j.flush(synced)
		j.stopSyncing(err)
	}
	_, err := j.flush(synced)
	j.mu.Lock()
	// The writer has ended, and has released everything.
	last := place{j.seq, j.mark}
	j.mu.Unlock()
	j.stopSyncing(cmp.Or(err, j.home.finish(last)))
}

// awaitFlush waits until a flush is due, or returns false once the writer has ended.
func (j *Journal) awaitFlush() bool {
	j.mu.Lock()
	failing := j.health.syncErr != nil
	j.mu.Unlock()
	delay := syncRetryEvery
	if !failing {
		delay = syncDelay
		select {
		case <-j.wakeSyncer:
		case <-j.written:
			return false
		}
	}
	select {
	case <-time.After(delay):
		return true
	case <-j.written:
		return false
	}
}

// flush makes what has been stored durable, and returns how far that is.
func (j *Journal) flush(synced uint64) (uint64, error) {
	j.mu.Lock()
	j.health.syncingSince = time.Now()
	stored, number, pending := place{j.memory.storedSeq, j.memory.storedMark}, j.memory.storedNumber, j.checkpoint.pending
	j.mu.Unlock()

	firsts, err := listSegments(j.home.dir)
	if err != nil {
		return synced, err
	}
	var paths []string
	for _, first := range segmentsFrom(firsts, synced) {
		paths = append(paths, segmentPath(j.home.dir, first))
	}
	if err := j.home.disk.flush(append(paths, j.home.dir)...); err != nil {
		return synced, err
	}
	// With this, damage to the last lines shows as a gap and frees no seq.
	if err := j.home.state.raise(stored); err != nil {
		return synced, err
	}
	if pending != nil && pending.number <= number {
		err = j.storeCheckpoint(pending)
	}
	return stored.seq, err
}

func (j *Journal) stopSyncing(err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.noteTrouble(&j.health.syncErr, err)
	j.health.syncingSince = time.Time{}
}
