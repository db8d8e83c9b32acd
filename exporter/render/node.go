package render

import (
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/workload"
)

const (
	// idleBytes is more than a pause container or a socket unit holds, and less than would matter to a node.
	idleBytes = 8 << 20
	// restartWait is twice the longest that a kubelet waits before it restarts a container.
	restartWait = 10 * time.Minute
)

// NodeMemory is one line on the node's memory, swap and stalls, with a colour if they show trouble.
func NodeMemory(m *event.NodeMemory) (text string, color Color) {
	if m == nil {
		return "", ""
	}
	text = "Memory " + event.FormatBytes(m.TotalBytes)
	if free := m.AvailableBytes; free != nil {
		text = fmt.Sprintf("Memory %s of %s available", Bytes(free), event.FormatBytes(m.TotalBytes))
		if *free < m.TotalBytes/10 {
			color = Yellow
		}
	}
	if total := m.SwapTotalBytes; total != nil && *total == 0 {
		text += ", no swap"
	} else if total != nil {
		text += fmt.Sprintf(", swap %s of %s used", Bytes(m.SwapUsedBytes), Bytes(total))
	}
	if m.StallRatio != nil {
		text += fmt.Sprintf(", stalled %.0f%%", *m.StallRatio*100)
		if *m.StallRatio >= 0.1 {
			color = Red
		}
	}
	return text, color
}

// Idle reports whether a row is a mount, socket or swap unit or a pause container with nothing to show.
func Idle(w *event.WorkloadStatus) bool {
	if !slices.Contains([]string{".mount", ".socket", ".swap"}, path.Ext(w.Workload.Unit)) && !workload.IsSandbox(&w.Workload) {
		return false
	}
	if p := w.Pressure; p != nil && (p.State != "" || p.Error != "" || p.Levels != nil && p.Low > 0) {
		return false
	}
	var held uint64
	if m := w.Memory; m != nil && m.UsageBytes != nil {
		held = *m.UsageBytes + swapOf(w)
	}
	return !w.Gone && w.OOMEvents+w.OOMErrors == 0 && held < idleBytes
}

// swapOf is the swap that a workload is known to use.
func swapOf(w *event.WorkloadStatus) uint64 {
	if w.Memory == nil || w.Memory.SwapBytes == nil {
		return 0
	}
	return *w.Memory.SwapBytes
}

// HasSwap reports whether a table needs a column for swap.
func HasSwap(s *event.Status) bool {
	if m := s.Memory; m != nil && m.SwapTotalBytes != nil {
		return *m.SwapTotalBytes > 0
	}
	return slices.ContainsFunc(s.Workloads, func(w event.WorkloadStatus) bool { return swapOf(&w) > 0 })
}

// Fate is what stands in a table for the memory of a workload whose cgroup is gone.
type Fate string

// The fates.
const (
	Gone Fate = "gone"
	// Killed is a workload that is likely to be between two restarts.
	Killed  Fate = "killed"
	Evicted Fate = "evicted"
)

// FateOf returns "" for a live workload. One that was killed lately is taken to be
// waiting for a restart if that was not its first kill, or if its pod is still there.
func FateOf(w *event.WorkloadStatus, all []event.WorkloadStatus, now time.Time) Fate {
	inLivePod := func(other event.WorkloadStatus) bool {
		return !other.Gone && other.Workload.PodUID != "" && other.Workload.PodUID == w.Workload.PodUID
	}
	switch {
	case !w.LastEvictionTime.IsZero():
		return Evicted
	case !w.Gone:
		return ""
	case now.Sub(w.LastKillTime).Abs() < restartWait && (w.OOMEvents > 1 || slices.ContainsFunc(all, inLivePod)):
		return Killed
	}
	return Gone
}

// Cell is the fate in a table.
func (f Fate) Cell() Cell {
	if f == Gone {
		return Cell{string(f), Dim}
	}
	return Cell{string(f), Red}
}
