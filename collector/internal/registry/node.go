package registry

import (
	"time"

	"github.com/oomwhy/oomwhy/cgroupfs"
)

// hostReading is the node's memory at one time.
type hostReading struct {
	cgroupfs.HostMemory
	at time.Duration
}

// hostFreshTime is how long a reading of the node's memory stands for the present.
const hostFreshTime = 2500 * time.Millisecond

// ReadHostMemory reads the node's memory, and keeps its size, which hotplug can change.
func (r *Registry) ReadHostMemory() (cgroupfs.HostMemory, error) {
	memory, err := r.options.Host.Memory()
	if err == nil {
		r.options.NodeBytes = memory.Total
		r.host[0], r.host[1] = &hostReading{memory, r.Now()}, r.host[0]
	}
	return memory, err
}

// HostMemoryBefore is the node's memory as it was read just before a moment, if it was.
// It is read every second while any cgroup's usage is changing.
func (r *Registry) HostMemoryBefore(moment time.Time) (cgroupfs.HostMemory, bool) {
	for _, reading := range r.host {
		if reading != nil && reading.at <= r.At(moment) && r.At(moment)-reading.at < hostFreshTime {
			return reading.HostMemory, true
		}
	}
	return cgroupfs.HostMemory{}, false
}

// NodeBytes is the node's RAM as last read.
func (r *Registry) NodeBytes() uint64 { return r.options.NodeBytes }
