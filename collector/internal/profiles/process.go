package profiles

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
)

const (
	// maxProcesses is how many of one workload's keep their mappings. It bounds the memory that a workload which forks can cost.
	maxProcesses = 32
	// maxUnnamed bounds the addresses of one process that wait for an inspection.
	maxUnnamed = 1024
	// A stack without frame pointers is full of addresses that no inspection will place, so fruitless ones come ever more rarely.
	shortestPause, longestPause = time.Second, 30 * time.Second
)

// process is what is remembered of one, so that its frames have names after its death. The Sampler's goroutine owns it.
type process struct {
	identity
	comm string
	inspection
	sampledAt time.Duration

	// unnamed are the addresses that wait for an inspection. It is urgent if some have never been tried.
	unnamed            map[uint64]bool
	urgent, inspecting bool
	inspectedAt, pause time.Duration
	released           bool
}

// pid is as other events give it.
func (p *process) pid() int { return int(cmp.Or(p.procPID, p.pids[0])) }

func (p *process) isAmong(dead []event.Victim) bool {
	return slices.ContainsFunc(dead, func(v event.Victim) bool { return v.PID == p.pid() })
}

// placeOf returns where an address is in the file that its mapping names.
func (p *process) placeOf(m *mapping, address uint64) place {
	if m.compiled() {
		return place{table{perfMapOf: p}, address}
	}
	return place{table{file: m.file, version: p.versions[m.file], path: strings.TrimSuffix(m.path, deletedSuffix)}, address - m.start + m.offset}
}

// unopened says that a mapping's file was looked for and could not be had.
func (p *process) unopened(m *mapping) bool {
	version, tried := p.versions[m.file]
	return tried && version == fileVersion{}
}

func (p *process) await(address uint64, urgent bool) {
	if p.unnamed == nil {
		p.unnamed = map[uint64]bool{}
	}
	if len(p.unnamed) < maxUnnamed {
		p.unnamed[address], p.urgent = true, p.urgent || urgent
	}
}

// takeUnnamed returns the addresses that wait, which then no longer do.
func (p *process) takeUnnamed() []uint64 {
	addresses := slices.Sorted(maps.Keys(p.unnamed))
	p.unnamed, p.urgent = nil, false
	return addresses
}

func (p *process) needsInspection(now time.Duration) bool {
	pause := p.pause
	if p.urgent {
		pause = min(pause, shortestPause)
	}
	return len(p.unnamed) > 0 && !p.inspecting && now-p.inspectedAt >= pause
}

// learn takes an inspection, and says whether its addresses can be looked up.
func (p *process) learn(found inspection) bool {
	p.pause = min(max(2*p.pause, shortestPause), longestPause)
	if p.released {
		return false
	}
	if found.err != nil {
		if p.mappings == nil {
			p.err = found.err
		}
		p.takeUnnamed()
		return false
	}
	if !slices.Equal(p.mappings, found.mappings) {
		p.pause = shortestPause
	}
	for _, m := range found.mappings {
		// A file that has been opened once keeps its names, though it may be out of reach by now.
		if before := p.versions[m.file]; before != (fileVersion{}) || p.unopened(&m) && found.versions[m.file] == before {
			found.versions[m.file] = before
		}
	}
	p.inspection = found
	return true
}

// release forgets the mappings. Samples may still point to the process, and then have only addresses.
func (p *process) release(why error) {
	p.inspection, p.released = inspection{procPID: p.procPID, err: why}, true
	p.takeUnnamed()
}
