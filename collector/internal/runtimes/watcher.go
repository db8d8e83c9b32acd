package runtimes

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/program"
	"github.com/oomwhy/oomwhy/internal/mem"
	"github.com/oomwhy/oomwhy/internal/proc"
)

const (
	maxJVMs = 1024
	// A look that blocks holds a thread.
	maxLooks, looksPerTick = 32, 8
	// A JVM is busy for a while after each collection, and is then read after busyPause, or after closePause if
	// its heap is filling. The idle ones take turns, one after each idlePause, so that their number costs nothing.
	busyTime                         = 30 * time.Second
	closePause, busyPause, idlePause = 900 * time.Millisecond, 5 * time.Second, 15 * time.Second
	// Where the kernel does not announce JVMs, /proc is searched this often.
	searchPause = time.Minute
)

// Exits is the kernel's part: it records a JVM's words as that exits.
type Exits interface {
	FollowJVM(pid int, startTicks uint64, words [bpf.JVMWords]proc.Chain) error
	ForgetJVM(pid int)
	AnnouncesJVMs() bool
}

// Options configure a Watcher.
type Options struct {
	Procfs string
	// Exits is nil without eBPF.
	Exits Exits
	// WarnBefore is how long before a heap is full a warning may come. With 0 there are none.
	WarnBefore time.Duration
	// Uptime is when the watcher began. The errors that an older JVM has already had are not news.
	Uptime time.Duration
	// CgroupOf may block. Changing returns the cgroups whose usage has just changed.
	CgroupOf func(pid int) string
	Changing func() map[string]bool
	// FixedHeap is told the largest heaps of a cgroup's JVMs together, of those that -Xmx sets.
	FixedHeap func(cgroup string, bytes uint64)
	// Wake has the loop call Collect.
	Wake func()
}

// Finding is an error or a warning of a runtime. The Process of either has only what the watcher read of it.
type Finding struct {
	Time    time.Time
	Error   *event.OOMError
	Warning *event.Warning
	Program *event.Program
}

// Watcher follows the JVMs of a node. Only the collector's loop uses it.
type Watcher struct {
	Options
	libraries libraries
	jvms      map[int]*jvm
	// results has room for all that can be under way: the looks and one search.
	results   chan func()
	warnings  []*Finding
	looks     int
	searching bool
	// urgent says that the last tick left something that is due within the next few seconds.
	urgent             bool
	searchedAt, idleAt time.Time
}

// NewWatcher returns a Watcher that has read nothing yet.
func NewWatcher(options Options) *Watcher {
	return &Watcher{Options: options, jvms: map[int]*jvm{}, results: make(chan func(), maxLooks+1)}
}

// Started takes a process that has just mapped the JVM.
func (w *Watcher) Started(pid int) {
	delete(w.jvms, pid)
	w.add(pid)
}

func (w *Watcher) add(pid int) {
	if w.jvms[pid] == nil && len(w.jvms) < maxJVMs {
		w.jvms[pid] = &jvm{pid: pid, last: look{starting: true}, looker: &looker{Reader: Reader{Procfs: w.Procfs, PID: pid}, libraries: &w.libraries}}
		w.look(w.jvms[pid])
	}
}

// Tick starts the looks that are due, and returns the errors that have waited long enough.
func (w *Watcher) Tick(now time.Time) (found []*Finding) {
	if announced := w.Exits != nil && w.Exits.AnnouncesJVMs(); !w.searching && (w.searchedAt.IsZero() || !announced && now.Sub(w.searchedAt) >= searchPause) {
		w.search(now)
	}
	var longestIdle *jvm
	var changing map[string]bool
	if len(w.jvms) > 0 {
		changing = w.Changing()
	}
	left := looksPerTick
	w.urgent = false
	for _, j := range w.jvms {
		if j.pending != nil && !now.Before(j.dueAt) {
			found = append(found, j.tell(now))
		}
		pause := j.pause(now, changing[j.cgroup])
		w.urgent = w.urgent || j.pending != nil && j.dueAt.Sub(now) < busyPause || pause == closePause && !j.last.gone
		switch {
		case j.last.gone:
			// The record of its exit may yet come, and must find what was told.
			if j.pending == nil && now.Sub(j.last.at) > exitWait {
				w.forget(j)
			}
		case j.looking:
		case pause == 0:
			if longestIdle == nil || j.last.at.Before(longestIdle.last.at) {
				longestIdle = j
			}
		case now.Sub(j.last.at) >= pause && left > 0:
			left--
			w.look(j)
		}
	}
	if longestIdle != nil && now.Sub(w.idleAt) >= idlePause {
		w.idleAt = now
		w.look(longestIdle)
	}
	return found
}

