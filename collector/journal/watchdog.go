package journal

import "time"

// writePatience is how long a write may hold events back. A kill must be reported even while the disk hangs.
const writePatience = 250 * time.Millisecond

func (j *Journal) startWriting() {
	j.mu.Lock()
	j.health.writingSince = time.Now()
	j.mu.Unlock()
	j.watchdog.Reset(writePatience)
}

// noteTrouble records how an operation ended in a field of j.health. The caller
// holds mu.
func (j *Journal) noteTrouble(trouble *error, err error) {
	if (err == nil) != (*trouble == nil) {
		j.wakeReporter.send()
	}
	if err != nil {
		j.stats.WriteFailures++
	}
	*trouble = err
}

func (j *Journal) stopWriting(pruneErr error) {
	j.watchdog.Stop()
	j.mu.Lock()
	defer j.mu.Unlock()
	h := &j.health
	j.noteTrouble(&h.pruneErr, pruneErr)
	// A disk that takes long to fail is as bad as a hung one.
	if h.stalled && (h.writeErr == nil || time.Since(h.writingSince) < writePatience) {
		h.stalled = false
		j.wakeReporter.send()
	}
	h.writingSince = time.Time{}
}

// impatient says whether events must be released without waiting for the
// writer. The caller holds mu.
func (j *Journal) impatient() bool { return j.health.stalled || j.memory.tooFarBehind() }

// watch is the goroutine that releases events while the writer is stuck.
func (j *Journal) watch() {
	for {
		select {
		case <-j.written:
			return
		case <-j.watchdog.C:
		case <-j.wakeWatchdog:
		}
		j.mu.Lock()
		h := &j.health
		if !h.stalled && !h.writingSince.IsZero() && time.Since(h.writingSince) >= writePatience {
			h.stalled = true
			j.stats.WriteFailures++
			j.wakeReporter.send()
		}
		impatient := j.impatient()
		j.mu.Unlock()
		if impatient {
			j.releaseUnstored(&j.home.copy)
		}
	}
}
