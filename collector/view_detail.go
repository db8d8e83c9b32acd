package collector

import (
	"time"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/event"
)

// Detail returns a live workload's memory and history, without its processes. It is nil if the cgroup is no workload's own.
func (v *view) Detail(cgroup string) *event.WorkloadDetail {
	c := v.Cgroups.Find(cgroup, 0)
	if c == nil || c.Removed() || c.Identity == nil {
		return nil
	}
	details := v.Cgroups.Describe(c)
	detail := &event.WorkloadDetail{Time: time.Now().UTC(), Workload: details.Workload, Memory: v.Cgroups.Memory(c, details)}
	if c.ID == cgroupfs.RootID {
		return detail
	}
	readAfresh(c, detail.Memory)
	if stat, err := c.Files.FullStat(); err == nil {
		detail.Memory.Split = stat.Split
	}
	detail.History = v.Cgroups.History(c, detail.Time, detail.Memory)
	return detail
}
