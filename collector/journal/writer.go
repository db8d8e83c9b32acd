package journal

import (
	"errors"
	"time"
)

const (
	// retryEvery paces the attempts on a failing disk while no events come.
	retryEvery = time.Second
	// ageCheckEvery is the only timer of an idle journal.
	ageCheckEvery = time.Hour
)

// write is the goroutine that stores and releases batches.
func (j *Journal) write() {
	defer close(j.written)
	defer j.store.close()
	ageCheck := time.NewTicker(ageCheckEvery)
	defer ageCheck.Stop()
	failing := j.Err() != nil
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
		}
		var waiting bool
		for waiting, closing = j.pending(); waiting || due; waiting, closing = j.pending() {
			due = false
			if failing = j.round(failing) != nil; failing {
				break
			}
		}
	}
}

func (j *Journal) pending() (waiting, closing bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return len(j.memory.backlog()) > 0, j.closing
}

// round makes one write and releases what it can, under the watchdog's eye.
func (j *Journal) round(failing bool) error {
	j.startWriting()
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
	stored, appended := j.memory.storedSeq, j.seq
	j.mu.Unlock()
	if err == nil {
		j.release(stored)
	} else {
		j.releaseUnstored(appended)
	}
	// A segment that will not go is trouble to report, but holds up no write.
	j.stopWriting(j.store.prune())
	if err == nil && len(batches) > 0 {
		j.wakeSyncer.send()
	}
	return err
}

// releaseUnstored releases events that the disk refused. Either high-water mark
// protects their seqs, and with neither they must still go out.
func (j *Journal) releaseUnstored(seq uint64) {
	if errors.Join(j.home.copy.raise(seq), j.home.state.raise(seq)) != nil {
		j.countFailure()
	}
	j.release(seq)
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
