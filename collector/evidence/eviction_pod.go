package evidence

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
	"github.com/oomwhy/oomwhy/collector/workload"
	"github.com/oomwhy/oomwhy/internal/mem"
)

const (
	// Any pod that stops may turn out to have been evicted, so its cgroups are kept a while.
	keepStopped   = 5 * time.Minute
	maxStopped    = 64
	maxContainers = 16
	// leastUsage is more than the kernel keeps for a pod that has no processes.
	leastUsage = 1 << 20
	// sameTick allows for the cgroups being read one after another in each second.
	sameTick = 250 * time.Millisecond
)

// stoppedPod keeps a pod's cgroups, with their histories, after the registry has let them go.
type stoppedPod struct {
	cgroup     *registry.Cgroup
	containers []container
	// at is when the last of its containers ended.
	at time.Time
}

type container struct {
	*registry.Cgroup
	ended time.Time
}

// Removing keeps a container's cgroup that is about to be removed, and its pod's.
func (w *Evictions) Removing(c *registry.Cgroup) {
	if w.pods == nil || !c.IsWorkload() || !c.Parent.IsPod() || w.reported.Pods[c.Parent.Identity.PodUID] {
		return
	}
	uid := c.Parent.Identity.PodUID
	w.stopped[uid] = cmp.Or(w.stopped[uid], &stoppedPod{cgroup: c.Parent, at: time.Now()})
	w.addContainer(w.stopped[uid], c)
	if len(w.stopped) > maxStopped {
		delete(w.stopped, slices.MinFunc(slices.Collect(maps.Keys(w.stopped)), func(a, b string) int {
			return w.stopped[a].at.Compare(w.stopped[b].at)
		}))
	}
}

// addContainer passes over the pause container, which outlives the others and holds next to nothing.
func (w *Evictions) addContainer(pod *stoppedPod, c *registry.Cgroup) {
	if details := w.cgroups.Describe(c); workload.IsSandbox(&details.Workload) {
		return
	}
	// Where the kubelet runs in a container, other cgroups can lie between a pod and a workload in it.
	if c.Parent.IsPod() {
		pod.cgroup = c.Parent
	}
	pod.at = time.Now()
	excess := max(len(pod.containers)+1-maxContainers, 0)
	pod.containers = append(slices.Delete(pod.containers, 0, excess), container{c, pod.at})
}

// addRamp moves an event to the last moment at which its pod still ran, and gives it the pod's
// memory up to then. It returns false if no such moment was sampled.
func (w *Evictions) addRamp(e *event.Event, pod *stoppedPod) bool {
	ramp := untilFall(w.cgroups.History(pod.cgroup, pod.at, nil))
	if len(ramp) == 0 || len(pod.containers) == 0 || ramp[len(ramp)-1].UsageBytes < leastUsage {
		return false
	}
	last := &ramp[len(ramp)-1]
	// Only a pod near its limit has its statistics read, so they are taken as its containers' sums.
	for i := range ramp {
		ramp[i].CacheBytes, ramp[i].SwapBytes = 0, 0
	}
	var split event.Split
	var inactive uint64
	for _, c := range pod.containers {
		history := w.cgroups.History(c.Cgroup, last.Time, nil)
		for i := range ramp {
			if ramp[i].Time.Before(c.ended) {
				own := sampleAt(history, ramp[i].Time)
				ramp[i].CacheBytes = min(ramp[i].CacheBytes+own.CacheBytes, ramp[i].UsageBytes)
				ramp[i].SwapBytes += own.SwapBytes
			}
		}
		if last.Time.Before(c.ended) {
			stat := c.StatBeforeFall()
			split, inactive = split.Plus(stat.Split), inactive+mem.OrZero(stat.InactiveFile)
		}
	}
	e.Time, e.History = last.Time, ramp
	memory := e.Memory
	memory.UsageBytes, memory.LimitBytes, memory.HighBytes = new(last.UsageBytes), pod.cgroup.Limit, pod.cgroup.High
	if addsUp(split, last.UsageBytes, readApart) {
		memory.Split = split
		// The kubelet's own figure can be seconds older, and would not match the ramp.
		memory.WorkingSetBytes = new(last.UsageBytes - min(last.UsageBytes, inactive))
	}
	return true
}

// untilFall drops the samples at the end that only show the pod stopping.
func untilFall(samples []event.Sample) []event.Sample {
	var highest uint64
	for _, s := range samples {
		highest = max(highest, s.UsageBytes)
	}
	for n := len(samples); n > 1; n-- {
		last, before := samples[n-1].UsageBytes, samples[n-2].UsageBytes
		if last >= highest/8 && last >= before/20*19 {
			return samples[:n]
		}
	}
	return samples[:min(len(samples), 1)]
}

// sampleAt reads a history as a step function.
func sampleAt(history []event.Sample, moment time.Time) (found event.Sample) {
	moment = moment.Add(sameTick)
	for _, s := range history {
		if !s.Time.After(moment) {
			found = s
		}
	}
	return found
}
