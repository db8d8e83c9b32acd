package evidence

import (
	"errors"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/host"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
	"github.com/oomwhy/oomwhy/collector/source"
)

// Unwatched makes the event of a kill that no daemon watched, as from a saved kernel log. It goes through the same stages
// as a live one, and reads nothing of this machine. The kill must have a victim, and the caller numbers the event.
func Unwatched(kill *source.Kill) *event.Event { return OfJob(kill, nil) }

// Job is what exec has seen of its own job, in place of the registry.
type Job struct {
	Workload event.Workload
	// LimitKnown tells a limit that is not set from one that could not be read.
	LimitKnown bool
	History    []event.Sample
}

// OfJob is Unwatched for a kill in the job of an exec.
func OfJob(kill *source.Kill, job *Job) *event.Event {
	options := registry.Options{Host: elsewhere{}}
	if kill.Node != nil && kill.Node.NUMANodes == "" {
		options.NodeBytes = kill.Node.SizeBytes
	}
	gatherer := NewGatherer(registry.New(options), Options{})
	gatherer.job = job
	e, _ := gatherer.OOMKill(kill)
	e.Schema = event.Schema
	return e
}

// elsewhere is the machine that the kill was on. A registry with no cgroups asks it only for its memory.
type elsewhere struct{ host.Host }

func (elsewhere) Memory() (cgroupfs.HostMemory, error) {
	return cgroupfs.HostMemory{}, errors.ErrUnsupported
}
