package output

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func TestAnOrderlyRestartRepeatsAndSkipsNothing(t *testing.T) {
	inBubble(t, func(t *testing.T, dir string) {
		first := begin(t, dir, 5)
		first.add(1)
		first.stop(2)
		first.expect(6, 7, 8)
		second := begin(t, dir, 8)
		second.stop(1)
		second.expect(9)
	})
}

func TestWhatABlockedOutputMissedComesAfterARestart(t *testing.T) {
	// With nothing delivered, only the cursor that was stored at the start says where to go on.
	for delivered := range uint64(2) {
		inBubble(t, func(t *testing.T, dir string) {
			first := begin(t, dir, 5-delivered)
			first.add(delivered)
			first.change(func() { first.hang = forever(t) })
			first.add(2)
			// The first run is left as it is, as by a crash.
			second := begin(t, dir, 7)
			second.stop(0)
			second.expect(6, 7)
		})
	}
}

func TestWhereAFollowerStarts(t *testing.T) {
	for content, want := range map[string][]uint64{
		`{"format":1,"stream_id":"a","seq":3}`:          {4, 5, 6},
		`{"format":1,"stream_id":"a","seq":4,"more":1}`: {5, 6},
		`{"format":1,"stream_id":"a","seq":99}`:         {6},
		`{"format":1,"stream_id":"other","seq":3}`:      {6},
		`{"stream_id":"a","seq":3}`:                     {6},
		`{"format":1,"stream_id":"a","seq":-3}`:         {6},
		`{"format":1,"stream_id":"a","se`:               {6},
		"":                                              {6},
		strings.Repeat("\x00", 4*cursorSize):            {6},
	} {
		inBubble(t, func(t *testing.T, dir string) {
			must(t, os.WriteFile(filepath.Join(dir, "cursor-test.json"), []byte(content), 0o600))
			first := begin(t, dir, 5)
			first.stop(1)
			first.expect(want...)
			second := begin(t, dir, 7)
			second.stop(0)
			second.expect(7)
		})
	}
}

func TestTheCursorFile(t *testing.T) {
	inBubble(t, func(t *testing.T, dir string) {
		path := filepath.Join(dir, "cursor-test.json")
		r := begin(t, dir, 9)
		before, err := os.Stat(path)
		must(t, err)
		r.stop(1)
		after, err := os.Stat(path)
		must(t, err)
		// Anything else would need a new block.
		if !os.SameFile(before, after) || before.Size() != after.Size() || after.Mode() != 0o600 {
			t.Errorf("it went from %+v to %+v", before, after)
		}
		if text, _ := os.ReadFile(path); strings.TrimSpace(string(text)) != `{"format":1,"stream_id":"a","seq":10}` {
			t.Errorf("it holds %q", text)
		}
	})
}

func TestANewerCursorIsLeftAlone(t *testing.T) {
	inBubble(t, func(t *testing.T, dir string) {
		const newer = `{"seq":[3],"format":2}`
		path := filepath.Join(dir, "cursor-test.json")
		must(t, os.WriteFile(path, []byte(newer), 0o600))
		r := begin(t, dir, 5)
		r.stop(1)
		r.expect(6)
		if text, _ := os.ReadFile(path); string(text) != newer || !errors.Is(r.Err(), errNewerFormat) {
			t.Errorf("it holds %q, and the trouble is %v", text, r.Err())
		}
	})
}

func TestAFailedDeliveryIsRepeated(t *testing.T) {
	inBubble(t, func(t *testing.T, dir string) {
		r := begin(t, dir, 0)
		r.change(func() { r.refusal = syscall.ENOSPC })
		r.add(2)
		time.Sleep(time.Hour)
		if r.Failures() != 1 || !errors.Is(r.Err(), syscall.ENOSPC) {
			t.Errorf("%d failures, and the trouble is %v", r.Failures(), r.Err())
		}
		r.change(func() { r.refusal = nil })
		time.Sleep(longestPause)
		synctest.Wait()
		r.expect(1, 2)
		must(t, r.Err())

		r.change(func() { r.refusal = syscall.EPIPE })
		r.add(1)
		r.cancel()
		<-r.ended
		begin(t, dir, 3).expect(3)
	})
}

func TestARenamedDirectoryHoldsNothingUpAndIsNotMadeAgain(t *testing.T) {
	inBubble(t, func(t *testing.T, parent string) {
		dir := filepath.Join(parent, "state")
		must(t, os.Mkdir(dir, 0o700))
		r := begin(t, dir, 0)
		must(t, os.Rename(dir, dir+".old"))
		r.add(2)
		r.expect(1, 2)
		if !errors.Is(r.Err(), fs.ErrNotExist) {
			t.Errorf("the trouble is %v", r.Err())
		}
		must(t, os.Mkdir(dir, 0o700))
		time.Sleep(storeRetry)
		synctest.Wait()
		must(t, r.Err())
		begin(t, dir, 3).expect(3)
	})
}

// hungDisk reads, and never finishes a write.
type hungDisk struct {
	cursorStore
	hang chan struct{}
}

func (d hungDisk) store(cursor) error {
	<-d.hang
	return nil
}

func TestAHungDiskAndOutputHoldUpNeitherDeliveryNorTheStop(t *testing.T) {
	inBubble(t, func(t *testing.T, dir string) {
		r := begin(t, dir, 0, func(r *run) { r.cursor = hungDisk{r.cursor, forever(t)} })
		r.add(2)
		r.expect(1, 2)
		r.change(func() { r.hang = forever(t) })
		r.add(1)
		r.cancel()
		<-r.ended
		if waited := time.Since(epoch); waited > time.Second {
			t.Errorf("the stop took %v on synctest's clock", waited)
		}
	})
}

func TestEventsOfEarlierRunsAreDeliveredWhateverTheirAge(t *testing.T) {
	inBubble(t, func(t *testing.T, dir string) {
		begin(t, dir, 0).stop(0)
		time.Sleep(time.Hour + 150*time.Second)
		r := begin(t, dir, 4)
		time.Sleep(24 * time.Hour)
		r.stop(1)
		r.expect(1, 2, 3, 4, 5)
	})
}

type fakeQueue struct {
	Output
	waiting  atomic.Uint64
	progress chan struct{}
}

func (q *fakeQueue) Waiting() uint64           { return q.waiting.Load() }
func (q *fakeQueue) Progress() <-chan struct{} { return q.progress }

func TestTheCursorStaysBeforeWhatAQueueHasNotSent(t *testing.T) {
	inBubble(t, func(t *testing.T, dir string) {
		queue := &fakeQueue{progress: make(chan struct{})}
		r := begin(t, dir, 0, func(r *run) { queue.Output, r.options.Output = r, queue })
		expectStored := func(want uint64) {
			t.Helper()
			synctest.Wait()
			if stored, err := r.cursor.load(); err != nil || stored.Seq != want {
				t.Errorf("stored %+v (%v), want seq %d", stored, err, want)
			}
		}
		queue.waiting.Store(2)
		r.add(4)
		expectStored(1)
		queue.waiting.Store(0)
		queue.progress <- struct{}{}
		expectStored(4)
		r.stop(0)
	})
}
