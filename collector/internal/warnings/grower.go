package warnings

import (
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/growth"
	"github.com/oomwhy/oomwhy/collector/internal/host"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
	"github.com/oomwhy/oomwhy/internal/mem"
)

const (
	// scanFrom is the share of its capacity from which a growing domain's processes are read.
	scanFrom = 0.6
	// Two scans must be leastScanGap apart to show growth. A warning waits for that, unless less than urgent is left.
	leastScanGap = 2 * time.Second
	urgent       = 12 * time.Second
)

// grower returns the workload that has at least half of a domain's growth. If none has, it returns the domain's own.
func (w *Warner) grower(domain *registry.Cgroup, f growth.Forecast) (subject *registry.Cgroup, standsOut bool) {
	subject, standsOut = domain.Owner, domain.Owner.IsWorkload()
	most := uint64(f.BytesPerSecond * f.Span.Seconds() / 2)
	for _, c := range domain.Workloads() {
		if own := c.Own(func(c *registry.Cgroup) uint64 { return c.Series.Growth(f.At, f.Span) }); own >= most {
			subject, standsOut, most = c, true, own
		}
	}
	return subject, standsOut
}

// scanned is the cgroup whose processes may be the ones that grow.
func (d *domain) scanned() *registry.Cgroup {
	if d.Owner == d.subject {
		return d.Cgroup
	}
	return d.subject
}

// scans keeps earlier readings of a cgroup's processes. The largest process need not be the one that grows.
type scans struct {
	path string
	// asked is when the next reading was asked for, or zero.
	asked time.Time
	// There are two, so that one is old enough even just after the other was renewed.
	older, newer *host.ProcessList
}

// advance asks for and collects readings, and says whether a warning would gain nothing by waiting.
func (s *scans) advance(processes host.Processes, path string, f growth.Forecast) bool {
	if processes == nil {
		return true
	}
	if s.path != path || s.newer != nil && time.Since(s.newer.At) > 4*f.Span {
		*s = scans{path: path}
	}
	last := processes.Last(path)
	if last != nil && !s.asked.IsZero() && !last.At.Before(s.asked) {
		s.older, s.newer, s.asked = s.newer, last, time.Time{}
	}
	renew := s.asked.IsZero() && (s.newer == nil || time.Since(s.newer.At) > f.Span)
	if renew {
		s.asked = time.Now()
	}
	// With little time left, a recent reading must be at hand whenever the warning comes.
	if renew || f.Left < urgent && (last == nil || time.Since(last.At) >= leastScanGap) {
		processes.Want(path)
	}
	if s.newer == nil {
		return f.Left < urgent || time.Since(s.asked) > urgent
	}
	return f.Left < urgent || time.Since(s.baseline().At) >= max(leastScanGap, min(f.Span/16, f.Left/16))
}

func (s *scans) baseline() *host.ProcessList {
	if s.older != nil {
		return s.older
	}
	return s.newer
}

// growing returns the process that has at least half of the growth since the baseline, or nil.
func (s *scans) growing(now *host.ProcessList, bytesPerSecond float64) (found *event.ProcessUsage) {
	before := s.baseline()
	if before == nil || now == nil || now.At.Sub(before.At) < leastScanGap/2 {
		return nil
	}
	// A process that was not listed then was no larger than the last one that was.
	var unlisted uint64
	if before.Count > len(before.Tasks) {
		unlisted = sizeOf(before.Tasks[len(before.Tasks)-1])
	}
	most := uint64(bytesPerSecond * now.At.Sub(before.At).Seconds() / 2)
	for _, task := range now.Tasks {
		was := unlisted
		if i := slices.IndexFunc(before.Tasks, func(t mem.Task) bool { return t.PID == task.PID }); i >= 0 {
			was = sizeOf(before.Tasks[i])
		}
		if sizeOf(task) > was+most {
			found, most = &task.ProcessUsage, sizeOf(task)-was
		}
	}
	return found
}

// sizeOf leaves out mapped files, which can be dropped.
func sizeOf(t mem.Task) uint64 {
	return mem.OrZero(t.AnonBytes) + mem.OrZero(t.ShmemBytes) + mem.OrZero(t.SwapBytes) + mem.OrZero(t.PageTableBytes)
}
