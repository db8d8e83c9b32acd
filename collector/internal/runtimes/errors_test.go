package runtimes

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// jvmAfter has a heap of 64 MiB, of which 8 are committed.
func jvmAfter(cause string, metaspace, used int) counters {
	return parseCounters(published(map[string]any{
		"sun.gc.lastCause": cause, "sun.gc.metaspace.capacity": metaspace,
		"sun.gc.generation.1.maxCapacity": 64, "sun.gc.generation.1.capacity": 8, "sun.gc.generation.1.space.0.used": used,
	}))
}

func TestWhatAJVMRanOutOf(t *testing.T) {
	healthy := words{wordMaxHeap: 64 * mebibyte, wordMaxMetaspace: 32 * mebibyte}
	with := func(set map[int]uint64) words {
		w := healthy
		for word, value := range set {
			// A count shares its word with whatever lies beside it.
			w[word] = value | 0xdead<<32
		}
		return w
	}
	once := with(map[int]uint64{wordReported: 1, wordHeapErrors: 1})
	built := with(map[int]uint64{wordBuiltToo: 2})
	for name, c := range map[string]struct {
		before, now words
		counters    counters
		anon        uint64
		want        string
	}{
		"heap":                          {healthy, once, jvmAfter("Allocation Failure", 5, 63), 90, "java_heap 64"},
		"heap, before it throws":        {healthy, with(map[int]uint64{wordReported: 1}), jvmAfter("Allocation Failure", 5, 63), 90, "java_heap 64"},
		"heap beside a full metaspace":  {healthy, once, jvmAfter("Allocation Failure", 31, 63), 90, "java_heap 64"},
		"metaspace, counted as heap":    {healthy, once, jvmAfter("Metadata GC Clear Soft References", 32, 9), 90, "java_metaspace 32"},
		"metaspace, a collection later": {healthy, once, jvmAfter("Allocation Failure", 32, 9), 90, "java_metaspace 32"},
		"the space for classes":         {healthy, with(map[int]uint64{wordReported: 1, wordClassSpaceErrors: 1}), jvmAfter("", 5, 9), 90, "java_metaspace 0"},
		"direct":                        {healthy, built, jvmAfter("System.gc()", 5, 9), 30, "java_direct 64"},
		"direct, a collection later":    {healthy, built, jvmAfter("Allocation Failure", 5, 9), 90, "java_direct 64"},

		"nothing new":                  {once, once, jvmAfter("Allocation Failure", 5, 63), 90, ""},
		"a thread that did not start":  {healthy, with(map[int]uint64{wordHeapErrors: 1, wordBuiltToo: 2}), jvmAfter("System.gc()", 5, 9), 90, ""},
		"an error that a library made": {healthy, built, jvmAfter("Allocation Failure", 5, 9), 30, ""},
		"System.gc() at the limit":     {healthy, healthy, jvmAfter("System.gc()", 5, 9), 90, ""},
	} {
		var got string
		if e := javaError(c.now, c.before, c.counters, c.anon*mebibyte); e != nil {
			got = fmt.Sprint(e.Limit, " ", mem.OrZero(e.LimitBytes)>>20)
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestLastWordsAreOnlyTheJVMsOwn(t *testing.T) {
	for stack, want := range map[string]event.Limit{
		"\x00\x01Terminating due to java.lang.OutOfMemoryError: Java heap space\n\x00": event.LimitJavaHeap,
		"Terminating due to java.lang.OutOfMemoryError: Metaspace":                     event.LimitJavaMetaspace,
		"caught java.lang.OutOfMemoryError: Java heap space":                           "",
		"Java heap space": "",
	} {
		if got := mem.OrZero(lastWords([]byte(stack))).Limit; got != want {
			t.Errorf("%q gives %q", stack, got)
		}
	}
}

func TestNodesLimitIsThatOfItsOwnOptions(t *testing.T) {
	const stack = "Mark-Compact 15.3 (18.0) -> 15.3 (18.0) MB, 109 ms\nMark-Compact 15.8 (18.5) -> 15.7 (19.5) MB, 101 ms"
	for _, c := range []struct {
		started, variable string
		want              uint64
	}{
		{"node\x00--max-old-space-size=16\x00app.js\x00", "--max-old-space-size=99", 16},
		{"node\x00app.js\x00", "--report-dir hunter2 --max-old-space-size=99", 99},
		{"node\x00app.js\x00--max-old-space-size=16\x00", "", 0},
		{"", "", 0},
	} {
		found := v8Error(7, &bpf.Ending{Excerpt: []byte(stack), StartedAs: c.started, NodeOptions: c.variable})
		if mem.OrZero(found.Error.LimitBytes)>>20 != c.want || *found.Error.UsedBytes != 39<<19 || strings.Contains(fmt.Sprint(found.Program.HeapOptions), "hunter2") {
			t.Errorf("%+v gives %+v and %+v", c, found.Error, found.Program)
		}
	}
}

func FuzzSymbols(f *testing.F) {
	self, _ := os.ReadFile("/proc/self/exe")
	f.Add(self[:min(len(self), 4096)])
	f.Add([]byte("\x7fELF\x02" + strings.Repeat("\xff", 200)))
	f.Fuzz(func(t *testing.T, data []byte) {
		file := strings.NewReader(string(data))
		if h, err := readHotspot(file); err == nil && h.symbols[wordSymbols[wordReported]] == 0 {
			t.Error("it was taken for a JVM")
		}
		// The same bytes stand for a process's memory.
		if built := (hotspot{symbols: map[string]uint64{symbolClasses: 8, symbolStructs: 8}}).findConstructors(file, 0); built != nil && len(built) != 2 {
			t.Errorf("it found %v", built)
		}
	})
}

func TestANameMayShareTheEndOfAnother(t *testing.T) {
	places := placesOf(bufio.NewReaderSize(strings.NewReader("\x00"+strings.Repeat("x", 40)+"\x00SoftMaxHeapSize\x00MaxHeapSizes\x00"), 32), []string{"MaxHeapSize"})
	if fmt.Sprint(places) != "map[46:MaxHeapSize]" {
		t.Errorf("got %v", places)
	}
}
