package registry

// adoption is the reading of the cgroups that were there at the start. Finding one takes a small
// part of the time that reading its files does, so all are found before the first is read.
type adoption struct {
	adopted bool
	// unread is parents first. It may still hold cgroups that were read out of turn, or removed.
	unread []*Cgroup
}

// Adopted says that the cgroups that were there at the start have all been found.
func (r *Registry) Adopted() { r.adopted = true }

// Unread is the most cgroups that are still to be read. Tick must wait until it is 0.
func (r *Registry) Unread() int { return len(r.unread) }

// ReadNext reads the next of them, up to a number.
func (r *Registry) ReadNext(most int) {
	next := r.unread[:min(most, len(r.unread))]
	r.unread = r.unread[len(next):]
	if len(r.unread) == 0 {
		r.unread = nil
	}
	for _, c := range next {
		r.readExisting(c)
	}
}

// ReadAround reads, out of turn, what an event at a cgroup's limit can tell of: the cgroup's
// workload or pod, and all that is above and below that. With nil it reads the whole node.
func (r *Registry) ReadAround(c *Cgroup) {
	if c == nil || r.Unread() == 0 {
		r.ReadNext(r.Unread())
		return
	}
	c = c.Owner
	if pod := c.Parent; pod != nil && pod.Identity != nil && pod.Identity.IsPod() {
		c = pod
	}
	r.readBelow(c)
}

func (r *Registry) readBelow(c *Cgroup) {
	r.readExisting(c)
	for child := range c.children {
		r.readBelow(child)
	}
}

// readExisting reads a cgroup if it is unread, after those above it.
func (r *Registry) readExisting(c *Cgroup) {
	if c == nil || !c.unread {
		return
	}
	r.readExisting(c.Parent)
	if c.Removed() {
		return
	}
	c.unread = false
	r.readFirst(c, false)
	// Its past is unknown, so neither its peak nor its usage is a change.
	c.PeakRoseAt, c.changedAt = 0, c.sampledAt
	if c.IsWorkload() {
		r.ReadStat(c)
	}
}
