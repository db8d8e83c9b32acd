package journal

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/oomwhy/oomwhy/collector/event"
)

func TestRestartContinuesTheStream(t *testing.T) {
	options := testOptions(t)
	j, recovered := openOn(t, options, realDisk())
	equal(t, "fresh recovery", string(recovered.Checkpoint)+string(recovered.Mark)+replayed(recovered).String(), "")
	hostile := kill("a\"\n\x1b[2J" + sealStart + "00000000\",}\n")
	add(t, j, kill("a"), kill("b"))
	j.Checkpoint(markAt(20), json.RawMessage(`{"kills":2}`))
	add(t, j, hostile)
	j.Append(nil, kill("unmarked"))
	must(t, j.Close())

	options.BootID = "boot-2"
	again, recovered := openOn(t, options, realDisk())
	equal(t, "stream", again.StreamID(), j.StreamID())
	equal(t, "checkpoint", string(recovered.Checkpoint), `{"kills":2}`)
	equal(t, "mark", string(recovered.Mark), string(markAt(3)))
	equal(t, "last seq", recovered.LastSeq, 4)
	events := replayed(recovered)
	equal(t, "replay", events.String(), "3-4")
	equal(t, "round trip", cmp.Diff(hostile, events[0]), "")
	addKills(t, again, 1)
	equal(t, "read", read(t, again, 0).String(), "1-5")
	equal(t, "read after 3", read(t, again, 3).String(), "4-5")
	equal(t, "read past the end", read(t, again, math.MaxUint64).String(), "")
	equal(t, "read beside the daemon", readDir(t, options.Dir, 1).String(), "2-5")
}

func TestTheLatestMarkWins(t *testing.T) {
	checkpoint := func(j *Journal) { j.Checkpoint(markAt(7), json.RawMessage(`1`)) }
	markAlone := func(j *Journal) { j.Append(markAt(8)) }
	for want, steps := range map[uint64][]func(*Journal){7: {markAlone, checkpoint}, 8: {checkpoint, markAlone}} {
		options := testOptions(t)
		j, _ := openQuick(t, options)
		addKills(t, j, 1)
		for _, step := range steps {
			step(j)
		}
		must(t, j.Close())
		_, recovered := openQuick(t, options)
		equal(t, "mark", string(recovered.Mark), string(markAt(want)))
	}
}

func TestFilesArePrivate(t *testing.T) {
	options := testOptions(t)
	j, _ := openQuick(t, options)
	j.Checkpoint(nil, json.RawMessage(`1`))
	must(t, j.Close())
	openQuick(t, options)
	files := capture(t, options)
	equal(t, "files", len(files), 5)
	files[options.Dir] = nil
	for path := range files {
		info, err := os.Stat(path)
		must(t, err)
		equal(t, "others' access to "+path, info.Mode().Perm()&0o077, 0)
	}
}

func TestASecondDaemonIsRefused(t *testing.T) {
	options := testOptions(t)
	j, _ := openQuick(t, options)
	before := capture(t, options)
	_, _, err := Open(options)
	if want := fmt.Sprintf("(pid %d)", os.Getpid()); err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want an error with %s", err, want)
	}
	equal(t, "changes", cmp.Diff(before, capture(t, options)), "")

	beside := options
	beside.Dir += "2"
	other, _ := openQuick(t, beside)
	if other.StreamID() == j.StreamID() || other.home.copyPath == j.home.copyPath {
		t.Error("two state directories share a stream or a high-water mark")
	}
	must(t, j.Close())
	openQuick(t, options)
}

