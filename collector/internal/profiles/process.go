package profiles

import (
	"cmp"
	"os"
	"slices"
	"time"
)

const (
	// maxProcesses is how many of one workload's keep their mappings and files, and maxFiles how many files each holds.
	maxProcesses, maxFiles = 32, 24
	// maxUnnamed bounds the addresses that wait for an inspection.
	maxUnnamed = 256
	// A stack without frame pointers is full of addresses that no inspection will place, so fruitless ones come ever more rarely.
	shortestPause, longestPause = time.Second, 30 * time.Second
)

// process is what is remembered of one, so that its frames have names after its death. The Sampler's goroutine owns it.
type process struct {
	identity
	comm string
	inspection
	sampledAt time.Duration

	// unnamed are addresses that no file is held for. It is urgent if that is for want of trying.
	unnamed            []uint64
	urgent, inspecting bool
	inspectedAt, pause time.Duration
	released           bool
}

// pid is as other events give it.
func (p *process) pid() int { return int(cmp.Or(p.procPID, p.pids[0])) }

// note looks for addresses that could not be named if the process died now.
func (p *process) note(addresses ...uint64) {
	for _, address := range addresses {
		m := p.mappings.at(address)
		untried := m == nil && p.pause == 0
		if m != nil {
			file, tried := p.files[m.file]
			// A perf map can be written at any time, but a binary that is out of reach stays so.
			if file != nil || !m.compiled() && (tried || m.file == fileID{}) || len(p.files) >= maxFiles {
				continue
			}
			untried = !tried
		}
		if len(p.unnamed) < maxUnnamed && !slices.Contains(p.unnamed, address) {
			p.unnamed, p.urgent = append(p.unnamed, address), p.urgent || untried
		}
	}
}

func (p *process) needsInspection(now time.Duration) bool {
	return len(p.unnamed) > 0 && !p.inspecting && (p.urgent || now-p.inspectedAt >= p.pause)
}

// learn takes an inspection, and returns those of its files that are not wanted.
func (p *process) learn(found inspection, now time.Duration) map[fileID]*os.File {
	p.inspecting, p.inspectedAt = false, now
	p.pause = min(max(2*p.pause, shortestPause), longestPause)
	if p.released {
		return found.files
	}
	if found.err != nil {
		if p.mappings == nil {
			p.err = found.err
		}
		p.unnamed, p.urgent = nil, false
		return nil
	}
	if !slices.Equal(p.mappings, found.mappings) {
		p.pause = shortestPause
	}
	p.procPID, p.mappings, p.err = found.procPID, found.mappings, nil
	if p.files == nil {
		p.files = map[fileID]*os.File{}
	}
	for id, file := range found.files {
		if p.files[id] == nil && len(p.files) < maxFiles {
			p.files[id] = file
			delete(found.files, id)
		}
	}
	// These came meanwhile, and most are named now.
	waiting := p.unnamed
	p.unnamed, p.urgent = nil, false
	p.note(waiting...)
	return found.files
}

// release returns the files to close. Samples may still point to the process, and then have only addresses.
func (p *process) release(why error) map[fileID]*os.File {
	files := p.files
	p.inspection, p.unnamed, p.released = inspection{procPID: p.procPID, err: why}, nil, true
	return files
}
