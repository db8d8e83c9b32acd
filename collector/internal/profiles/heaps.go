package profiles

// This file knows where a profile can blame the wrong code.
//
// The kernel sees memory only when it is first touched. A heap that reuses what is freed grows under whichever code finds
// it full, and that is mostly the code that allocates most. The samples of a leak and of garbage then look the same.

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/oomwhy/oomwhy/bpf"
)

const (
	scriptDoubt   = "These may be innocent, since a leak and garbage look the same here."
	cannotTell    = scriptDoubt + " To tell, "
	mallocDoubt   = "These may be innocent, since malloc hands freed memory to other code. To tell, run the program under heaptrack."
	goDoubt       = cannotTell + "run go tool pprof http://HOST/debug/pprof/heap"
	borrowedDoubt = "Some of this code gave back most of what it took, so its share may be only what it was using at the end."
)

// scriptRuntime is an interpreter or a virtual machine.
type scriptRuntime struct {
	// file matches its binary or its library.
	file *regexp.Regexp
	// collector has the starts of the functions under which only its garbage collector runs.
	collector []string
	// hasCollectorThreads says that javaCollectorThreads are its own.
	hasCollectorThreads bool
	doubt               string
	// poolsOnlySmall says that it leaves large objects to malloc, and frees them at once. Its own code touches its pools first.
	poolsOnlySmall bool
}

// scriptRuntimes are compiled when they are first needed, since most daemons never need them.
var scriptRuntimes = sync.OnceValue(func() []*scriptRuntime {
	return []*scriptRuntime{
		{
			file: regexp.MustCompile(`^libjvm\.so$`), doubt: cannotTell + "dump the heap: jcmd PID GC.heap_dump /tmp/heap.hprof",
			hasCollectorThreads: true,
		},
		{
			file: regexp.MustCompile(`^(libnode\.so.*|node|nodejs)$`), doubt: cannotTell + "compare heap snapshots: node --heapsnapshot-signal=SIGUSR2",
			collector: []string{
				"v8::internal::Heap::CollectGarbage", "v8::internal::Heap::PerformGarbageCollection", "v8::internal::Scavenge", "v8::internal::MarkCompact",
				"v8::internal::MinorMark", "v8::internal::Evacuat", "v8::internal::PageEvacuationJob", "v8::internal::ConcurrentMarking", "v8::internal::Sweeper",
			},
		},
		{
			file: regexp.MustCompile(`^(lib)?python(3[.\d]*[a-z]?)?(\.so.*)?$`), poolsOnlySmall: true,
			doubt: cannotTell + "run with -X tracemalloc, and compare two snapshots.",
		},
		{
			file:  regexp.MustCompile(`^(lib)?php(-fpm|-cgi)?[.\d]*(\.so)?$`),
			doubt: cannotTell + "log memory_get_usage() before and after each call.",
		},
		{
			file:  regexp.MustCompile(`^(lib)?ruby-?[.\d]*(\.so.*)?$`),
			doubt: cannotTell + "dump the heap with ObjectSpace.dump_all from objspace.",
		},
	}
})

// javaCollectorThreads are the starts of the names of the threads on which a JVM collects. Its functions would not do:
// it is often killed by the first collection that is sampled, before they can be looked up.
var javaCollectorThreads = []string{"VM Thread", "GC Thread#", "G1 ", "ParGC Thread", "ZWorker", "XWorker", "Shenandoah"}

// otherMallocs are the starts of the libraries whose heaps the kernel's program does not know.
var otherMallocs = []string{"libjemalloc", "libtcmalloc", "libmimalloc", "ld-musl-"}

// heap is how a process manages its memory, as far as its mappings tell.
type heap struct {
	// runtime is nil for a compiled program.
	runtime     *scriptRuntime
	otherMalloc bool
}

func heapOf(all mappings) (h heap) {
	for _, m := range all {
		file := m.base()
		h.otherMalloc = h.otherMalloc || hasAnyPrefix(file, otherMallocs)
		for _, r := range scriptRuntimes() {
			if h.runtime == nil && r.file.MatchString(file) {
				h.runtime = r
			}
		}
	}
	return h
}

func hasAnyPrefix(text string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

// has says that a frame is in the runtime's own binary.
func (r *scriptRuntime) has(f frame) bool { return r != nil && r.file.MatchString(path.Base(f.path)) }

func (s *namedStack) isCollector() bool {
	r := s.heap.runtime
	return r != nil && (r.hasCollectorThreads && s.onCollectorThread ||
		slices.ContainsFunc(s.frames, func(f frame) bool { return !f.script && hasAnyPrefix(f.Name, r.collector) }))
}

func (s *namedStack) isGo() bool {
	return slices.ContainsFunc(s.frames, func(f frame) bool { return !f.script && strings.HasPrefix(f.Name, "runtime.") })
}

// doubt says why the stack may be innocent. It is "" for memory that would have gone back to the kernel if it had been freed.
func (s *namedStack) doubt() string {
	r, fromMalloc := s.heap.runtime, s.inMallocHeap || s.heap.otherMalloc
	switch {
	case s.purpose != bpf.ForHeap:
	case r != nil && r.poolsOnlySmall:
		if fromMalloc || len(s.frames) == 0 || s.frames[0].path == "" || r.has(s.frames[0]) {
			return r.doubt
		}
	case r != nil && s.isCollector():
		return r.doubt
	case r != nil && s.inMallocHeap && !s.namesScript():
		// A dump of the runtime's heap would not show it.
		return mallocDoubt
	case r != nil:
		return r.doubt
	case s.namesScript():
		return scriptDoubt
	case s.isGo() && !s.inMallocHeap:
		return goDoubt
	case fromMalloc:
		return mallocDoubt
	}
	return ""
}
