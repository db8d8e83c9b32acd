package journal

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
)

// Each write may stop at any byte. What is recovered is whole batches with their
// own mark, and seq goes on from there.
func TestACrashAtEveryByte(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		options := testOptions(t)
		path := segmentPath(options.Dir, 1)
		j, _ := openQuick(t, options)
		ends := map[int]uint64{}
		for _, batch := range [][]*event.Event{{kill("a")}, {kill("b"), kill("c"), kill("d")}, {kill("e")}} {
			add(t, j, batch...)
			ends[len(capture(t, options)[path])] = j.Released()
		}
		files := capture(t, options)
		must(t, j.Close())

		whole, kept, mark := files[path], uint64(0), ""
		for size := range len(whole) + 1 {
			if seq, ok := ends[size]; ok {
				kept, mark = seq, string(markAt(seq))
			}
			at := fmt.Sprintf(" at %d bytes", size)
			files[path] = whole[:size]
			files.restore(t, options)
			equal(t, "stored"+at, readDir(t, options.Dir, 0).String(), span(1, kept))
			again, recovered := openQuick(t, options)
			equal(t, "replay"+at, replayed(recovered).String(), span(1, kept))
			equal(t, "mark"+at, string(recovered.Mark), mark)
			addKills(t, again, 1)
			must(t, again.Close())
			equal(t, "continued"+at, readDir(t, options.Dir, 0).String(), span(1, kept+1))
		}
	})
}

// closedJournal has five events in two segments, and a checkpoint after three.
func closedJournal(t *testing.T) (Options, *Journal) {
	options := testOptions(t)
	options.MaxBytes = minSegments * 700
	j, _ := openQuick(t, options)
	addKills(t, j, 3)
	j.Checkpoint(nil, json.RawMessage(`3`))
	add(t, j, kill("d"), kill("e"))
	must(t, j.Close())
	equal(t, "files", len(capture(t, options)), 5)
	options.MaxBytes = 0
	return options, j
}

// afterDamage reopens a closedJournal, checks that no seq is reused or left
// unexplained, and returns how many events were lost.
func afterDamage(t *testing.T, options Options, streamID string) (lost uint64) {
	t.Helper()
	j, recovered := openQuick(t, options)
	equal(t, "stream", j.StreamID(), streamID)
	equal(t, "last seq", recovered.LastSeq, 5)
	counted := uint64(0)
	if recovered.Checkpoint != nil {
		equal(t, "checkpoint", string(recovered.Checkpoint), "3")
		counted = 3
	}
	counted += uint64(len(replayed(recovered)))
	equal(t, "events counted or lost", counted+j.Stats().Lost[event.GapJournal], 5)
	next := j.Append(nil, kill("next"))
	must(t, j.Close())

	events := readDir(t, options.Dir, 0)
	equal(t, "the new event", events[len(events)-1].Seq, next)
	// Without its state, the journal cannot tell that the stop was clean.
	if next > skipDistance {
		equal(t, "after a skip", events.String(), "1-5 journal(0)@1000005 1000006")
		return 0
	}
	return events.accountsFor(t, 6)
}

func TestEveryFileTruncatedAtEveryByte(t *testing.T) {
	options, j := closedJournal(t)
	files := capture(t, options)
	for path, whole := range files {
		for size := range len(whole) {
			cut := maps.Clone(files)
			cut[path] = whole[:size]
			cut.restore(t, options)
			tail := whole[bytes.LastIndexByte(whole[:size], '\n')+1:]
			inTail := uint64(bytes.Count(tail, []byte(`"event":`)))
			// The first line of a batch goes with its second.
			if lost := afterDamage(t, options, j.StreamID()); lost < inTail || lost > inTail+1 {
				t.Fatalf("%s cut at %d lost %d events, with %d cut off", path, size, lost, inTail)
			}
		}
	}
}

