package daemon

import (
	"cmp"
	"fmt"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/collector/source/notify"
	"github.com/oomwhy/oomwhy/collector/source/probe"
)

// Source is the choice of --source.
type Source string

// The choices.
const (
	Auto     Source = "auto"
	EBPF     Source = "ebpf"
	Fallback Source = "fallback"
)

// probes is what eBPF gave. Each is nil if it was not asked for or has an error.
type probes struct {
	kills                 *probe.Kills
	pressure              *probe.Pressure
	sweeper               *bpf.Sweeper
	killsErr, pressureErr error
}

func (d *daemon) attach(resume probe.Resume) (p probes) {
	if d.config.Source == Fallback {
		return p
	}
	loader, err := bpf.NewLoader()
	if err != nil {
		return probes{killsErr: err, pressureErr: err}
	}
	p.kills, p.killsErr = probe.NewKills(loader, d.config.EBPF, resume)
	if d.config.Pressure {
		// The tracepoint is a way to see kills only, so forcing it says nothing about pressure.
		how := d.config.EBPF.Attach
		if how == bpf.Tracepoint {
			how = bpf.Auto
		}
		p.pressure, p.pressureErr = probe.NewPressure(loader, how)
	}
	if p.sweeper, err = loader.Sweeper(); err != nil {
		d.log.Info().Err(err).Msg("reading usage from cgroup files")
	}
	return p
}

func (p probes) close() {
	if p.kills != nil {
		p.kills.Close()
	}
	if p.pressure != nil {
		p.pressure.Close()
	}
	if p.sweeper != nil {
		p.sweeper.Close()
	}
}

// openSources takes eBPF for each signal where it attaches, and the fallback for the rest.
func (d *daemon) openSources(hierarchy *cgroupfs.Hierarchy, resume probe.Resume) (sources collector.Sources, closeAll func(), err error) {
	p := d.attach(resume)
	if err := cmp.Or(p.killsErr, p.pressureErr); err != nil && d.config.Source == EBPF {
		p.close()
		return sources, nil, fmt.Errorf("--source ebpf: %s; or use --source auto to fall back", source.OneLine(err))
	}
	options := notify.Options{
		Hierarchy: hierarchy, Procfs: d.config.Procfs, KillsCause: p.killsErr, PressureCause: p.pressureErr,
		Kills: p.kills == nil || !p.kills.Confirmed(), Pressure: d.config.Pressure && p.pressure == nil,
	}
	if p.kills != nil {
		if sources.Kills = p.kills; options.Kills {
			options.Marks = p.kills
		}
	}
	if p.pressure != nil {
		sources.Pressure = p.pressure
	}
	if p.sweeper != nil && !hierarchy.Partial {
		sources.Sweep = p.sweeper.Sweep
	}
	if !options.Kills && !options.Pressure {
		return sources, p.close, nil
	}

	fallback, err := notify.New(options)
	if err != nil {
		p.close()
		return sources, nil, err
	}
	if options.Kills {
		sources.Kills, sources.Inferring = fallback, true
	}
	if options.Pressure {
		sources.Pressure = fallback
	}
	return sources, func() { fallback.Close(); p.close() }, nil
}