func TestANewerFormatIsRefusedAndLeftAlone(t *testing.T) {
	for _, name := range []string{stateName, checkpointName, segmentName(1)} {
		options := fixtureCopy(t)
		path := filepath.Join(options.Dir, name)
		edit(t, path, func(data []byte) []byte { return bytes.Replace(data, []byte(`"format":1`), []byte(`"format":2`), 1) })
		before := capture(t, options)
		_, _, err := Open(options)
		errs := []error{err}
		if name != checkpointName {
			_, err = LastSeq(options.Dir)
			errs = append(errs, err, SearchDir(t.Context(), options.Dir, 0, Sieve{}, new(stream).take))
		}
		for _, err := range errs {
			if err == nil || !strings.Contains(err.Error(), path+" has journal format 2") {
				t.Errorf("got %v, want %s refused by name", err, name)
			}
		}
		equal(t, "changes", cmp.Diff(before, capture(t, options)), "")
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(file, nil, fileMode))
	for want, options := range map[string]Options{
		"no directory":    {},
		"not a directory": {Dir: file},
		"negative":        {Dir: t.TempDir(), MaxBytes: -1},
	} {
		if _, _, err := Open(options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestNoJournalIsNotExist(t *testing.T) {
	for _, dir := range []string{t.TempDir(), filepath.Join(t.TempDir(), "absent")} {
		_, err := LastSeq(dir)
		equal(t, "LastSeq", errors.Is(err, fs.ErrNotExist), true)
		equal(t, "SearchDir", errors.Is(SearchDir(t.Context(), dir, 0, Sieve{}, new(stream).take), fs.ErrNotExist), true)
	}
}

func TestWhatCannotBeEncodedIsCounted(t *testing.T) {
	options := testOptions(t)
	j, _ := openQuick(t, options)
	addKills(t, j, 1)
	nan := &event.Event{Kind: event.KindPressure, Pressure: &event.Pressure{Seconds: math.NaN()}}
	j.Append(json.RawMessage(`{`), nan, bigKill(maxLine), kill("b"))
	j.Checkpoint(nil, json.RawMessage(`{`))
	must(t, j.Close())
	j.Append(nil, kill("late"))
	equal(t, "stream", read(t, j, 0).String(), "1 journal(1)@2 journal(1)@3 4")
	equal(t, "stats", cmp.Diff(Stats{WriteFailures: 2, Lost: map[event.GapCause]uint64{event.GapJournal: 3}}, j.Stats()), "")
	_, recovered := openQuick(t, options)
	equal(t, "mark and checkpoint", string(recovered.Mark)+string(recovered.Checkpoint), string(markAt(1)))
}

func TestReleaseFollowsTheWriteAndPrecedesTheFlush(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls, flushes atomic.Int64
		options, d, gate := testOptions(t), quickDisk(), make(chan struct{})
		options.Released = func() { calls.Add(1) }
		d.writeAt = gated(gate)
		d.sync = func(file *os.File) error {
			if isSegment(file) {
				flushes.Add(1)
			}
			return nil
		}
		j, _ := openOn(t, options, d)
		j.Append(nil, kill("a"))
		time.Sleep(writePatience - time.Millisecond)
		equal(t, "read during the write", read(t, j, 0).String(), "")
		close(gate)
		synctest.Wait()
		equal(t, "released, calls, flushes", fmt.Sprint(j.Released(), calls.Load(), flushes.Load()), "1 1 0")
		time.Sleep(10 * time.Minute)
		equal(t, "flushes after ten idle minutes", flushes.Load(), 1)
	})
}

func TestWantsCheckpoint(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j, _ := openQuick(t, testOptions(t))
		add(t, j, bigKill(maxSegmentBytes/2))
		equal(t, "after half a segment", j.WantsCheckpoint(), false)
		add(t, j, bigKill(maxSegmentBytes/2))
		equal(t, "after a segment", j.WantsCheckpoint(), true)
		j.Checkpoint(nil, json.RawMessage(`1`))
		time.Sleep(ageCheckEvery + time.Minute)
		equal(t, "an hour after a checkpoint", j.WantsCheckpoint(), false)
		addKills(t, j, 1)
		time.Sleep(ageCheckEvery)
		equal(t, "an hour after an event", j.WantsCheckpoint(), true)
	})
}

func BenchmarkAppendToFollower(b *testing.B) {
	j, _ := openOn(b, testOptions(b), realDisk())
	seen := make(chan struct{})
	go func() {
		_ = j.Read(b.Context(), 0, true, func(*event.Event) error {
			seen <- struct{}{}
			return nil
		})
	}()
	mark := markAt(1)
	for b.Loop() {
		j.Append(mark, bigKill(2000))
		<-seen
	}
}
