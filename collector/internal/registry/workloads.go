package registry

// Workloads returns the workloads at or below the cgroup. One of no known shape
// that has others below it only repeats their usage, and is left out.
func (c *Cgroup) Workloads() []*Cgroup { return c.appendWorkloads(nil) }

func (c *Cgroup) appendWorkloads(list []*Cgroup) []*Cgroup {
	before := len(list)
	for child := range c.children {
		list = child.appendWorkloads(list)
	}
	if c.IsWorkload() && (len(list) == before || c.hasKnownShape()) {
		list = append(list, c)
	}
	return list
}

func (c *Cgroup) hasKnownShape() bool {
	return c.Identity.ContainerID != "" || c.Identity.Unit != "" || c.Identity.Job != ""
}

// Nested returns the outermost workloads inside this one, such as the units of a
// user's service manager. The kernel counts their memory in its usage too.
func (c *Cgroup) Nested() (nested []*Cgroup) {
	for child := range c.children {
		if child.IsWorkload() {
			nested = append(nested, child)
		} else {
			nested = append(nested, child.Nested()...)
		}
	}
	return nested
}

// OwnUsage is a workload's last sample less those of the workloads inside it.
func (c *Cgroup) OwnUsage() uint64 { return c.Own(func(c *Cgroup) uint64 { return c.Usage }) }

// Largest returns the workload with the most memory of its own at or below the cgroup, or nil.
func (c *Cgroup) Largest() (largest *Cgroup) {
	var most uint64
	for _, w := range c.Workloads() {
		if usage := w.OwnUsage(); largest == nil || usage > most {
			largest, most = w, usage
		}
	}
	return largest
}
