package evidence

import (
	"errors"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/host"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
	"github.com/oomwhy/oomwhy/collector/source"
)

// This file makes the event of a kill that no daemon watched, as from a
// saved kernel log. It goes through the same stages as a live one, and reads nothing of this machine.

// Unwatched classifies and diagnoses a kill, which must have a victim. The caller numbers the event.
func Unwatched(kill *source.Kill) *event.Event {
	options := registry.Options{Host: elsewhere{}}
	if kill.Node != nil && kill.Node.NUMANodes == "" {
		options.NodeBytes = kill.Node.SizeBytes
	}
	e, _ := NewGatherer(registry.New(options), Options{}).OOMKill(kill)
	e.Schema = event.Schema
	return e
}

// elsewhere is the machine that the kill was on. A registry with no cgroups asks it only for its memory.
type elsewhere struct{ host.Host }

func (elsewhere) Memory() (cgroupfs.HostMemory, error) {
	return cgroupfs.HostMemory{}, errors.ErrUnsupported
}
