package runtimes

import (
	"cmp"
	"errors"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/mem"
	"github.com/oomwhy/oomwhy/internal/proc"
)

// This file does all the reading of a live JVM. Any of it can block on that process's locks, so none is done on the collector's loop.

const (
	maxLibraries = 64
	// A JVM is given this many looks to load its first classes.
	mostTries = 10
	// A direct buffer is refused half a second after the collection that it caused.
	lateError = 3 * time.Second
)

var (
	errNoJVM     = errors.New("it is no JVM")
	errForbidden = errors.New("its memory may not be read, which takes CAP_SYS_PTRACE")
)

// libraries remembers each libjvm.so that was read, since that takes some milliseconds.
type libraries struct {
	mu    sync.Mutex
	known map[libraryID]hotspot
}

type libraryID struct {
	inode         uint64
	size, changed int64
}

func (l *libraries) get(id libraryID) (hotspot, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	h, known := l.known[id]
	return h, known
}

func (l *libraries) put(id libraryID, h hotspot) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.known == nil || len(l.known) == maxLibraries {
		l.known = map[libraryID]hotspot{}
	}
	l.known[id] = h
}

// looker reads one JVM. One goroutine at a time uses it.
type looker struct {
	Reader
	libraries *libraries

	startTicks uint64
	// base is where it has the library, or 0 until that is found. err is why its errors cannot be seen.
	base    uint64
	library libraryID
	hotspot hotspot
	err     error
	tries   int
	// collections is its count of old collections, which last rose at collectedAt.
	collections uint64
	collectedAt time.Time
	// chains is nil until it has started up.
	chains *chains
}

// look is one reading of a JVM.
type look struct {
	at       time.Time
	gone     bool
	counters counters
	// usage, peak and words are read only where an error is possible, which hasWords says.
	hasWords bool
	usage    event.ProcessUsage
	peak     *uint64
	words    words
	// chains is set when they are new, and starting while they are not complete.
	chains     *chains
	starting   bool
	startTicks uint64
	err        error
}

func (l *looker) look() look {
	seen := look{at: time.Now()}
	locating := l.base == 0 && l.err == nil
	if locating {
		l.err = l.locate()
		seen.chains = new(l.hotspot.chainsAt(l.base))
	} else {
		// A JVM that has only just mapped its code has no counters yet, and the kernel should know of it at once.
		seen.counters = l.counters()
	}
	if collections := seen.counters.oldCollections(); collections != l.collections {
		l.collections, l.collectedAt = collections, seen.at
	}
	// Every error follows a collection of the old generation, so the memory of a JVM that has had none is left alone.
	if !locating && (len(seen.counters.numbers) == 0 || l.isStarting() || seen.at.Sub(l.collectedAt) < lateError) {
		l.readMemory(&seen)
	}
	seen.startTicks, seen.err, seen.starting = l.startTicks, l.err, l.isStarting() || locating
	seen.gone = seen.gone || errors.Is(l.err, errNoJVM)
	return seen
}

func (l *looker) isStarting() bool { return l.err == nil && l.chains == nil }

// awaitStart settles the chains once the JVM has loaded its first classes, by when it has sized its heap too.
func (l *looker) awaitStart(memory io.ReaderAt) {
	if l.hotspot.built == nil {
		if l.hotspot.built = l.hotspot.findConstructors(memory, l.base); l.hotspot.built != nil {
			l.libraries.put(l.library, l.hotspot)
		}
	}
	all := l.hotspot.chainsAt(l.base)
	if l.tries++; l.hotspot.built != nil && (proc.Chain{Address: all[wordBuilt].Address}).Word(memory) != 0 {
		l.chains = new(shorten(all, memory))
	} else if l.tries == mostTries {
		l.chains = &all
	}
}

// locate leaves base 0, with no error, if the node is too short of memory to read the mappings.
func (l *looker) locate() error {
	stat, alive := proc.ReadStat(l.Procfs, l.PID)
	if !alive {
		return errNoJVM
	}
	l.startTicks = stat.StartTicks
	if proc.FirstRead.Missing(l.Procfs) {
		return nil
	}
	line := l.search("maps", maxMaps, '\n', func(line string) string {
		if strings.Contains(line, "/libjvm.so") {
			return line
		}
		return ""
	})
	if l.searches == 0 {
		return errForbidden
	}
	l.searches = 0
	start, _, _ := strings.Cut(line, "-")
	l.base, _ = strconv.ParseUint(start, 16, 64)
	columns := strings.Fields(line)
	if l.base == 0 || len(columns) < 6 {
		return errNoJVM
	}
	inode, _ := strconv.ParseUint(columns[4], 10, 64)
	return l.readLibrary(line[strings.IndexByte(line, '/'):], inode)
}

func (l *looker) readLibrary(path string, inode uint64) error {
	// The paths of a process in a chroot begin with that directory.
	dir := proc.Path(l.Procfs, l.PID, "")
	root, _ := os.Readlink(dir + "/root")
	file := proc.OpenInRoot(dir, strings.TrimPrefix(path, strings.TrimSuffix(root, "/")+"/"))
	errReplaced := errors.New("its libjvm.so was replaced, or may not be read")
	if file == nil {
		return errReplaced
	}
	defer file.Close()
	info, err := file.Stat()
	// Overlayfs can put a layer's number in an inode's high bits.
	if err != nil || uint32(info.Sys().(*syscall.Stat_t).Ino) != uint32(inode) {
		return errReplaced
	}
	l.library = libraryID{inode, info.Size(), info.ModTime().UnixNano()}
	var known bool
	if l.hotspot, known = l.libraries.get(l.library); !known {
		if l.hotspot, err = readHotspot(file); err == nil {
			l.libraries.put(l.library, l.hotspot)
		}
	}
	return err
}

func (l *looker) readMemory(seen *look) {
	status := proc.ReadStatus(l.Procfs, l.PID)
	if stat, alive := proc.ReadStat(l.Procfs, l.PID); !alive || stat.StartTicks != l.startTicks || status.RSS() == nil {
		seen.gone = true
		return
	}
	// A read holds on to the process's memory, as that of a command line does.
	if l.err != nil || l.base == 0 || proc.FirstRead.Missing(l.Procfs) {
		return
	}
	memory, err := os.Open(proc.Path(l.Procfs, l.PID, "mem"))
	if errors.Is(err, os.ErrPermission) {
		l.err = errForbidden
	}
	if err != nil {
		return
	}
	defer memory.Close()
	if l.chains == nil {
		l.awaitStart(memory)
		seen.chains = l.chains
	}
	for i, chain := range *cmp.Or(l.chains, new(l.hotspot.chainsAt(l.base))) {
		seen.words[i] = chain.Word(memory)
	}
	// A process that ended during the read gives zeros.
	seen.hasWords = len(readAt(memory, l.base, 1)) == 1
	seen.usage, seen.peak = status.Usage(l.PID), status.PeakRSS()
	seen.usage.Threads = status.Threads()
	if address := seen.words[wordCounters]; len(seen.counters.numbers) == 0 && address != 0 {
		// -XX:+PerfDisableSharedMem keeps them out of the file.
		seen.counters = parseCounters(readAt(memory, address, countersSize))
	}
}

func (l look) anon() uint64 { return mem.OrZero(l.usage.AnonBytes) + mem.OrZero(l.usage.SwapBytes) }
