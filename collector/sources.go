package collector

import (
	"cmp"
	"maps"
	"os"
	"slices"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/runtimes"
	"github.com/oomwhy/oomwhy/collector/source"
)

// Sources are what Run watches. The caller closes them afterwards.
type Sources struct {
	// List holds the sources. Exactly one watches kills, and that one is a source.KillSource.
	List []source.Source
	// Sweep, if set, yields every cgroup's usage more cheaply than its file does.
	Sweep func(yield func(id, usage uint64)) error
	// Exits, if set, records what a JVM says of itself as it exits.
	Exits runtimes.Exits
	// Charges, if set, gives profiles. Otherwise NoCharges may say why there are none.
	Charges   *bpf.Charges
	NoCharges error
	// Unwinder is the socket of oomwhy-unwinder, and NoUnwinder is what to say while there is none.
	Unwinder   string
	NoUnwinder error
}

// sourceList is the sources, and what they do between them.
type sourceList struct {
	all   []source.Source
	kills source.KillSource
	role  source.Role
	// waking holds the files that wake the loop.
	waking []*os.File
}

func (s Sources) list() sourceList {
	l := sourceList{all: s.List}
	for _, next := range s.List {
		role := next.Role()
		if role.Kills != "" {
			l.kills, l.role.Kills = next.(source.KillSource), role.Kills
		}
		l.role.Infers = l.role.Infers || role.Infers
		l.role.Pressure, l.role.PressureCounts = cmp.Or(l.role.Pressure, role.Pressure), cmp.Or(l.role.PressureCounts, role.PressureCounts)
	}
	return l
}

func signalOf(status source.Status, signal event.Signal) event.SourceStatus {
	for _, s := range status.Signals {
		if s.Signal == signal {
			return s
		}
	}
	return event.SourceStatus{}
}

// status joins the statuses of all the sources.
func (l *sourceList) status() source.Status {
	all := source.Status{Drops: map[string]uint64{}}
	for _, s := range l.all {
		status := s.Status()
		all.Signals, all.Warnings = append(all.Signals, status.Signals...), append(all.Warnings, status.Warnings...)
		all.Unseen = append(all.Unseen, status.Unseen...)
		maps.Copy(all.Drops, status.Drops)
	}
	slices.SortFunc(all.Signals, func(a, b event.SourceStatus) int { return cmp.Compare(a.Signal, b.Signal) })
	return all
}

func (l *sourceList) idle() bool {
	return !slices.ContainsFunc(l.all, func(s source.Source) bool { return !s.Idle() })
}

// newFiles returns the sources' files that no earlier call returned. A source that attaches again has new ones.
func (l *sourceList) newFiles() (added []*os.File) {
	var files []*os.File
	for _, s := range l.all {
		files = append(files, s.Files()...)
	}
	for _, file := range files {
		if !slices.Contains(l.waking, file) {
			added = append(added, file)
		}
	}
	l.waking = files
	return added
}
