// Package postmortem makes the event of a kill that no daemon watched, as from a
// saved kernel log. It goes through the same stages as a live one, and reads nothing of this machine.
package postmortem

import (
	"errors"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/host"
	"github.com/oomwhy/oomwhy/collector/internal/kills"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
	"github.com/oomwhy/oomwhy/collector/source"
)

// Event classifies and diagnoses a kill, which must have a victim. The caller numbers the event.
func Event(kill *source.Kill) *event.Event {
	options := registry.Options{Host: elsewhere{}}
	if kill.Node != nil && kill.Node.NUMANodes == "" {
		options.NodeBytes = kill.Node.SizeBytes
	}
	e, _ := kills.NewBuilder(registry.New(options), kills.Options{}).OOMKill(kill)
	e.Schema = event.Schema
	return e
}

// elsewhere is the machine that the kill was on. A registry with no cgroups asks it only for its memory.
type elsewhere struct{ host.Host }

func (elsewhere) Memory() (cgroupfs.HostMemory, error) {
	return cgroupfs.HostMemory{}, errors.ErrUnsupported
}
