// Package source defines what the collector's sources see. eBPF and the fallback
// produce the same observations, and only they say how certain one is.
package source

import (
	"os"
	"strings"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
)

// Source watches one or more signals. The collector's loop is its only caller,
// and no method may block.
type Source interface {
	Role() Role
	// Files become readable when Poll has work. The source owns them.
	Files() []*os.File
	// Track and Forget follow the cgroups, parents first and last. A cgroup is
	// fresh if it was made after the daemon started: all its counts are news.
	Track(cgroup Cgroup, fresh bool)
	Forget(id uint64)
	// Poll returns what is new. tick is true about once a second, for work that
	// no file announces. A time that is not zero asks to be polled again by then.
	Poll(now time.Time, tick bool) ([]Observation, time.Time)
	// Idle says that its files announce all that is new, so that it needs no tick.
	Idle() bool
	Status() Status
	Close()
}

// KillSource is the one source that reports OOM kills.
type KillSource interface {
	Source
	// Holding says whether it has seen a kill that it has not yet reported.
	Holding() bool
	// UnderWay is how many of the kernel's kills belong to a decision that it is still carrying out, where that can be seen.
	// Once it is 0 again, Holding knows of them.
	UnderWay() uint64
	// Commit says that everything up to a cursor is stored, and need not be kept.
	Commit(Cursor)
	// Crowded says that so much is kept until Commit that new kills may soon not fit.
	Crowded() bool
	// Missed says that the kernel counted kills that the source did not see, so that its hook may be lost.
	Missed(kills uint64)
}

// Role says what a source is for. It does not change while the source lives.
type Role struct {
	// Kills and Pressure name the source in the events of each signal, and are empty if it does not watch that signal.
	Kills, Pressure event.Source
	// PressureCounts says what feeds its pressure counters.
	PressureCounts event.PressureSource
	// Infers says that its kills may come without the usage at the kill.
	Infers bool
}

// Cgroup is a cgroup with the memory controller.
type Cgroup struct {
	ID, ParentID uint64
	Path         string
}

// Status is how a source is doing.
type Status struct {
	Signals  []event.SourceStatus
	Warnings []string
	// Unseen names what it cannot show, each with the reason.
	Unseen []string
	// Drops counts, by place, what was discarded without losing a kill.
	Drops map[string]uint64
}

// OneLine is an error's text for a status, or "" for nil.
func OneLine(err error) string {
	if err == nil {
		return ""
	}
	return strings.ReplaceAll(err.Error(), "\n", "; ")
}
