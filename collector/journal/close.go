package journal

import (
	"fmt"
	"time"
)

// closePatience bounds Close, so that a hung disk cannot keep the daemon from stopping.
const closePatience = 3 * time.Second

// Close stores and flushes what is queued, and lets each Read end once it has
// delivered everything. It returns an error if the disk did not take it all.
// On a hung disk it gives up after three seconds, and the directory stays
// locked until the disk answers or the process ends.
func (j *Journal) Close() error {
	j.appending.Lock()
	j.mu.Lock()
	j.closing = true
	j.wakeReaders()
	j.mu.Unlock()
	j.appending.Unlock()
	j.wakeWriter.send()

	err := errStalled
	select {
	case <-j.done:
		err = j.Err()
	case <-time.After(closePatience):
	}
	if err != nil {
		return fmt.Errorf("close the journal: %w", err)
	}
	return nil
}
