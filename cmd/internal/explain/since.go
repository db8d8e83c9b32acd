package explain

import (
	"fmt"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
)

const (
	// Growth is judged over no less time than this, and only where the warned rate would have added leastGrowth.
	leastWatch  = 10 * time.Second
	leastGrowth = 2 << 20
)

// since says what became of a warning's growth, or nothing if that is unknown.
func (p Past) since(e *event.Event) string {
	switch {
	case e.Warning == nil || e.Workload == nil:
		return ""
	case p.Next != nil && p.Next.Kind == event.KindOOMError:
		return fmt.Sprintf("It ran out %s later (event %d).", seconds(p.Next.Time.Sub(e.Time)), p.Next.Seq)
	case p.Next != nil:
		return fmt.Sprintf("It was killed %s later (event %d).", seconds(p.Next.Time.Sub(e.Time)), p.Next.Seq)
	case p.Now == nil || e.Warning.Limit != "" || !sameRun(e, p.Now):
		return ""
	}
	then, now := rampOf(e.History, e.Time), rampOf(p.Now.History, p.Now.Time)
	if then == nil || now == nil {
		return ""
	}
	// Growth goes on for a while after a warning even where it ends well, so the first half of the time since is passed over.
	elapsed := p.Now.Time.Sub(e.Time)
	span := min(elapsed/2, now.span())
	warned, need, before := float64(then.last().Need()), float64(now.last().Need()), float64(now.at(p.Now.Time.Add(-span)).Need())
	if e.Warning.GrowthBytesPerSecond*window.Seconds() < leastGrowth {
		// A minute is too short to show growth this slow.
		span, before = elapsed, warned
	}
	expected, size := e.Warning.GrowthBytesPerSecond*span.Seconds(), event.FormatBytes(now.last().Need())
	switch {
	case span < leastWatch || expected < leastGrowth:
		return ""
	case need-before >= expected/4:
		return fmt.Sprintf("It is still growing, and holds %s now.", size)
	case float64(e.Warning.NeedBytes)+need-warned >= 0.97*float64(e.Warning.CapacityBytes):
		// A workload that stalls at the limit is flat too.
		return fmt.Sprintf("It holds %s now, and has no room left to grow.", size)
	case need-before < expected/20:
		return fmt.Sprintf("The growth has stopped: it holds %s, and has not grown for %s.", size, seconds(span))
	}
	return ""
}

// sameRun says whether the live workload is the one that was warned of, as far as can be told. A restart keeps the cgroup's path.
func sameRun(e *event.Event, now *event.WorkloadDetail) bool {
	grew := e.Warning.Process
	return now.Workload.ContainerID == e.Workload.ContainerID &&
		(grew == nil || slices.ContainsFunc(now.Processes, func(u event.ProcessUsage) bool { return u.PID == grew.PID }))
}
