package evidence

import (
	"cmp"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/collector/cmdline"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/host"
	"github.com/oomwhy/oomwhy/collector/internal/program"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/internal/mem"
)

const (
	maxProcesses = 10
	maxGroups    = 8
	// scanWait is how long an event that has no list of processes waits for one from /proc.
	scanWait = 200 * time.Millisecond
)

// addProcesses lists the domain's largest processes, and masks every command line in the event.
func (b *Gatherer) addProcesses(e *event.Event, seen *source.Kill) {
	tasks, groups := seen.Tasks, seen.Groups
	e.ProcessCount = seen.TaskCount
	if b.Processes != nil && Recent(e.Time) && e.Domain != nil {
		switch {
		case len(tasks) > 0 && seen.Certainty != event.Observed:
			b.Processes.AwaitProcesses(pidsOf(tasks), b.mayWait(nameWait))
		case len(tasks) == 0:
			tasks, groups, e.ProcessCount = b.scan(e)
		default:
			b.Processes.AwaitProcesses(pidsOf(survivingWorkers(tasks, e.Victims)), b.mayWait(nameWait))
		}
	}
	pathOf := func(id uint64) string {
		if id != 0 && id == seen.CgroupID {
			return seen.Victims[0].Cgroup
		}
		return b.cgroups.PathOf(id)
	}
	for _, task := range tasks {
		p := task.ProcessUsage
		p.Cgroup = cmp.Or(p.Cgroup, pathOf(task.CgroupID))
		var victim event.Victim
		if i := slices.IndexFunc(e.Victims, func(v event.Victim) bool { return v.PID == p.PID }); i >= 0 {
			victim = e.Victims[i]
		}
		earlier := b.earlier(p.Process)
		p.Cgroup, p.Habits = cmp.Or(p.Cgroup, victim.Cgroup, earlier.Cgroup), earlier.Habits(p)
		atExec := p.Cmdline
		p.Cmdline = b.mask(latest(cmp.Or(victim.Cmdline, atExec), earlier.Cmdline))
		if started := b.mask(atExec); started != p.Cmdline && !cmdline.IsTitle(atExec) {
			p.StartedAs = started
		}
		e.Processes = append(e.Processes, p)
	}
	for _, group := range groups {
		group.Cgroup = cmp.Or(group.Cgroup, pathOf(group.CgroupID))
		e.ProcessGroups = append(e.ProcessGroups, group.ProcessGroup)
	}
	slices.SortStableFunc(e.Processes, func(a, b event.ProcessUsage) int { return cmp.Compare(b.Badness(), a.Badness()) })
	slices.SortStableFunc(e.ProcessGroups, func(a, b event.ProcessGroup) int { return cmp.Compare(b.Bytes, a.Bytes) })
	e.Processes, e.ProcessGroups = e.Processes[:min(len(e.Processes), maxProcesses)], e.ProcessGroups[:min(len(e.ProcessGroups), maxGroups)]
	b.completeVictims(e.Victims)
	b.addReadings(e)
}

// addReadings adds what was read of the largest runtime and of the workload's mounts while they lived.
func (b *Gatherer) addReadings(e *event.Event) {
	if b.Processes == nil || !Recent(e.Time) {
		return
	}
	for _, p := range e.Processes {
		e.Program = cmp.Or(e.Program, b.earlier(p.Process).Program)
	}
	for _, v := range e.Victims {
		e.Program = cmp.Or(e.Program, b.earlier(v.Process).Program)
	}
	if tmpfs := b.Processes.Tmpfs(e.Workload.Cgroup); tmpfs != nil && b.Cmdlines == cmdline.Off {
		e.Tmpfs = &event.Tmpfs{Mount: tmpfs.Mount, Bytes: tmpfs.Bytes}
	} else {
		e.Tmpfs = tmpfs
	}
}

// latest chooses a command line. The kernel's copy may be from exec, so a server's title that was read since takes its place.
func latest(ofKernel, read string) string {
	if cmdline.IsTitle(read) && !cmdline.IsTitle(ofKernel) {
		return read
	}
	return cmp.Or(ofKernel, read)
}

// mask leaves a job's command lines whole. They serve only its diagnosis, and a heap option can follow a long class path.
func (b *Gatherer) mask(cmdline string) string {
	if b.job != nil {
		return cmdline
	}
	return b.Cmdlines.Text(cmdline)
}

