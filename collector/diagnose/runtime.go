package diagnose

import (
	"slices"

	"github.com/oomwhy/oomwhy/collector/internal/program"
)

const (
	// runtimeShare is how much of the anonymous memory a runtime must hold for its setting to be the cause.
	runtimeShare = 0.5
	// fittingShare is the most of a limit that a heap can take, since a runtime also needs code, stacks and buffers.
	fittingShare = 0.9
	// A suggested heap is suggestedShare of the room, and leaves runtimeOverhead where that is at most half.
	suggestedShare, runtimeOverhead = 0.75, 64 * mebibyte
)

// heapSetTooHigh says whether the process that held most of the heap was allowed more than can fit.
func (v *evidence) heapSetTooHigh() answer {
	most := v.heap().times(runtimeShare)
	result := min(certain(v.processes.unlisted > 0), bounds{0, v.processes.unlistedSize}.atLeast(most))
	for _, p := range v.processes.listed {
		result = max(result, min(p.heap.atLeast(most), v.allowsTooMuch(p)))
	}
	return result
}

// oversized returns the process and the option that made heapSetTooHigh answer yes.
func (v *evidence) oversized() (process, program.HeapOption) {
	i := slices.IndexFunc(v.processes.listed, func(p process) bool {
		return min(p.heap.atLeast(v.heap().times(runtimeShare)), v.allowsTooMuch(p)) == yes
	})
	option, _ := program.HeapOptionOf(v.processes.listed[i].Cmdline)
	return v.processes.listed[i], option
}

func (v *evidence) allowsTooMuch(p process) answer {
	switch {
	case p.Comm != "" && program.Named(p.Comm) == nil:
		return no
	case p.Comm == "" || p.Cmdline == "" || v.size == 0:
		return maybe
	}
	option, complete := program.HeapOptionOf(p.Cmdline)
	switch {
	case option.Name == "" && !complete:
		return maybe
	case option.Percent > 0:
		// It is a percentage of the process's own limit, which in a shared domain may be a lower one.
		return certain(v.alone && option.Percent > fittingShare*100)
	}
	return certain(option.Bytes > (v.size+v.swap)*fittingShare)
}

// fitting is the option with a value that fits beside what the rest of the domain held.
func (v *evidence) fitting(p process, option program.HeapOption) program.HeapOption {
	room := max(less(v.size, less(v.heap().least, p.heap.most)), v.size/4)
	heap := min(room*suggestedShare, max(room-runtimeOverhead, room/2))
	if option.Percent > 0 {
		option.Percent = float64(int(heap / v.size * 100))
	}
	option.Bytes = max(float64(int64(heap/(8*mebibyte)))*8, 1) * mebibyte
	return option
}
