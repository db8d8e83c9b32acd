package probe

import (
	"os"
	"time"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
)

// idleAfter is well over the second after which the program announces a cgroup again.
const idleAfter = 3 * time.Second

// Pressure reads the counters of the cgroups that are reclaiming, once a second.
type Pressure struct {
	program *bpf.Pressure
	file    *os.File
	// reported has an entry for each tracked cgroup, nil until it has counts.
	reported map[uint64]*bpf.Windows
	// active holds when each busy cgroup's counters last rose.
	active              map[uint64]time.Time
	mapDrops, ringDrops uint64
	err                 error
}

// NewPressure attaches the program on vmpressure.
func NewPressure(loader *bpf.Loader, attach bpf.Attach) (*Pressure, error) {
	program, err := loader.Pressure(attach)
	if err != nil {
		return nil, err
	}
	file, err := program.File()
	if err != nil {
		program.Close()
		return nil, err
	}
	return &Pressure{program: program, file: file, reported: map[uint64]*bpf.Windows{}, active: map[uint64]time.Time{}}, nil
}

// Role implements source.Source.
func (p *Pressure) Role() source.Role {
	return source.Role{Pressure: event.SourceEBPF, PressureCounts: event.FromVMPressure}
}

// Files implements source.Source.
func (p *Pressure) Files() []*os.File { return []*os.File{p.file} }

// Idle says that no cgroup is reclaiming. The file becomes readable when one starts to.
func (p *Pressure) Idle() bool { return len(p.active) == 0 && p.err == nil }

// Track implements source.Source.
func (p *Pressure) Track(cgroup source.Cgroup, _ bool) { p.reported[cgroup.ID] = nil }

// Forget implements source.Source.
func (p *Pressure) Forget(id uint64) {
	delete(p.reported, id)
	delete(p.active, id)
	p.program.Forget(id)
}

// Poll implements source.Source.
func (p *Pressure) Poll(now time.Time, tick bool) (seen []source.Observation, _ time.Time) {
	if !tick {
		return nil, time.Time{}
	}
	activate := func(id uint64) { p.active[id] = now }
	p.program.Changes(activate)
	mapDrops, ringDrops, err := p.program.Drops()
	if err == nil && (mapDrops != p.mapDrops || ringDrops != p.ringDrops) {
		// Changes were missed, or the map is full and may hold removed cgroups.
		p.mapDrops, p.ringDrops, err = mapDrops, ringDrops, p.program.All(activate)
	}
	p.err = err
	for id, since := range p.active {
		_, tracked := p.reported[id]
		if rise := p.rise(id); rise != nil {
			seen, p.active[id] = append(seen, rise), now
		} else if now.Sub(since) > idleAfter {
			delete(p.active, id)
			if !tracked {
				p.program.Forget(id)
			}
		}
	}
	return seen, time.Time{}
}

func (p *Pressure) rise(id uint64) *source.Pressure {
	last, tracked := p.reported[id]
	if !tracked {
		return nil
	}
	if last == nil {
		last = &bpf.Windows{}
	}
	now, err := p.program.Windows(id)
	if err != nil {
		p.err = err
	}
	if err != nil || now == *last {
		return nil
	}
	p.reported[id] = &now
	critical := now.Critical - last.Critical
	medium := now.Medium - last.Medium + critical
	return &source.Pressure{CgroupID: id, Windows: event.Levels{Low: now.Low - last.Low + medium, Medium: medium, Critical: critical}}
}

// Status implements source.Source.
func (p *Pressure) Status() source.Status {
	signal := attached(event.SignalPressure, p.program.Attach, p.program.Refusals)
	if p.err != nil {
		signal.Up, signal.Cause = false, source.OneLine(p.err)
	}
	var warnings []string
	if err := p.program.PriorityErr; err != nil {
		warnings = append(warnings, "critical pressure is undercounted, because clang built this kernel: "+source.OneLine(err))
	}
	return source.Status{
		Warnings: warnings, Signals: []event.SourceStatus{signal},
		Drops: map[string]uint64{"pressure_map": p.mapDrops, "pressure_ring": p.ringDrops},
	}
}

// Close implements source.Source.
func (p *Pressure) Close() {
	_ = p.file.Close()
	p.program.Close()
}
