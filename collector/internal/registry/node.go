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

func (r *Registry) hostMemoryWithin(age time.Duration) (cgroupfs.HostMemory, error) {
	if last := r.host[0]; last != nil && r.Now()-last.at < age {
		return last.HostMemory, nil
	}
	return r.ReadHostMemory()
}

// nodeIsShort says that under a quarter of the node is available, or that this is unknown.
func (r *Registry) nodeIsShort() bool {
	memory, _ := r.hostMemoryWithin(longestSweepPause)
	return memory.Available == nil || *memory.Available <= memory.Total/4
}

// HostMemoryBefore is the node's memory as it was read just before a moment, if it was.
// It is read every second after a large change of any cgroup's usage, and on a node that is short after any change.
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
