package diagnose

import (
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
)

const (
	// A workload is blamed in place of a larger one if it took grownShare of the domain while that one rested for leastRest:
	// the domain had room for the larger one until the other grew.
	grownShare, leastRest = 0.1, 10 * time.Second
)

// blameWhatChanged passes over a culprit that had been steady while another workload filled the rest.
func (f *finding) blameWhatChanged() {
	largest := f.culprit
	ofProcesses := f.cause == event.CauseHeap || f.cause == event.CauseManyProcesses || f.cause == event.CauseUnknown
	if f.alone || largest == nil || !ofProcesses || f.swapFull() && largest.swap > f.swap*swapShare {
		return
	}
	steady := largest.course(f.e.Time)
	if len(steady) == 0 {
		return
	}
	since := steady.restingSince(f.e.Time)
	if f.e.Time.Sub(since) < leastRest {
		return
	}
	most := f.total() * grownShare
	for _, h := range f.holders {
		course := h.course(f.e.Time)
		if h == largest || len(course) == 0 || h.request != nil && h.held <= known(h.request) {
			continue
		}
		if grown := course.at(f.e.Time) - course.at(since); grown >= most {
			f.culprit, f.steady, most = h, largest, grown
		}
	}
	if f.steady != nil && f.cause != event.CauseUnknown {
		f.cause = f.fewOrMany(f.processes.of(f.culprit), f.culprit.heap)
	}
}