func TestADamagedByteCostsOnlyItsLine(t *testing.T) {
	options, j := closedJournal(t)
	files := capture(t, options)
	for path, whole := range files {
		// Without its last newline a file is torn, which is tested above.
		for i := range len(whole) - 1 {
			damaged := maps.Clone(files)
			damaged[path] = slices.Clone(whole)
			damaged[path][i] ^= 0x80
			damaged.restore(t, options)
			line, _, _ := bytes.Cut(whole[bytes.LastIndexByte(whole[:i], '\n')+1:], []byte("\n"))
			want := uint64(bytes.Count(line, []byte(`"event":`)))
			if lost := afterDamage(t, options, j.StreamID()); lost != want {
				t.Fatalf("byte %d of %s cost %d events, want %d", i, path, lost, want)
			}
		}
	}
}

func TestPowerLossSkipsAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		options := testOptions(t)
		j, _ := openQuick(t, options)
		addKills(t, j, 2)
		time.Sleep(time.Minute)
		flushed := capture(t, options)
		addKills(t, j, 3)
		must(t, j.Close())
		flushed.restore(t, options)
		must(t, os.RemoveAll(options.RuntimeDir))

		options.BootID = "boot-2"
		j, recovered := openQuick(t, options)
		synctest.Wait()
		addKills(t, j, 1)
		equal(t, "this run", read(t, j, recovered.LastSeq).String(), "journal(0)@1000002 1000003")
		equal(t, "a reader that saw the lost ones", read(t, j, 5).String(), "journal(0)@1000002 1000003")
		crash(t, j)

		j, _ = openQuick(t, options)
		addKills(t, j, 1)
		equal(t, "after a crash in that boot", read(t, j, 0).String(), "1-2 journal(0)@1000002 1000003-1000004")
	})
}

func TestASkipIsNotRepeatedOrCountedWhenItsGapWasNeverStored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		options := testOptions(t)
		j, _ := openQuick(t, options)
		addKills(t, j, 1)
		crash(t, j)
		options.BootID = "boot-2"
		j, _ = openOn(t, options, newFaults(everyFile).disk())
		synctest.Wait()
		crash(t, j)
		j, _ = openQuick(t, options)
		addKills(t, j, 1)
		equal(t, "stream", read(t, j, 0).String(), "1 journal(0)@1000001 1000002")
	})
}

func FuzzScan(f *testing.F) {
	paths, err := filepath.Glob("testdata/format1/*")
	must(f, err)
	for _, path := range paths {
		data, err := os.ReadFile(path)
		must(f, err)
		f.Add(data)
		f.Add(data[sealSize:bytes.IndexByte(data, '\n')])
	}
	good, err := seal(nil, record{Seq: 9, Event: &event.Event{Seq: 9, Node: "sentinel"}})
	must(f, err)
	f.Fuzz(func(t *testing.T, data []byte) {
		// The second copy has a right checksum, to get past it to the decoder.
		input := slices.Concat(data, []byte("\n"), sealBody(nil, data), good, []byte("torn"))
		var (
			s    scanner
			last *record
		)
		s.scan(bytes.NewReader(input), func(rec *record) bool {
			last = rec
			if rec.first() > rec.Seq || rec.Event != nil && rec.Event.Seq != rec.Seq {
				t.Errorf("accepted %+v", rec)
			}
			return true
		})
		if last == nil || last.Event == nil || last.Event.Node != "sentinel" {
			t.Errorf("the good line after the input was lost: got %+v", last)
		}
		equal(t, "end", s.end, int64(len(input)-len("torn")))
	})
}

func TestAnEndlessLineIsDamage(t *testing.T) {
	input, err := seal(append(make([]byte, maxLine+1), '\n'), record{Seq: 4})
	must(t, err)
	var (
		s    scanner
		seqs []uint64
	)
	s.scan(bytes.NewReader(input), func(rec *record) bool {
		seqs = append(seqs, rec.Seq)
		return true
	})
	equal(t, "records and damaged lines", fmt.Sprint(seqs, s.damaged), "[4] 1")
}
