package journal

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/age"
)

func TestFollowersGetEveryEventOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const total = 1200 // several segments, and many times the memory tail
		j, _ := openQuick(t, testOptions(t))
		var readers sync.WaitGroup
		streams := make([]stream, 4)
		for i := range total {
			if i%300 == 0 {
				readers.Go(func() {
					if err := j.Read(t.Context(), 0, true, streams[i/300].take); err != nil {
						t.Error(err)
					}
				})
			}
			j.Append(nil, bigKill(2000))
		}
		must(t, j.Close())
		readers.Wait()
		for _, s := range streams {
			equal(t, "followed", s.String(), span(1, total))
		}
		equal(t, "the memory tail is bounded", j.memory.tailBytes <= maxTail && len(j.memory.batches) < total/8, true)
	})
}

// stallReader follows a journal, stalling at its first event while 2 MiB more
// are appended.
func stallReader(t *testing.T, options Options) (*Journal, stream) {
	j, _ := openQuick(t, options)
	var got stream
	gate, ended := make(chan struct{}), make(chan error)
	go func() {
		ended <- j.Read(t.Context(), 0, true, func(e *event.Event) error {
			<-gate
			return got.take(e)
		})
	}()
	for range 100 {
		add(t, j, bigKill(20<<10))
		synctest.Wait()
	}
	close(gate)
	must(t, j.Close())
	must(t, <-ended)
	return j, got
}

func TestASlowReaderCatchesUpFromDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, got := stallReader(t, testOptions(t))
		equal(t, "followed", got.String(), "1-100")
	})
}

func TestASlowReaderIsToldWhatWasPruned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		options := testOptions(t)
		options.MaxBytes = 1 << 20
		j, got := stallReader(t, options)
		lost := got.accountsFor(t, 100)
		equal(t, "cause", got[1].Gap.Cause, event.GapSlowReader)
		equal(t, "asked for later", read(t, j, 1).String(), got[1:].String())
		equal(t, "counted once", j.Stats().Lost[event.GapSlowReader], lost)
		equal(t, "everything kept", read(t, j, 0).String(), span(lost+2, 100))
		equal(t, "from disk", readDir(t, options.Dir, 1).String(), got[1:].String())

		var size int64
		for path, data := range capture(t, options) {
			if path != options.Dir+"/"+stateName {
				size += int64(len(data))
			}
		}
		if size > options.MaxBytes || size < options.MaxBytes*2/3 {
			t.Errorf("the segments hold %d bytes under a bound of %d", size, options.MaxBytes)
		}
	})
}

func TestSegmentsPrunedUnderAReaderOfTheDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		options := testOptions(t)
		options.MaxBytes = minSegments * 1000
		j, _ := openQuick(t, options)
		addKills(t, j, 15)
		var got stream
		must(t, SearchDir(t.Context(), options.Dir, 0, Sieve{}, func(e *event.Event) error {
			if e.Seq == 1 {
				addKills(t, j, 85)
				synctest.Wait()
			}
			return got.take(e)
		}))
		equal(t, "some were pruned", got.accountsFor(t, 100) > 0, true)
	})
}

func TestReadStopsAtTheConsumersWord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		options := testOptions(t)
		j, _ := openQuick(t, options)
		add(t, j, kill("a"), kill("b"))
		calls := 0
		// This error must not be taken for a segment that was pruned.
		refuse := func(*event.Event) error { calls++; return os.ErrNotExist }
		equal(t, "Read", j.Read(t.Context(), 0, true, refuse), os.ErrNotExist)
		equal(t, "SearchDir", SearchDir(t.Context(), options.Dir, 0, Sieve{}, refuse), os.ErrNotExist)
		equal(t, "calls", calls, 2)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		equal(t, "cancelled", errors.Is(j.Read(ctx, 2, true, refuse), context.DeadlineExceeded), true)
	})
}

func TestPruningEverythingByAgeKeepsTheStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		options := testOptions(t)
		options.MaxAge = 10 * time.Hour
		booted := time.Now()
		options.clock = func() age.Reading { return age.Reading{Uptime: time.Since(booted), Time: time.Now()} }
		j, _ := openQuick(t, options)
		addKills(t, j, 3)
		// The kernel takes a file's time from the real clock.
		must(t, os.Chtimes(segmentPath(options.Dir, 1), time.Time{}, booted))
		time.Sleep(options.MaxAge - time.Minute)
		equal(t, "before the age", readDir(t, options.Dir, 0).String(), "1-3")
		time.Sleep(2 * ageCheckEvery)
		equal(t, "after the age", readDir(t, options.Dir, 0).String(), "")
		crash(t, j)

		again, recovered := openQuick(t, options)
		equal(t, "stream", again.StreamID(), j.StreamID())
		equal(t, "mark", string(recovered.Mark), string(markAt(3)))
		addKills(t, again, 1)
		equal(t, "continued", read(t, again, 0).String(), "4")
		equal(t, "a reader from before", read(t, again, 1).String(), "slow_reader(2)@3 4")
	})
}

func TestJSONIsTheEventsOwnWhereverItComesFrom(t *testing.T) {
	j, _ := openQuick(t, testOptions(t))
	// The first batch leaves memory, and is read back from disk.
	add(t, j, kill("old"), bigKill(maxTail))
	add(t, j, kill("a"), bigKill(maxLine), kill("c"))
	add(t, j)
	add(t, j, kill("d"), kill("e"))
	count := 0
	must(t, j.Read(t.Context(), 0, false, func(e *event.Event) error {
		count++
		want, _ := json.Marshal(e)
		got, err := j.JSON(e)
		equal(t, "JSON", string(got), string(want))
		return err
	}))
	equal(t, "events", count, 7)
}
