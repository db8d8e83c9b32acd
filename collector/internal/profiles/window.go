package profiles

import (
	"encoding/binary"
	"slices"
	"time"
	"unique"

	"github.com/oomwhy/oomwhy/bpf"
)

const (
	// A kill's profile covers shortestWindow. That is doubled, up to longestWindow, until it has enoughSamples.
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
}

// cacheReading is the kernel's running count of page cache.
type cacheReading struct {
	at    time.Duration
	bytes uint64
}

// window holds one cgroup's samples, oldest first.
type window struct {
	// since is when the time that has no sample missing begins.
	since   time.Duration
	most    int
	samples []sample
	cache   []cacheReading
}

func (w *window) add(s sample) {
	if len(w.samples) == w.most {
		w.forgetUntil(w.samples[w.most/8].at)
	}
	w.samples = append(w.samples, s)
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

// recentStart returns where the profile of a kill begins.
func (w *window) recentStart(end time.Duration) time.Duration {
	span := shortestWindow
	for ; span < longestWindow && end-span > w.since; span *= 2 {
		recent := w.after(end - span)
		earlier := bytesOf(w.after(end-2*span)) - bytesOf(recent)
		if len(recent) >= enoughSamples || len(recent) > 0 && earlier > burstRatio*bytesOf(recent) {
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