func (w *Watcher) forget(j *jvm) {
	delete(w.jvms, j.pid)
	if w.Exits != nil {
		w.Exits.ForgetJVM(j.pid)
	}
}

// Idle says that nothing is due within the next few seconds.
func (w *Watcher) Idle() bool { return !w.urgent }

// search finds the JVMs that the kernel did not announce. It goes by their name, since reading every process's mappings would be slow.
func (w *Watcher) search(now time.Time) {
	w.searching, w.searchedAt = true, now
	go func() {
		all, _ := proc.PIDs(w.Procfs)
		pids := slices.DeleteFunc(all, func(pid int) bool { return proc.Read(w.Procfs, pid, "comm") != "java\n" })
		w.results <- func() {
			w.searching = false
			for _, pid := range pids {
				w.add(pid)
			}
		}
		if len(pids) > 0 {
			w.Wake()
		}
	}()
}

func (w *Watcher) look(j *jvm) {
	if w.looks == maxLooks {
		return
	}
	w.looks, j.looking = w.looks+1, true
	// A runtime may move a process into its cgroup after it has started.
	place := j.last.starting && !j.last.at.IsZero()
	go func(cgroup string) {
		seen := j.looker.look()
		if place && !seen.gone {
			cgroup = w.CgroupOf(j.pid)
		}
		w.results <- func() {
			w.looks, j.looking, j.cgroup = w.looks-1, false, cgroup
			if w.jvms[j.pid] == j {
				w.take(j, seen)
			}
		}
		// An idle JVM can wait for the next pass, and waking is most of what it would cost.
		if seen.chains != nil || seen.hasWords {
			w.Wake()
		}
	}(j.cgroup)
}

// Collect takes the looks that have ended, and returns their warnings.
func (w *Watcher) Collect() (found []*Finding) {
	for len(w.results) > 0 {
		(<-w.results)()
	}
	found, w.warnings = w.warnings, nil
	return found
}

func (w *Watcher) take(j *jvm, seen look) {
	if seen.chains != nil && w.Exits != nil && !seen.gone {
		seen.err = cmp.Or(seen.err, w.Exits.FollowJVM(j.pid, seen.startTicks, *seen.chains))
	}
	c, before := seen.counters, j.last.counters
	if c.youngCollections() != before.youngCollections() || c.oldCollections() != before.oldCollections() {
		j.busyUntil = seen.at.Add(busyTime)
	}
	if c.oldCollections() != before.oldCollections() {
		j.collectedAt = seen.at
	}
	j.last, j.firstAt = seen, cmp.Or(j.firstAt, seen.at)
	if seen.gone {
		if j.pending != nil {
			j.pending.Error.Ended, j.dueAt = true, seen.at
		}
		// It has used up no turn of the idle ones.
		w.idleAt = time.Time{}
		return
	}
	w.noteFixedHeap(j)
	j.heap.add(seen.at, c)
	if seen.hasWords {
		if j.told == nil && time.Duration(seen.startTicks)*proc.ClockTick < w.Uptime {
			j.told = &seen.words
		}
		j.noteErrors(seen)
	}
	warning := j.heap.forecast()
	if warning == nil || j.heap.warned || j.pending != nil || warning.SecondsLeft >= w.WarnBefore.Seconds() {
		return
	}
	j.heap.warned, warning.Process = true, &event.ProcessUsage{Process: event.Process{PID: j.pid, Cgroup: j.cgroup}}
	found := &Finding{Time: seen.at, Warning: warning, Program: j.program(c, seen.anon())}
	found.Program.HeapKeptBytes = &warning.NeedBytes
	w.warnings = append(w.warnings, found)
}

