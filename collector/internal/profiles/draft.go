package profiles

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/symbols"
)

const (
	// Stacks that differ only in an instruction become one once they have names, so more are named than listed.
	maxNamedStacks, maxListedStacks = 512, 32
	// maxListedBytes bounds the text of an event's frames.
	maxListedBytes = 48 << 10
)

// resolver is symbols.Resolve.
type resolver func(context.Context, []symbols.File) ([]symbols.Result, error)

// draft is a profile without its names. It shares nothing that the Sampler changes, and holds its own files.
type draft struct {
	span                   time.Duration
	samples                int
	totalBytes, cacheBytes uint64
	// stacks are largest first.
	stacks []draftStack
	tables []*table
}

type draftStack struct {
	bytes   uint64
	pid     int
	comm    string
	purpose bpf.Purpose
	frames  []place
	link    bpf.Link
	// linkPlace is where link points, and nearCallee says that its call went to just before the innermost frame.
	linkPlace  place
	nearCallee bool
	// err is why the process's mappings are unknown.
	err error
}

// table is a file that names code, and once it has been read, its answers.
type table struct {
	symbols.File
	symbols.Result
	index map[uint64]int
}

// place is an address as an entry of a table.
type place struct {
	table *table
	entry int
	// mapped says that the address is known to be code.
	mapped bool
}

func (p place) frame() symbols.Frame { return p.table.Frames[p.entry] }

// draft takes the samples between two times.
func (t *target) draft(start, end time.Duration) *draft {
	samples := t.after(start)
	weights := weigh(samples)
	d := &draft{span: end - start, samples: len(samples), cacheBytes: t.cacheAfter(start)}
	for _, bytes := range weights {
		d.totalBytes += bytes
	}
	largest := slices.SortedFunc(maps.Keys(weights), func(a, b stack) int { return cmp.Compare(weights[b], weights[a]) })
	tables := map[tableKey]*table{}
	for _, s := range largest[:min(len(largest), maxNamedStacks)] {
		p, addresses := s.process, s.addresses()
		next := draftStack{bytes: weights[s], pid: p.pid(), comm: p.comm, purpose: s.purpose}
		if p.mappings == nil {
			next.err = cmp.Or(p.err, errGone)
		}
		for i, address := range addresses {
			// A return address can lie just past the function that made the call.
			next.frames = append(next.frames, d.locate(tables, p, address-uint64(min(i, 1))))
		}
		if s.link.Address != 0 && len(addresses) > 0 && (len(addresses) == 1 || addresses[1] != s.link.Address) {
			next.link, next.linkPlace = s.link, d.locate(tables, p, s.link.Address-1)
			next.nearCallee = addresses[0]-s.link.Callee < longestLeaf
		}
		d.stacks = append(d.stacks, next)
	}
	return d
}

// tableKey is a file, which processes can share, or the process whose perf map it is.
type tableKey struct {
	file    fileID
	path    string
	process *process
}

func (d *draft) locate(tables map[tableKey]*table, p *process, address uint64) place {
	m := p.mappings.at(address)
	key, file := tableKey{process: p}, p.files[fileID{}]
	if m != nil && !m.compiled() {
		key, address = tableKey{file: m.file, path: strings.TrimSuffix(m.path, deletedSuffix)}, address-m.start+m.offset
		if m.file == (fileID{}) {
			file = nil
		} else {
			file = p.files[m.file]
		}
	}
	t := tables[key]
	if t == nil {
		t = &table{File: symbols.File{Path: key.path, PerfMap: key.process != nil}, index: map[uint64]int{}}
		tables[key], d.tables = t, append(d.tables, t)
	}
	if t.File.File == nil && file != nil {
		t.File.File = duplicate(file)
	}
	entry, known := t.index[address]
	if !known {
		entry = len(t.Addresses)
		t.index[address], t.Addresses = entry, append(t.Addresses, address)
	}
	return place{t, entry, m != nil}
}

// duplicate returns nil if the daemon is out of descriptors.
func duplicate(file *os.File) *os.File {
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	return os.NewFile(uintptr(fd), file.Name())
}

// complete looks up the names, closes the files and fills in the event's profile.
func (d *draft) complete(ctx context.Context, resolve resolver, e *event.Event) {
	files := make([]symbols.File, len(d.tables))
	for i, t := range d.tables {
		files[i] = t.File
	}
	results, err := resolve(ctx, files)
	for i, t := range d.tables {
		t.Result = results[i]
		if t.File.File != nil {
			go t.File.File.Close()
		}
	}
	d.fill(e.Profile, err)
	if d.totalBytes == 0 {
		e.Profile.Message = fmt.Sprintf("%s took no new memory in %g s.", e.Workload.DisplayName(), e.Profile.Seconds)
	} else {
		e.Profile.Message = fmt.Sprintf("%s first touched about %s of new memory in %g s.", e.Workload.DisplayName(), event.FormatBytes(d.totalBytes), e.Profile.Seconds)
	}
}

// fill joins the stacks that have the same names.
func (d *draft) fill(profile *event.Profile, namingErr error) {
	profile.Seconds = max(math.Round(d.span.Seconds()*10)/10, 0.1)
	profile.TotalBytes, profile.CacheBytes, profile.Stacks = d.totalBytes, d.cacheBytes, []event.Stack{}
	index, lacking := map[string]int{}, lacks{}
	for _, s := range d.stacks {
		named := s.named(lacking)
		key := fmt.Sprint(named.PID, named.CutShort, named.Frames)
		if i, known := index[key]; known {
			profile.Stacks[i].Bytes += named.Bytes
		} else {
			index[key], profile.Stacks = len(profile.Stacks), append(profile.Stacks, named)
		}
	}
	slices.SortStableFunc(profile.Stacks, func(a, b event.Stack) int { return cmp.Compare(b.Bytes, a.Bytes) })
	text := 0
	for i, s := range profile.Stacks {
		text += len(strings.Join(s.Frames, " "))
		if i == maxListedStacks || text > maxListedBytes {
			profile.Stacks = slices.Clone(profile.Stacks[:i])
			break
		}
	}
	if namingErr != nil {
		profile.Notes = append(profile.Notes, fmt.Sprintf("Names could not be looked up: %v.", namingErr))
	}
	profile.Notes = append(profile.Notes, lacking.notes(d.totalBytes)...)
	if d.samples > 0 && d.samples < roughSamples {
		profile.Notes = append(profile.Notes, fmt.Sprintf("The shares are rough: the number of samples is only %d.", d.samples))
	}
}
