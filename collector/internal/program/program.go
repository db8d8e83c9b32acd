// Package program knows how particular programs size their own memory, and what to change when it does not fit.
// Each has a file, and a line in known. It is pure.
package program

import (
	"math"
	"slices"
	"strings"

	"github.com/oomwhy/oomwhy/collector/event"
)

const mebibyte = 1 << 20

// Program is what is known of one.
type Program interface {
	// Runs says whether a process is of this program.
	Runs(event.ProcessUsage) bool
	Advise(Incident) Advice
}

var known = []Program{java{}, node{}, dotnet{}, redis{}, memcached{}, postgres{}, mysql{}, gunicorn{}, phpFPM{}, build{}}

// Of returns a process's program, or nil.
func Of(p event.ProcessUsage) Program {
	if i := slices.IndexFunc(known, func(program Program) bool { return program.Runs(p) }); i >= 0 {
		return known[i]
	}
	return nil
}

// HasHeap says whether a process with that name is a JVM or Node.
func HasHeap(comm string) bool {
	p := event.ProcessUsage{Process: event.Process{Comm: comm}}
	return java{}.Runs(p) || node{}.Runs(p)
}

// Forks says whether a process is of a server whose children show what they do, in their titles or by sleeping.
func Forks(p event.ProcessUsage) bool {
	switch Of(p).(type) {
	case redis, postgres, gunicorn, phpFPM:
		return true
	}
	return false
}

// Incident is a shortage in which the processes of one program held most of the culprit's memory. Sizes are in bytes.
type Incident struct {
	// Processes are the largest of the Count that it had, largest first. There is at least one.
	Processes []Process
	Count     int
	// Held is the most that they held together, with each shared page counted once.
	Held float64
	// Room is what the rest of the domain left them, and Capacity is the whole domain with the swap in use.
	Room, Capacity float64
	// Limit is the workload's own, or 0 if it shared the domain.
	Limit float64
	// Foreseen marks a warning, at which the memory has not run out yet. Growing is a steady rise up to the event.
	Foreseen, Growing bool
	// Runtime is what the largest process said of itself, or nil.
	Runtime *event.Program
	// Beside are the names of the culprit's other processes.
	Beside []string
}

// Process has the least and the most that its anonymous memory can have been, with its swap.
type Process struct {
	event.ProcessUsage
	Least, Most float64
}

// Advice replaces what is said of any program. A part that is empty replaces nothing. No
// text of a workload's is in it: an option is rebuilt from its number.
type Advice struct {
	// Cause is CauseUnknown where it depends on something that the event lacks.
	Cause event.Cause
	// Why continues the sentence that says who held how much.
	Why     string
	Fix     string
	Changes []event.Change
	// LevelsOff says that the program's own cap should stop its growth below the limit.
	LevelsOff bool
}

// named goes by a process's name, without a version as in php-fpm8.4, or the start of a title as in "gunicorn: worke".
func named(comm string, names ...string) bool {
	name, _, _ := strings.Cut(comm, ":")
	return slices.Contains(names, strings.TrimRight(name, "0123456789.-"))
}

// arguments are those that a process was started with. It is false if they are not known.
func (p Process) arguments() ([]string, bool) {
	line := p.StartedAs
	if line == "" {
		line = p.Cmdline
	}
	words := strings.Fields(line)
	return words[min(len(words), 1):], len(words) > 0
}

// oneLarge says that the largest process held half of it all, so that its own setting is what matters.
func (in Incident) oneLarge() bool { return in.Processes[0].Most >= in.Held/2 }

func formatBytes(n float64) string { return event.FormatBytes(uint64(min(max(n, 0), 1<<62))) }

// mebibytes rounds down to a multiple of step, and gives at least one.
func mebibytes(n, step float64) float64 { return max(math.Floor(n/mebibyte/step), 1) * step }

// RoundUp gives a size that people would type: a multiple of an eighth of its power of two, and of 1 MiB.
func RoundUp(n float64) float64 {
	unit := max(math.Exp2(math.Floor(math.Log2(max(n, 1))))/8, mebibyte)
	return math.Ceil(n/unit) * unit
}