// noteFixedHeap tells of a JVM's heap once it is set up, and again if the JVM was moved.
func (w *Watcher) noteFixedHeap(j *jvm) {
	if j.cgroup == j.sizedIn || j.last.counters.generation(1).largest == 0 {
		return
	}
	j.sizedIn = j.cgroup
	if p := j.last.counters.heap(0); program.FixesJavaHeap(p.HeapOptions) {
		j.fixedHeap = *p.HeapMaxBytes
	}
	var together uint64
	for _, other := range w.jvms {
		if other.cgroup == j.cgroup && !other.last.gone {
			together += other.fixedHeap
		}
	}
	if together > 0 {
		w.FixedHeap(j.cgroup, together)
	}
}

// Ended takes the record of a process's exit, and returns what its runtime ran out of, or nil.
func (w *Watcher) Ended(process event.Victim, ending *bpf.Ending) *Finding {
	if ending.Of == bpf.V8Stack {
		return v8Error(process.PID, ending)
	}
	j, known := w.jvms[process.PID]
	if !known {
		j = &jvm{pid: process.PID}
	}
	delete(w.jvms, process.PID)
	c, anon := parseCounters(ending.Memory(bpf.JVMCounters)), mem.OrZero(process.AnonBytes)+mem.OrZero(process.SwapBytes)
	// What the kernel could not read is as it was last seen.
	c, now := j.last.counters.updated(c), words(ending.JVMWords)
	for word := range wordMaxHeap {
		now[word] = max(now.count(word), j.words.count(word))
	}
	found := &Finding{Error: cmp.Or(javaError(now, mem.OrZero(j.told), c, anon), lastWords(ending.Memory(bpf.JVMStack))), Program: j.program(c, anon)}
	switch failed := ending.Status.Signaled() || ending.Status.ExitStatus() != 0 && ending.Status.ExitStatus() < 128; {
	case j.pending != nil:
		j.pending.Error.Count = mem.Less(now.thrown(), mem.OrZero(j.told).thrown())
		return j.pending
	case found.Error == nil, !known && !failed:
		// The errors of a JVM that stopped in order while no daemon ran may be weeks old.
		return nil
	}
	found.Error.GrowthSeconds = j.heap.rising().Round(time.Second).Seconds()
	return found
}

// TimesLeft gives, by cgroup, how long each heap that is filling has until it is full.
func (w *Watcher) TimesLeft() map[string]time.Duration {
	times := map[string]time.Duration{}
	for _, j := range w.jvms {
		if f := j.heap.forecast(); f != nil && w.WarnBefore > 0 && !j.last.gone && time.Since(j.heap.peak.at).Seconds() < max(f.GrowthSeconds, busyTime.Seconds()) {
			times[j.cgroup] = time.Duration(f.SecondsLeft) * time.Second
		}
	}
	return times
}

// Unseen says of how many JVMs the errors cannot be read, and why not of one.
func (w *Watcher) Unseen() []string {
	var blind []*jvm
	for _, j := range w.jvms {
		if j.last.err != nil && !j.last.gone && !errors.Is(j.last.err, errNoJVM) {
			blind = append(blind, j)
		}
	}
	if len(blind) == 0 {
		return nil
	}
	first := slices.MinFunc(blind, func(a, b *jvm) int { return cmp.Compare(a.pid, b.pid) })
	return []string{fmt.Sprintf("the OutOfMemoryErrors of %s, such as pid %d: %v", event.FormatCount(len(blind), "JVM", "JVMs"), first.pid, first.last.err)}
}
