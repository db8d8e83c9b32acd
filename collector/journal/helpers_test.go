package journal

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/oomwhy/oomwhy/collector/event"
)

func TestMain(m *testing.M) {
	if dir := os.Getenv(victimEnv); dir != "" {
		appendUntilKilled(dir)
	}
	goleak.VerifyTestMain(m)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func testOptions(t testing.TB) Options {
	root := t.TempDir()
	return Options{Dir: filepath.Join(root, "state"), RuntimeDir: filepath.Join(root, "run"), BootID: "boot-1"}
}

// quickDisk is the real one without the wait for flushes.
func quickDisk() disk {
	d := realDisk()
	d.sync = func(*os.File) error { return nil }
	return d
}

func openOn(t testing.TB, options Options, d disk) (*Journal, Recovered) {
	t.Helper()
	j, recovered, err := open(options, d)
	must(t, err)
	t.Cleanup(func() { j.Close() })
	return j, recovered
}

func openQuick(t testing.TB, options Options) (*Journal, Recovered) {
	t.Helper()
	return openOn(t, options, quickDisk())
}

func kill(name string) *event.Event {
	return &event.Event{
		Time: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), Kind: event.KindOOMKill,
		Workload: &event.Workload{Cgroup: "/" + name},
	}
}

func bigKill(size int) *event.Event { return kill(strings.Repeat("x", size)) }

func markAt(position uint64) json.RawMessage { return fmt.Appendf(nil, `{"at":%d}`, position) }

// add appends one batch, marked with its last seq, and waits for its release.
func add(t testing.TB, j *Journal, events ...*event.Event) {
	t.Helper()
	awaitRelease(j, j.Append(markAt(j.Released()+uint64(len(events))), events...))
}

func addKills(t testing.TB, j *Journal, n int) {
	t.Helper()
	for range n {
		add(t, j, kill("a"))
	}
}

func awaitRelease(j *Journal, seq uint64) {
	for {
		j.mu.Lock()
		released, advanced := j.released, j.advanced
		j.mu.Unlock()
		if released >= seq {
			return
		}
		<-advanced
	}
}

// stream is events as a reader got them.
type stream []*event.Event

func (s *stream) take(e *event.Event) error {
	*s = append(*s, e)
	return nil
}

// String gives runs of events as "1-3" and gaps as "journal(2)@5".
func (s stream) String() string {
	var parts []string
	for i := 0; i < len(s); i++ {
		first := s[i]
		if first.Gap != nil {
			parts = append(parts, fmt.Sprintf("%s(%d)@%d", first.Gap.Cause, first.Gap.Lost, first.Seq))
			continue
		}
		for i+1 < len(s) && s[i+1].Gap == nil && s[i+1].Seq == s[i].Seq+1 {
			i++
		}
		parts = append(parts, span(first.Seq, s[i].Seq))
	}
	return strings.Join(parts, " ")
}

func span(first, last uint64) string {
	switch {
	case first > last:
		return ""
	case first == last:
		return fmt.Sprint(first)
	}
	return fmt.Sprintf("%d-%d", first, last)
}

// accountsFor checks that each seq from 1 to last is there once, as an event
// or in a gap's count, and returns the gaps' total.
func (s stream) accountsFor(t testing.TB, last uint64) (lost uint64) {
	t.Helper()
	var after uint64
	for _, e := range s {
		step := uint64(1)
		if e.Gap != nil {
			step, lost = e.Gap.Lost, lost+e.Gap.Lost
		}
		after += step
		if e.Seq != after {
			t.Fatalf("seq %d where %d was due in %v", e.Seq, after, s)
		}
	}
	equal(t, "last seq of "+s.String(), after, last)
	return lost
}

func read(t testing.TB, j *Journal, after uint64) (s stream) {
	t.Helper()
	must(t, j.Read(t.Context(), after, false, s.take))
	return s
}

func readDir(t testing.TB, dir string, after uint64) (s stream) {
	t.Helper()
	must(t, SearchDir(t.Context(), dir, after, Sieve{}, s.take))
	return s
}

func replayed(recovered Recovered) (s stream) {
	for e := range recovered.Events {
		s = append(s, e)
	}
	return s
}

// image is the journal's files, by path.
type image map[string][]byte

func capture(t testing.TB, options Options) image {
	t.Helper()
	files := image{}
	for _, dir := range []string{options.Dir, options.RuntimeDir} {
		paths, err := filepath.Glob(filepath.Join(dir, "*"))
		must(t, err)
		for _, path := range paths {
			files[path], err = os.ReadFile(path)
			must(t, err)
		}
	}
	return files
}

func (files image) restore(t testing.TB, options Options) {
	t.Helper()
	for path := range capture(t, options) {
		must(t, os.Remove(path))
	}
	for path, data := range files {
		must(t, os.WriteFile(path, data, fileMode))
	}
}

// crash ends a journal at rest and leaves its files as kill -9 would.
func crash(t testing.TB, j *Journal) {
	t.Helper()
	files := capture(t, j.options)
	j.Close()
	files.restore(t, j.options)
}
