package profiles

import (
	"fmt"
	"maps"
	"os"
	"path"
	"strings"
	"time"

	"github.com/oomwhy/oomwhy/internal/symbols"
)

const (
	// maxNames bounds the names that are kept for one workload.
	maxNames = 8192
	// A runtime reuses the space of code that it has dropped, so a name from a perf map is looked up again after this time.
	compiledNameTime = time.Minute
)

const tooLateNote = "Some frames have no names, because their process ended, or the node ran short of memory, before they were looked up."

// table is a file that names code. Processes that map the same file share its names, and a perf map belongs to one process.
type table struct {
	file      fileID
	version   fileVersion
	path      string
	perfMapOf *process
}

// place is an offset into a file, or an address in a perf map.
type place struct {
	table
	offset uint64
}

// name is what a lookup said of a place.
type name struct {
	symbols.Frame
	// lack is the note on why it is unresolved, or "". A stripped library is too common to get one.
	lack               string
	sampledAt, staleAt time.Duration
}

// names holds what has been looked up for the samples of one workload. It is all that outlives
// a process: an open file would keep its memory charged and its volume busy.
type names map[place]*name

// frame is one address of a stack, as a profile needs it.
type frame struct {
	symbols.Frame
	// mapped says that the address is known to be code, in the file at path.
	mapped     bool
	path, lack string
	// script says that the code was interpreted, or compiled at run time. standard marks its runtime's own library.
	script, standard bool
}

// note has an address that was sampled looked up, unless its name is known.
func (n names) note(p *process, address uint64, now time.Duration) {
	m := p.mappings.at(address)
	switch {
	case m == nil:
		p.await(address, p.pause == 0)
	case m.compiled() && p.unopened(m):
		// A perf map can be written at any time, but a binary that is out of reach stays so.
		p.await(address, false)
	case m.hasFile() && !p.unopened(m):
		known := n[p.placeOf(m, address)]
		if known != nil {
			known.sampledAt = now
		}
		if known == nil && len(n) < maxNames || known != nil && now >= known.staleAt {
			p.await(address, known == nil)
		}
	}
}

// forgetUntil drops the names that no later sample needs.
func (n names) forgetUntil(until time.Duration) {
	maps.DeleteFunc(n, func(_ place, known *name) bool { return known.sampledAt <= until })
}

func (n names) frameAt(p *process, address uint64) frame {
	m := p.mappings.at(address)
	if m == nil {
		return frame{Frame: symbols.Unresolved("", address)}
	}
	at := p.placeOf(m, address)
	f := frame{Frame: symbols.Unresolved(at.path, at.offset), mapped: true, path: at.path, script: m.compiled()}
	switch known := n[at]; {
	case known != nil:
		f.Frame, f.lack = known.Frame, known.lack
	case !m.hasFile():
	case !p.unopened(m):
		f.lack = tooLateNote
	case !m.compiled():
		f.lack = fmt.Sprintf("%q has no names, because it could not be opened while the process lived.", path.Base(at.path))
	}
	return f
}

// isGo says that a walk by frame pointers ended where a goroutine or a thread of Go's begins, so that no unwinder could add to it.
func (n names) isGo(p *process, addresses []uint64) bool {
	last := len(addresses) - 1
	return last >= 0 && strings.HasPrefix(n.frameAt(p, callSite(last, addresses[last])).Name, "runtime.")
}

// lookup is the places of one process that lack names, by their files.
type lookup struct {
	tables []table
	files  []symbols.File
}

// lookupOf returns what the open files of an inspection must be asked for those addresses.
func (n names) lookupOf(p *process, addresses []uint64, open map[fileID]*os.File, now time.Duration) (l lookup) {
	index := map[table]int{}
	for _, address := range addresses {
		m := p.mappings.at(address)
		if m == nil || !m.hasFile() || open[m.file] == nil {
			continue
		}
		at := p.placeOf(m, address)
		if known := n[at]; known != nil && now < known.staleAt {
			known.sampledAt = now
			continue
		}
		i, listed := index[at.table]
		if !listed {
			i, index[at.table] = len(l.files), len(l.files)
			l.tables, l.files = append(l.tables, at.table), append(l.files, symbols.File{File: open[m.file], Path: at.path, PerfMap: m.compiled()})
		}
		l.files[i].Addresses = append(l.files[i].Addresses, at.offset)
	}
	return l
}

// keep stores the answers to a lookup, and says whether any names a function. With onlyResolved the
// lookup was cut short, so a missing name says nothing of the file.
func (n names) keep(l lookup, results []symbols.Result, onlyResolved bool, now time.Duration) (fruitful bool) {
	for i, result := range results {
		for j, f := range result.Frames {
			at := place{l.tables[i], l.files[i].Addresses[j]}
			before := n[at]
			if !f.Resolved && (onlyResolved || before != nil && before.Resolved) || before == nil && len(n) >= maxNames {
				continue
			}
			n[at], fruitful = at.name(f, result.Err, now), fruitful || f.Resolved
		}
	}
	return fruitful
}

func (t table) name(f symbols.Frame, err error, now time.Duration) *name {
	found := &name{Frame: f, sampledAt: now, staleAt: never}
	switch {
	case t.perfMapOf != nil && f.Resolved:
		found.staleAt = now + compiledNameTime
	case t.perfMapOf != nil:
		// The runtime may not have written that line yet.
		found.staleAt = now
		if err != nil {
			found.lack = fmt.Sprintf("The perf map could not be read: %v.", err)
		}
	case !f.Resolved && err != nil:
		found.lack = fmt.Sprintf("The names in %q could not be read: %v.", path.Base(t.path), err)
	}
	return found
}
