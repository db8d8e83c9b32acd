package daemon

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector"
	"github.com/oomwhy/oomwhy/collector/cmdline"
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

// sources are the collector's, and all that must be closed with them.
type sources struct {
	collector.Sources
	// These are what eBPF gave. Each is nil if it was not asked for or has an error.
	kills                 *probe.Kills
	pressure              *probe.Pressure
	killsErr, pressureErr error
	closers               []func()
}

// openSources takes eBPF for each signal where it attaches, and the fallback for the rest.
func (d *daemon) openSources(hierarchy *cgroupfs.Hierarchy) (*sources, error) {
	s := &sources{}
	s.NoCharges = errors.New("they need eBPF, which --source fallback turns off")
	if d.config.Source != Fallback {
		d.attach(s, hierarchy)
	}
	if !d.config.Profile {
		s.NoCharges = errors.New("they are turned off by --profile=false")
	}
	if err := cmp.Or(s.killsErr, s.pressureErr); err != nil && d.config.Source == EBPF {
		s.close()
		return nil, fmt.Errorf("--source ebpf: %s; or use --source auto to fall back", source.OneLine(err))
	}
	options := notify.Options{
		Hierarchy: hierarchy, Procfs: d.config.Procfs, KillsCause: s.killsErr, PressureCause: s.pressureErr,
		Kills: s.kills == nil || !s.kills.Confirmed(), Pressure: d.config.Pressure && s.pressure == nil,
	}
	if !options.Kills {
		s.List, s.Exits = append(s.List, s.kills), s.kills
	} else if s.kills != nil {
		options.Marks = s.kills
	}
	if options.Kills || options.Pressure {
		fallback, err := notify.New(options)
		if err != nil {
			s.close()
			return nil, err
		}
		s.List, s.closers = append(s.List, fallback), append(s.closers, fallback.Close)
	}
	if s.pressure != nil {
		s.List = append(s.List, s.pressure)
	}
	return s, nil
}

func (d *daemon) attach(s *sources, hierarchy *cgroupfs.Hierarchy) {
	loader, err := bpf.NewLoader()
	if err != nil {
		s.killsErr, s.pressureErr, s.NoCharges = err, err, fmt.Errorf("they need eBPF: %w", err)
		return
	}
	options := d.config.EBPF
	options.Cmdlines = d.config.Cmdlines != cmdline.Off
	options.Container = probe.ContainerOf(hierarchy, d.config.Procfs)
	s.kills, s.killsErr = probe.NewKills(loader, options)
	if s.killsErr == nil {
		s.kills.SeedCmdlines(d.config.Procfs)
		s.closers = append(s.closers, s.kills.Close)
	}
	if d.config.Pressure {
		// The tracepoint is a way to see kills only, so forcing it says nothing about pressure.
		how := d.config.EBPF.Attach
		if how == bpf.Tracepoint {
			how = bpf.Auto
		}
		s.pressure, s.pressureErr = probe.NewPressure(loader, how)
		if s.pressureErr == nil {
			s.closers = append(s.closers, s.pressure.Close)
		}
	}
	if d.config.Profile {
		s.Charges, s.NoCharges = loader.Charges(d.config.EBPF.Attach)
		if s.NoCharges == nil {
			s.closers = append(s.closers, s.Charges.Close)
		}
	}
	if hierarchy.Partial && !hierarchy.Container {
		return
	}
	sweeper, err := loader.Sweeper()
	if err != nil {
		d.log.Info().Err(err).Msg("reading usage from cgroup files")
		return
	}
	s.Sweep, s.closers = sweeper.Sweep, append(s.closers, sweeper.Close)
}

// resume tells the kill ring's reader where the last run had got to.
func (s *sources) resume(from probe.Resume) {
	if s.kills != nil {
		s.kills.Resume(from)
	}
}

func (s *sources) close() {
	for _, closeOne := range slices.Backward(s.closers) {
		closeOne()
	}
}
