package profiles

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/internal/symbols"
)

// heldFiles lists what this process has open below a directory.
func heldFiles(dir string) (held []string) {
	synctest.Wait()
	descriptors, _ := filepath.Glob("/proc/self/fd/*")
	for _, fd := range descriptors {
		if file, _ := os.Readlink(fd); strings.HasPrefix(file, dir) {
			held = append(held, file)
		}
	}
	return held
}

// slowLookups makes each lookup take that long, and counts them.
func slowLookups(s *Sampler, duration time.Duration) *atomic.Int32 {
	var count atomic.Int32
	s.do(func() {
		s.resolve = func(ctx context.Context, files []symbols.File) ([]symbols.Result, error) {
			count.Add(1)
			select {
			case <-time.After(duration):
				return resolveMadeUp(ctx, files)
			case <-ctx.Done():
				return make([]symbols.Result, len(files)), ctx.Err()
			}
		}
	})
	return &count
}

func TestNoFileStaysOpenOnceItHasGivenItsNames(t *testing.T) {
	withSampler(t, func(t *testing.T, s *Sampler, k *kernel) {
		lookups := slowLookups(s, 0)
		s.Arm([]uint64{1})
		for range 10 {
			k.charge(60, through("cache", "main"))
		}
		if held := heldFiles(s.procfs); held != nil || lookups.Load() != 1 {
			t.Errorf("after %d lookups, %q are open", lookups.Load(), held)
		}
	})
}

func TestALookupEndsWithItsProcess(t *testing.T) {
	withSampler(t, func(t *testing.T, s *Sampler, k *kernel) {
		slowLookups(s, time.Hour)
		s.Arm([]uint64{1})
		k.charge(60, through("cache", "main"))
		if heldFiles(s.procfs) == nil {
			t.Fatal("no lookup is under way")
		}
		must(t, os.Remove(s.procfs+"/812/stat"))
		time.Sleep(2 * exitPause)
		if held := heldFiles(s.procfs); held != nil {
			t.Errorf("%q are still open", held)
		}
		if e := profileOfKill(s); !slices.Equal(e.Profile.Notes, []string{tooLateNote}) || !strings.Contains(summary(e)[0], "app+0x") {
			t.Errorf("got %q with the notes %q", summary(e), e.Profile.Notes)
		}
	})
}

func TestNamesWaitWhileTheNodeIsNearlyDry(t *testing.T) {
	withSampler(t, func(t *testing.T, s *Sampler, k *kernel) {
		available := func(kB string) {
			must(t, os.WriteFile(s.procfs+"/meminfo", []byte("MemTotal: 1000000 kB\nMemFree: 9000 kB\nMemAvailable: "+kB+" kB\n"), 0o644))
		}
		lookups := slowLookups(s, 0)
		available("10000")
		s.Arm([]uint64{1})
		k.charge(60, through("cache", "main"))
		time.Sleep(3 * time.Second)
		if lookups.Load() > 0 {
			t.Error("a child was started")
		}
		available("100000")
		time.Sleep(2 * time.Second)
		if got := summary(profileOfKill(s)); got[0] != "60 [cache main] false" {
			t.Errorf("got %q", got)
		}
	})
}

func TestLookupsKeepToTheirShareOfTheTime(t *testing.T) {
	withSampler(t, func(t *testing.T, s *Sampler, k *kernel) {
		const seconds = 1000
		lookups := slowLookups(s, time.Second)
		s.Arm([]uint64{1})
		for i := range uint64(seconds) {
			k.charge(1, bpf.Charge{Frames: []uint64{in("cache") + i}})
		}
		if n := lookups.Load(); n < seconds/namingShare || n > seconds/namingShare+12 {
			t.Errorf("%d lookups of a second each in %d s", n, seconds)
		}
	})
}

func TestAFileThatReusesAnInodeDoesNotGetItsNames(t *testing.T) {
	code := mappings{{start: programAt, end: 2 * programAt, file: fileID{"fe:00", 12}, path: "/app"}}
	running := func(version fileVersion) *process {
		return &process{inspection: inspection{mappings: code, versions: map[fileID]fileVersion{code[0].file: version}}}
	}
	first, twin, next := running(fileVersion{100, 1}), running(fileVersion{100, 1}), running(fileVersion{100, 2})
	known := names{first.placeOf(&code[0], programAt): {Frame: symbols.Frame{Name: "main", Resolved: true}}}
	if !known.frameAt(twin, programAt).Resolved || known.frameAt(next, programAt).Resolved {
		t.Errorf("the same file gives %v, and its successor %v", known.frameAt(twin, programAt), known.frameAt(next, programAt))
	}
}
