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

// call is a function and, in a script, where it is defined.
type call struct{ function, source string }

// hasNames says whether any call is more than an address, or a file and an offset.
func (p *codePath) hasNames() bool {
	return slices.ContainsFunc(p.calls, func(c call) bool {
		return !strings.HasPrefix(c.function, "0x") && !strings.Contains(c.function, "+0x") && !slices.Contains(memoryKinds, c.function)
	})
}

// codePaths returns a profile's paths, largest first. The workers of a pool count together.
func codePaths(profile *event.Profile) []*codePath {
	var paths []*codePath
	byKey := map[string]*codePath{}
	for _, stack := range profile.Stacks {
		calls, key := ownCalls(stack.Frames), []string{stack.Comm}
		for _, c := range calls {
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
		"malloc", "calloc", "realloc", "posix_memalign", "aligned_alloc", "memset", "memcpy", "memmove",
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
		"runtime.goexit", "runtime.main", "_start", "__libc_start_main", "__libc_start_call_main", "start_thread", "clone", "clone3", "__clone", "__clone3",
	}
)

func hasAnyPrefix(text string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

// scriptCall reads the names that Python and Node give a function in their perf maps:
// "py::load:/app/main.py" and "JS:*load /app/main.js:12:3".
func scriptCall(frame string) (call, bool) {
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
