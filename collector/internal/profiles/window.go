package profiles

import (
	"encoding/binary"
	"slices"
	"time"
	"unique"

	"github.com/oomwhy/oomwhy/bpf"
)

const (
	// A kill's profile covers shortestWindow. That is doubled, up to longestWindow, until it has enoughSamples,
	// since a slow leak gives few samples in a short time.
	shortestWindow, longestWindow = 15 * time.Second, 8 * time.Minute
	enoughSamples                 = 200
	// A stretch that took this many times the memory of the one after it was something else, such as a start-up.
	burstRatio = 3
	// The kernel gives about 64 samples a second at most, so these hold shortestWindow and event.MaxProfileTime.
	maxRecentSamples, maxAskedSamples = 2048, 24 << 10
)

// stack is a path through a process's code, as addresses.
type stack struct {
	process *process
	purpose bpf.Purpose
	// frames is eight bytes for each address, kept once for all the samples that share them.
	frames unique.Handle[string]
	link   bpf.Link
	// unwound takes the place of those two, if the unwinder followed the stack.
	unwound      unique.Handle[unwoundStack]
	inMallocHeap bool
	// onCollectorThread goes by the thread's name alone.
	onCollectorThread bool
}

func packFrames(addresses []uint64) unique.Handle[string] {
	packed := make([]byte, 0, 8*len(addresses))
	for _, address := range addresses {
		packed = binary.NativeEndian.AppendUint64(packed, address)
	}
	return unique.Make(string(packed))
}

func (s stack) addresses() (addresses []uint64) {
	for word := range slices.Chunk([]byte(s.frames.Value()), 8) {
		addresses = append(addresses, binary.NativeEndian.Uint64(word))
	}
	return addresses
}

type sample struct {
	stack
	at            time.Duration
	bytes, faults uint64
	thread        uint32
	huge          bool
	// id is what the unwinder knows it by, and is 0 once that has given a stack, or if it was not asked.
	id uint64
	page
}

// cacheReading is the kernel's running count of page cache.
type cacheReading struct {
	at    time.Duration
	bytes uint64
}

// window holds one cgroup's samples, oldest first.
type window struct {
	// since is when the time that has no sample missing begins.
	since    time.Duration
	most     int
	samples  []sample
	cache    []cacheReading
	holdings []holding
	// taken counts the samples that were ever added.
	taken uint64
}

func (w *window) add(s sample) {
	if len(w.samples) == w.most {
		w.forgetUntil(w.samples[w.most/8].at)
	}
	w.samples, w.taken = append(w.samples, s), w.taken+1
}

func (w *window) noteCache(now time.Duration, bytes uint64) {
	if n := len(w.cache); n > 1 && now-w.cache[n-2].at < time.Second {
		w.cache = w.cache[:n-1]
	}
	w.cache = append(w.cache, cacheReading{now, bytes})
}

func (w *window) forgetUntil(until time.Duration) {
	w.since = max(w.since, until)
	w.samples = slices.Delete(w.samples, 0, len(w.samples)-len(w.after(until)))
	if later := slices.IndexFunc(w.cache, func(r cacheReading) bool { return r.at > until }); later > 1 {
		w.cache = slices.Delete(w.cache, 0, later-1)
	}
	if later := slices.IndexFunc(w.holdings, func(h holding) bool { return h.at > until }); later > 1 {
		w.holdings = slices.Delete(w.holdings, 0, later-1)
	}
}

func (w *window) after(moment time.Duration) []sample {
	if i := slices.IndexFunc(w.samples, func(s sample) bool { return s.at > moment }); i >= 0 {
		return w.samples[i:]
	}
	return nil
}

func bytesOf(samples []sample) (bytes uint64) {
	for _, s := range samples {
		bytes += s.bytes
	}
	return bytes
}

// mayCount says that a sample will probably be in a profile. Sockets' buffers rarely are, and a victim's exit releases all of its pages.
func (w *window) mayCount(s sample) bool {
	return s.purpose != bpf.ForSocket && (s.releasedAfter == 0 || s.releasedAfter == w.taken || s.exited)
}

// countAfter adds up those samples.
func (w *window) countAfter(moment time.Duration) (count int, bytes uint64) {
	for _, s := range w.after(moment) {
		if w.mayCount(s) {
			count, bytes = count+1, bytes+s.bytes
		}
	}
	return count, bytes
}

// recentStart returns where the profile of a kill begins.
func (w *window) recentStart(end time.Duration) time.Duration {
	span := shortestWindow
	for ; span < longestWindow && end-span > w.since; span *= 2 {
		count, recent := w.countAfter(end - span)
		_, twice := w.countAfter(end - 2*span)
		if count >= enoughSamples || count > 0 && twice-recent > burstRatio*recent {
			break
		}
	}
	return max(end-span, w.since)
}

func (w *window) cacheAfter(moment time.Duration) uint64 {
	if len(w.cache) == 0 {
		return 0
	}
	first := w.cache[0]
	for _, r := range w.cache {
		if r.at <= moment {
			first = r
		}
	}
	return w.cache[len(w.cache)-1].bytes - first.bytes
}
