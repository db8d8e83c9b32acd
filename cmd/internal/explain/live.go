package explain

import (
	"fmt"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/render"
)

const liveChartRows, liveProcesses = 6, 8

// Live is the report on a workload as it is now: its last minute and its largest processes. It is safe for a terminal.
func Live(w *event.WorkloadDetail, style render.Style) []string {
	p := page{style: style, width: widest}
	if style.Width >= narrowest {
		p.width = min(style.Width, widest)
	} else if style.Width > 0 {
		return clipped(Live(w, render.Style{Width: narrowest}), style.Width)
	}
	memory := memoryOf(&event.Event{Memory: w.Memory})
	return slices.Concat(
		p.prose(render.Bold, render.Elide(render.Name(&w.Workload), widest)+" at "+w.Time.Local().Format(time.TimeOnly)), []string{""},
		p.chart(plot{ramp: rampOf(w.History, w.Time), memory: memory, end: "now"}, liveChartRows),
		p.field("Memory", formatSize("%s used", memory.UsageBytes), request(memory.Request), formatSize("high %s", memory.HighBytes), formatSize("limit %s", memory.LimitBytes)),
		p.field("Split", split(memory.Split)),
		linesOf(p.identity(&w.Workload, true)), []string{""},
		p.liveProcesses(w),
	)
}

func (p page) liveProcesses(w *event.WorkloadDetail) []string {
	if len(w.Processes) == 0 {
		return p.prose(render.Dim, "No process was found in it.")
	}
	const layout = "%8s %9s %9s  "
	lines := []string{p.style.Paint(render.Bold, fmt.Sprintf(layout, "PID", "RSS", "SWAP")+"COMMAND")}
	shown := w.Processes[:min(len(w.Processes), liveProcesses)]
	for _, process := range shown {
		command := process.Cmdline
		if command == "" {
			command = process.Comm
		}
		figures := fmt.Sprintf(layout, fmt.Sprint(process.PID), event.FormatBytes(process.RSSBytes), render.Bytes(process.SwapBytes))
		lines = append(lines, render.Clip(figures+render.Text(command), p.width))
	}
	if more := w.ProcessCount - len(shown); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return lines
}
