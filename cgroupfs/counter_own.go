package cgroupfs

import (
	"errors"
	"path"
)

// OwnOOMs works out the OOMs of a v1 cgroup's own limit. The kernel signals an
// OOM to every cgroup below the one that ran out, so a cgroup's own are those
// that its parent's OOMCounter did not count. The zero value suits two counters
// that start together. OwnOOMCounter is simpler, unless the parent's counter is shared.
type OwnOOMs struct {
	// ParentStart is the parent's count just before the cgroup's counter was made.
	ParentStart uint64

	own uint64
}

// Update takes both counts and returns the cgroup's own, which never falls.
// Read the parent's count last: the kernel signals the parent first, so its OOM
// then never looks like the cgroup's.
func (o *OwnOOMs) Update(count, parentCount uint64) uint64 {
	inherited := parentCount - min(parentCount, o.ParentStart)
	o.own = max(o.own, count-min(count, inherited))
	return o.own
}

// OwnOOMCounter counts the times that a v1 cgroup's own limit ran out. It holds
// up to two eventfds, and is not safe for concurrent use.
type OwnOOMCounter struct {
	// parent is nil where there is no limit above, or none that the mount shows.
	counter, parent *Counter
	own             OwnOOMs
}

// OwnOOMCounter counts the OOMs of the cgroup's own limit on cgroup v1. The top
// of a partial mount has no parent to compare with, so it also counts the OOMs
// of its hidden ancestors. On v2, Events has the count.
func (c Cgroup) OwnOOMCounter() (*OwnOOMCounter, error) {
	parent, err := c.parentOOMCounter()
	if err != nil {
		return nil, err
	}
	o := &OwnOOMCounter{parent: parent}
	o.counter, err = c.OOMCounter()
	if err != nil {
		return nil, errors.Join(err, o.Close())
	}
	return o, nil
}

func (c Cgroup) parentOOMCounter() (*Counter, error) {
	if c.Path == "/" {
		return nil, nil
	}
	parent, err := c.hierarchy.Lookup(path.Dir(c.Path))
	if err != nil || parent.ID == RootID {
		return nil, err
	}
	return parent.OOMCounter()
}

// FD is a descriptor that polls as readable after an OOM of the cgroup or of an ancestor.
func (o *OwnOOMCounter) FD() int { return o.counter.FD() }

// Value returns the count so far, without blocking. It fails as Counter.Value does.
func (o *OwnOOMCounter) Value() (uint64, error) {
	count, err := o.counter.Value()
	var parentCount uint64
	if err == nil && o.parent != nil {
		parentCount, err = o.parent.Value()
	}
	if err != nil {
		return 0, err
	}
	return o.own.Update(count, parentCount), nil
}

// Close releases the eventfds. Closing again does nothing.
func (o *OwnOOMCounter) Close() error {
	var err error
	for _, counter := range []*Counter{o.counter, o.parent} {
		if counter != nil {
			err = errors.Join(err, counter.Close())
		}
	}
	return err
}
