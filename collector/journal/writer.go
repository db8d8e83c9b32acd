package journal

import (
	"errors"
	"time"
)

const (
	// retryEvery paces the attempts on a failing disk while no events come.
	retryEvery = time.Second
	// These two are the only timers of an idle journal.
	ageCheckEvery  = time.Hour
	homeCheckEvery = 10 * time.Second
)

// write is the goroutine that stores and releases batches.
func (j *Journal) write() {
	defer close(j.written)
	defer j.store.close()
	ageCheck := time.NewTicker(ageCheckEvery)
	defer ageCheck.Stop()
	homeCheck := time.NewTicker(homeCheckEvery)
	defer homeCheck.Stop()
	failing := j.claim() != nil
	for closing := false; !closing; {
		var retry <-chan time.Time
		if failing {
			retry = time.After(retryEvery)
		}
		due := false
		select {
		case <-j.wakeWriter:
		case <-retry:
			due = true
		case <-ageCheck.C:
			due, j.store.pruneDue = true, true
			j.ageCheckpoint()
		case <-homeCheck.C:
			due = j.homeMoved()
		}
		var waiting bool
		for waiting, closing = j.pending(); waiting || due; waiting, closing = j.pending() {
			due = false
			failing = j.round(failing) != nil
			if failing {
				break
			}
		}
	}
}

// claim marks the directory as in use. A frozen disk holds it up like any write.
func (j *Journal) claim() error {
	defer close(j.claimed)
	j.startWriting()
	err := j.home.claim(j.streamID)
	j.mu.Lock()
	j.noteTrouble(&j.health.writeErr, err)
	j.mu.Unlock()
	j.stopWriting(nil)
	return err
}

// homeMoved looks under the watchdog's eye, since even a stat can hang on a network file system.
func (j *Journal) homeMoved() bool {
	j.mu.Lock()
	pruneErr := j.health.pruneErr
	j.mu.Unlock()
	j.startWriting()
	defer j.stopWriting(pruneErr)
	return !j.home.inPlace()
}

func (j *Journal) pending() (waiting, closing bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return len(j.memory.backlog()) > 0, j.closing
}

// round makes one write and releases what it can, under the watchdog's eye.
func (j *Journal) round(failing bool) error {
	j.startWriting()
	remade := !j.home.inPlace()
	room := j.store.room()
	if failing {
		// One batch at a time uses what little space there is, and fails cheaply.
		room = 0
	}
	j.mu.Lock()
	batches := j.memory.take(room)
	j.mu.Unlock()

	err := j.store.write(batches)

	j.mu.Lock()
	j.memory.settle(err == nil)
	j.noteTrouble(&j.health.writeErr, err)
	stored := j.memory.storedSeq
	// The checkpoint went with the old directory.
	j.checkpoint.overdue = j.checkpoint.overdue || remade && err == nil
	j.mu.Unlock()
	if err == nil {
		j.release(stored)
		j.home.spool.dropUpTo(stored)
	} else {
		j.releaseUnstored(&j.home.copy, &j.home.state)
	}
	// A segment that will not go is trouble to report, but holds up no write.
	j.stopWriting(j.store.prune())
	if err == nil && len(batches) > 0 {
		j.wakeSyncer.send()
	}
	return err
}

// releaseUnstored releases the events that the disk has not taken. The spool keeps
// them for the next run, and any of the states protects their seqs. With none of
// those they must still go out.
func (j *Journal) releaseUnstored(states ...*stateFile) {
	j.mu.Lock()
	appended, backlog := place{j.seq, j.mark}, j.memory.unstored()
	j.mu.Unlock()
	err := j.home.spool.keep(backlog)
	for _, state := range states {
		err = errors.Join(err, state.raise(appended))
	}
	if err != nil {
		j.countFailure()
	}
	j.release(appended.seq)
}

// release lets the readers see everything up to seq.
func (j *Journal) release(seq uint64) {
	j.mu.Lock()
	advanced := seq > j.released
	if advanced {
		j.released = seq
		j.wakeReaders()
	}
	j.shed()
	j.mu.Unlock()
	if advanced && j.options.Released != nil {
		j.options.Released()
	}
}

// wakeReaders needs mu held.
func (j *Journal) wakeReaders() {
	close(j.advanced)
	j.advanced = make(chan struct{})
}
