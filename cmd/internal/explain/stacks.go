package explain

import (
	"cmp"
	"slices"
	"strings"

	"github.com/oomwhy/oomwhy/collector/event"
)

// codePath is a profile's stacks that read the same once the frames that are not the program's own are left out.
type codePath struct {
	bytes uint64
	comm  string
	pids  []int
	// calls are innermost first.
	calls    []call
	cutShort bool
}

// call is a function and, in a script, its file and line.
type call struct{ function, source string }

// hasNames says whether any call is more than an address, or a file and an offset.
func (p *codePath) hasNames() bool {
	return slices.ContainsFunc(p.calls, func(c call) bool {
		return !strings.HasPrefix(c.function, "0x") && !strings.Contains(c.function, "+0x") && !slices.Contains(memoryKinds, c.function)
	})
}

func (p *codePath) isCollector() bool {
	return len(p.calls) == 1 && p.calls[0].function == event.CollectorFrame
}

// codePaths returns a profile's paths, largest first. The workers of a pool count together.
func codePaths(profile *event.Profile) []*codePath {
	var paths []*codePath
	byKey := map[string]*codePath{}
	for _, stack := range profile.Stacks {
		calls, key := ownCalls(fromOwnFrame(stack)), []string{stack.Comm}
		for i, c := range calls {
			// A caller that calls from two lines is still one caller.
			if i > 0 {
				c.source, _, _ = strings.Cut(c.source, ":")
			}
			key = append(key, c.function, c.source)
		}
		path := byKey[strings.Join(key, "\x00")]
		if path == nil {
			path = &codePath{comm: stack.Comm, calls: calls}
			byKey[strings.Join(key, "\x00")], paths = path, append(paths, path)
		}
		path.bytes += stack.Bytes
		path.cutShort = path.cutShort || stack.CutShort
		if !slices.Contains(path.pids, stack.PID) {
			path.pids = append(path.pids, stack.PID)
		}
	}
	slices.SortStableFunc(paths, func(a, b *codePath) int { return cmp.Compare(b.bytes, a.bytes) })
	return paths
}

// fromOwnFrame leaves out the library code that a script called.
func fromOwnFrame(stack event.Stack) []string {
	frames, own := stack.Frames, stack.OwnFrame
	switch {
	case own <= 0 || own >= len(frames):
		return frames
	case slices.Contains(memoryKinds, frames[0]):
		return slices.Concat(frames[:1], frames[own:])
	}
	return frames[own:]
}

// ownCalls returns the calls that are worth showing of a stack.
func ownCalls(frames []string) []call {
	if len(frames) > 0 && slices.Contains(memoryKinds, frames[0]) {
		return append([]call{{function: frames[0]}}, programCalls(frames[1:])...)
	}
	return programCalls(frames)
}

// programCalls leaves out what every leak has in common, which would otherwise fill a line: the interpreter
// around a script's functions, or the allocator below compiled ones. A stack that has nothing else is kept whole.
func programCalls(frames []string) (calls []call) {
	for _, frame := range frames {
		if c, ok := scriptCall(frame); ok {
			calls = append(calls, c)
		}
	}
	if len(calls) > 0 {
		return calls
	}
	first := slices.IndexFunc(frames, func(frame string) bool {
		return !hasAnyPrefix(frame, allocatorPrefixes) && !slices.Contains(allocators, frame)
	})
	if first >= 0 {
		frames = frames[first:]
		// A walk by frame pointers goes astray behind this.
		if start := slices.Index(frames, "__libc_start_call_main"); start > 0 {
			frames = frames[:start]
		}
		for len(frames) > 1 && (slices.Contains(entryPoints, frames[len(frames)-1]) || hasAnyPrefix(frames[len(frames)-1], unnamedLibc)) {
			frames = frames[:len(frames)-1]
		}
	}
	for _, frame := range frames {
		calls = append(calls, call{function: frame})
	}
	return calls
}

var (
	// memoryKinds are what the daemon puts innermost in a stack that took something other than the process's own memory.
	memoryKinds = []string{"[kernel memory]", "[shared memory]"}
	allocators  = []string{
		"malloc", "calloc", "realloc", "posix_memalign", "aligned_alloc", "memset", "memcpy", "memmove", "strdup", "strndup", "__strdup", "__strndup",
		"sysmalloc", "_int_malloc", "_int_realloc", "operator new", "operator new[]", "__rust_alloc", "__rust_realloc", "__rust_alloc_zeroed",
	}
	// unnamedLibc starts the frames of a stripped C library, such as its memset for this CPU.
	unnamedLibc       = []string{"libc.so.6+0x", "ld-musl-"}
	allocatorPrefixes = append([]string{
		"runtime.", "internal/runtime/", "__libc_malloc", "__libc_calloc", "__libc_realloc", "__memset_", "__memcpy_", "__memmove_", "sysmalloc_",
		"alloc::raw_vec::", "<alloc::raw_vec::", "__rustc::",
		// Go reaches mmap and madvise through these.
		"syscall.", "golang.org/x/sys/unix.",
	}, unnamedLibc...)
	// entryPoints are below every main function, thread or goroutine.
	entryPoints = []string{
		"runtime.goexit", "runtime.main", "_start", "__libc_start_main", "__libc_start_main_impl", "__libc_start_call_main", "start_thread", "clone", "clone3", "__clone", "__clone3",
	}
)

func hasAnyPrefix(text string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

// scriptCall reads the unwinder's "load (main.py:8)", and the names that Python and Node give
// a function in their perf maps: "py::load:/app/main.py" and "JS:*load /app/main.js:12:3".
func scriptCall(frame string) (call, bool) {
	if function, rest, ok := strings.Cut(frame, " ("); ok {
		source, closed := strings.CutSuffix(rest, ")")
		if file := strings.TrimRight(source, "0123456789?"); closed && file != source && strings.HasSuffix(file, ":") {
			return call{function, source}, true
		}
	}
	if rest, ok := strings.CutPrefix(frame, "py::"); ok {
		// A C++ namespace can be called py too, and has no file after a single colon.
		function, source, ok := strings.Cut(rest, ":")
		return call{function, source}, ok && !strings.HasPrefix(source, ":")
	}
	kind, rest, _ := strings.Cut(frame, ":")
	if !slices.Contains([]string{"JS", "LazyCompile", "Function", "InterpretedFunction"}, kind) || rest == "" || rest[0] == ':' {
		return call{}, false
	}
	// The first sign is the tier of the compiler, which changes as a function gets hot.
	function, source, _ := strings.Cut(strings.TrimLeft(rest, "~^+*'"), " ")
	return call{cmp.Or(function, "(anonymous)"), source}, true
}
