package runtimes

import (
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// This file keeps what is known of one JVM, and makes one event of each run of its errors.

const (
	// An error waits this long for the JVM to exit, so that one failure makes one event.
	exitWait = 3 * time.Second
	// A JVM that goes on throwing gets its next event after firstQuiet, and after twice as long each time.
	firstQuiet, longestQuiet = time.Minute, time.Hour
)

type jvm struct {
	looker  *looker
	pid     int
	cgroup  string
	looking bool
	last    look
	// firstAt is when it was first seen, and collectedAt when it last collected its old generation.
	firstAt, collectedAt, busyUntil time.Time
	heap                            heapWatch
	// fixedHeap is its largest heap if -Xmx sets that, and sizedIn the cgroup of which that was told.
	fixedHeap uint64
	sizedIn   string
	// words are as last read. told is what they were at its last event, and is nil until they were first read.
	words words
	told  *words
	// pending is its errors since then. They make an event at dueAt.
	pending        *Finding
	dueAt, quietTo time.Time
	quiet          time.Duration
}

func (j *jvm) young(now time.Time) bool { return now.Sub(j.firstAt) < busyTime }

func (j *jvm) noteErrors(seen look) {
	e := javaError(seen.words, mem.OrZero(j.told), seen.counters, seen.anon())
	switch {
	case j.pending != nil:
		// The first look after an error knows best what it was.
		j.pending.Error.Count = mem.Less(seen.words.thrown(), mem.OrZero(j.told).thrown())
	case e != nil && e.Limit != event.LimitJavaDirect && e.Count == 0:
		// It has yet to throw, as while it writes a heap dump.
	case e != nil:
		e.PeakRSSBytes, e.GrowthSeconds = seen.peak, j.heap.rising().Round(time.Second).Seconds()
		e.Process = event.Victim{Process: seen.usage.Process, RSSBytes: &seen.usage.RSSBytes, Threads: seen.usage.Threads, Footprint: seen.usage.Footprint}
		e.Process.Cgroup = j.cgroup
		j.pending = &Finding{Time: seen.at, Error: e, Program: j.program(seen.counters, seen.anon())}
		j.dueAt, j.heap.warned = seen.at.Add(max(exitWait, j.quietTo.Sub(seen.at))), true
	default:
		// What was no such error must not be taken for one after a later collection.
		j.told = &seen.words
	}
	j.words = seen.words
}

func (j *jvm) tell(now time.Time) *Finding {
	found := j.pending
	if now.Sub(j.quietTo) > longestQuiet {
		j.quiet = 0
	}
	j.quiet = min(max(2*j.quiet, firstQuiet), longestQuiet)
	j.pending, j.told, j.quietTo = nil, new(j.words), now.Add(j.quiet)
	if now.Sub(found.Time) > 2*exitWait {
		// It stands for all of the errors up to now.
		found.Time = now
	}
	return found
}

func (j *jvm) program(c counters, anon uint64) *event.Program {
	p := c.heap(anon)
	if p != nil {
		p.PID = j.pid
	}
	return p
}

// pause is the time between two looks at it, or 0 if it is idle. changing says that its cgroup's usage has just changed.
func (j *jvm) pause(now time.Time, changing bool) time.Duration {
	busy := now.Before(j.busyUntil)
	switch {
	case j.last.starting, busy && (j.heap.isClose() || now.Sub(j.collectedAt) < lateError), changing && (busy || j.young(now)):
		return closePause
	case busy, changing:
		return busyPause
	}
	return 0
}
