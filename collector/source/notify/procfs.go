package notify

import (
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/collector/source/oomlog"
	"github.com/oomwhy/oomwhy/internal/proc"
)

// procfs reads processes for the matcher. A victim is often reaped before /proc is
// read, so every answer is optional.
type procfs struct {
	dir string
	// hostPaths is false in a cgroup namespace, where /proc gives relative paths.
	hostPaths bool
	// ownPIDs says that the pids in cgroup.procs, which are those of this process's namespace, can be looked up in dir.
	ownPIDs   bool
	listeners *listeners
}

func newProcfs(dir string, l *listeners) procfs {
	return procfs{dir, proc.InHostCgroupNamespace(dir), proc.HasOwnPIDs(dir), l}
}

// statusOf is that of a process if it still has that name.
func (p procfs) statusOf(process *event.Process) (status proc.Status, same bool) {
	status = proc.ReadStatus(p.dir, process.PID)
	return status, status.Name() == process.Comm && status.PID("Tgid") != 0
}

func (p procfs) isInit(pid int) bool {
	_, innermostPID := proc.ReadStatus(p.dir, pid).Namespaces()
	return innermostPID == 1
}

func (p procfs) startedBefore(pid int, uptime time.Duration) bool {
	stat, known := proc.ReadStat(p.dir, pid)
	return known && stat.Started()+proc.ClockTick <= uptime
}

// cgroup is "" where unknown.
func (p procfs) cgroup(pid int) string {
	if !p.hostPaths {
		return ""
	}
	return proc.CgroupOf(p.dir, pid, p.listeners.hierarchy.Unified(), proc.IsExiting)
}

// Inspect adds to a decision. The name has to match, since the pid may be
// another namespace's or already someone else's.
func (p procfs) Inspect(d *oomlog.Decision) {
	victim := &d.Victims[0]
	if status, same := p.statusOf(&victim.Process); same {
		if d.Cgroup == "" {
			d.Cgroup = p.cgroup(victim.PID)
		}
		_, victim.NSPID = status.Namespaces()
		if victim.NSPID == 1 {
			victim.Main = new(true)
		}
	}
	if trigger := d.Trigger; trigger != nil && trigger.PID != 0 {
		// The log gives a thread's id.
		if status, same := p.statusOf(trigger); same {
			trigger.PID, trigger.Cgroup = status.PID("Tgid"), p.cgroup(trigger.PID)
		}
	}
	// Neither of these files takes the lock on a process's memory.
	for i := range d.Tasks {
		if task := &d.Tasks[i]; proc.Read(p.dir, task.PID, "comm") == task.Comm+"\n" {
			task.Cgroup = p.cgroup(task.PID)
		}
	}
}

// FindMain shows a victim not to be the main process if the init of a pid namespace outlives it.
// One that started after the kill is a restart.
func (p procfs) FindMain(victim *event.Victim, cgroupID uint64, killed time.Time) {
	c := p.listeners.cgroups[cgroupID]
	if victim.Main != nil || victim.PID == 0 || c == nil || !p.ownPIDs {
		return
	}
	uptime := source.Uptime() - time.Since(killed)
	pids, _ := c.Processes()
	for _, pid := range pids[:min(len(pids), 8)] {
		if pid != victim.PID && p.isInit(pid) && p.startedBefore(pid, uptime) {
			victim.Main = new(false)
			return
		}
	}
}