// survivingWorkers are worth reading after a kill, since a server can fill its limit before any of them was read.
func survivingWorkers(tasks []mem.Task, victims []event.Victim) []mem.Task {
	return slices.DeleteFunc(slices.Clone(tasks), func(t mem.Task) bool {
		return !program.Forks(t.ProcessUsage) || slices.ContainsFunc(victims, func(v event.Victim) bool { return v.PID == t.PID })
	})
}

func pidsOf(tasks []mem.Task) (pids []int) {
	for _, task := range tasks {
		pids = append(pids, task.PID)
	}
	return pids
}

// scan reads a domain's processes from /proc, and adds the victims that have left it since.
func (b *Gatherer) scan(e *event.Event) (tasks []mem.Task, groups []mem.Group, count int) {
	if e.Limitation != nil && e.Limitation.Certainty != event.Observed {
		// Without the log's report, what the victims held is not known well enough: the
		// survivors would look like the culprits. And the log is silent in storms, when there is no time to wait.
		return nil, nil, 0
	}
	reading := b.recentReading(e.Domain.Cgroup, b.mayWait(scanWait))
	if reading == nil {
		return nil, nil, 0
	}
	tasks, groups, count = slices.Clone(reading.Tasks), slices.Clone(reading.Groups), reading.Count
	for _, v := range e.Victims {
		if v.RSSBytes == nil || slices.ContainsFunc(tasks, func(t mem.Task) bool { return t.PID == v.PID }) {
			continue
		}
		tasks = append(tasks, mem.Task{ProcessUsage: event.ProcessUsage{Process: v.Process, RSSBytes: *v.RSSBytes, OOMScoreAdj: v.OOMScoreAdj, Footprint: v.Footprint}})
		i := slices.IndexFunc(groups, func(g mem.Group) bool { return g.Comm == v.Comm && g.Cgroup == v.Cgroup })
		if i < 0 {
			i, groups = len(groups), append(groups, mem.Group{ProcessGroup: event.ProcessGroup{Comm: v.Comm, Cgroup: v.Cgroup}})
		}
		groups[i].Count++
		groups[i].Bytes += known(v.AnonBytes) + known(v.SwapBytes)
		count++
	}
	return tasks, groups, count
}

// earlier is what a scan of /proc has seen of a process, or nothing.
func (b *Gatherer) earlier(p event.Process) (seen host.SeenProcess) {
	if b.Processes == nil || p.PID == 0 {
		return seen
	}
	// Another name means another program, or another process with that pid.
	if process, ok := b.Processes.Known(p.PID); ok && process.Comm == p.Comm {
		return process
	}
	return seen
}

// completeVictims fills in what their source could not read, and masks their command lines.
func (b *Gatherer) completeVictims(victims []event.Victim) {
	for i := range victims {
		v := &victims[i]
		earlier := b.earlier(v.Process)
		v.Cmdline = b.mask(latest(v.Cmdline, earlier.Cmdline))
		v.Threads = earlier.Habits(event.ProcessUsage{}).Threads
		if v.PPID == 0 && earlier.PPID != 0 {
			v.PPID, v.ParentComm, v.StartTime = earlier.PPID, earlier.ParentComm, source.TimeAt(earlier.Started).UTC()
		}
	}
}

// Close ends the reading of /proc.
func (b *Gatherer) Close() {
	if b.Processes != nil {
		b.Processes.Close()
	}
}

// LiveProcesses reads a cgroup's largest processes from /proc, with their command lines masked, and
// counts them all. It waits at most limit. It may be called from outside the loop.
func (b *Gatherer) LiveProcesses(cgroup string, limit time.Duration) (processes []event.ProcessUsage, count int) {
	if reading := b.recentReading(cgroup, limit); reading != nil && !reading.Emptied {
		processes, _, count = b.largestOf(reading)
	}
	return processes, count
}

// recentReading can be from just before the cgroup was emptied. It is nil if there is none.
func (b *Gatherer) recentReading(cgroup string, limit time.Duration) *host.ProcessList {
	if b.Processes == nil {
		return nil
	}
	if reading := b.Processes.Await(cgroup, limit); reading != nil && Recent(reading.At) {
		return reading
	}
	return nil
}

func (b *Gatherer) largestOf(reading *host.ProcessList) (processes []event.ProcessUsage, groups []event.ProcessGroup, count int) {
	if reading == nil {
		return nil, nil, 0
	}
	for _, task := range reading.Tasks {
		task.Cmdline = b.mask(task.Cmdline)
		processes = append(processes, task.ProcessUsage)
	}
	for _, group := range reading.Groups {
		groups = append(groups, group.ProcessGroup)
	}
	return processes, groups, reading.Count
}
