package top

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/render"
)

const (
	// keptSamples bounds a row's history, and so the widest sparkline.
	keptSamples = 30
	// levelPolls is how long a pressure level stays in view after it last rose.
	levelPolls = 5
	// horizon is how far ahead growth counts towards risk.
	horizon = time.Minute
	// recentKill is how long a kill keeps a workload near the top.
	recentKill = 5 * time.Minute
	// Risk is the share of its limit that a workload will hold at the horizon. A recent kill or eviction counts as
	// riskAfterKill, since it may well come again. Being over the request counts as riskOverRequest, even with no limit.
	riskAfterKill, riskOverRequest = 0.9, 0.5
)

// row is a workload and what earlier polls showed of it.
type row struct {
	event.WorkloadStatus
	name    string
	fate    render.Fate
	samples []uint64
	// rose counts down, for critical, medium and low, from the poll in which each rose.
	rose [3]int
}

// newRow continues from before, which is nil for a workload not seen until now.
func newRow(status event.WorkloadStatus, before *row) *row {
	status.Memory = cmp.Or(status.Memory, &event.Memory{})
	status.Pressure = cmp.Or(status.Pressure, &event.PressureStatus{})
	r := &row{WorkloadStatus: status, name: render.Name(&status.Workload)}
	if before != nil {
		r.notePressure(before)
	}
	if size := r.Memory.WorkingSetBytes; size != nil {
		if before != nil {
			r.samples = before.samples[max(len(before.samples)-keptSamples+1, 0):]
		}
		r.samples = append(r.samples, *size)
	}
	return r
}

func (r *row) notePressure(before *row) {
	now, then := r.Pressure.Levels, before.Pressure.Levels
	if now == nil || then == nil {
		return
	}
	for i, rose := range []bool{now.Critical > then.Critical, now.Medium > then.Medium, now.Low > then.Low} {
		r.rose[i] = max(before.rose[i]-1, 0)
		if rose {
			r.rose[i] = levelPolls
		}
	}
}

// pressure describes the present trouble, and ranks it: higher is worse.
func (r *row) pressure() (cell render.Cell, rank int) {
	switch {
	case r.Pressure.State == event.Stuck:
		return render.Cell{Text: string(event.Stuck), Color: render.Red}, 6
	case r.Pressure.State != "":
		return render.Cell{Text: string(r.Pressure.State), Color: render.Red}, 5
	case r.Pressure.Error != "":
		return render.Cell{Text: "failed", Color: render.Yellow}, 1
	case r.rose[0] > 0:
		return render.Cell{Text: "critical", Color: render.Red}, 4
	case r.rose[1] > 0:
		return render.Cell{Text: "medium", Color: render.Yellow}, 3
	case r.rose[2] > 0:
		return render.Cell{Text: "low"}, 2
	}
	return render.Cell{Text: render.None}, 0
}

func (r *row) workingSet() uint64 { return *cmp.Or(r.Memory.WorkingSetBytes, new(uint64)) }

func (r *row) growth() float64 { return *cmp.Or(r.GrowthBytesPerSecond, new(float64)) }

// fill is the working set as a share of the limit.
func (r *row) fill() (share float64, known bool) {
	limit := r.Memory.LimitBytes
	if r.Memory.WorkingSetBytes == nil || limit == nil || *limit == 0 {
		return 0, false
	}
	return float64(r.workingSet()) / float64(*limit), true
}

// untilFull is the time to the limit at the present growth. More than a day
// ahead, a trend of seconds says nothing.
func (r *row) untilFull() (left time.Duration, known bool) {
	share, known := r.fill()
	if !known || r.growth() <= 0 {
		return 0, false
	}
	seconds := max(1-share, 0) * float64(*r.Memory.LimitBytes) / r.growth()
	if seconds > (24 * time.Hour).Seconds() {
		return 0, false
	}
	return time.Duration(math.Round(seconds)) * time.Second, true
}

func (r *row) overRequest() bool {
	request := cmp.Or(r.Memory.RequestBytes, r.Memory.RequestMaxBytes)
	return request != nil && r.workingSet() > *request
}

// risk is the share of its limit that the workload will hold a minute from
// now. A crash loop counts as 100%, a recent kill or eviction as 90% at least, and being
// over request as 50%. An episode of pressure comes before all that, and a dead workload after.
func (r *row) risk(now time.Time) float64 {
	switch {
	case r.fate == render.Killed:
		return 1
	case now.Sub(r.LastEvictionTime).Abs() < recentKill, r.Gone && r.ranOutLately(now):
		return riskAfterKill
	case r.Gone:
		return -1
	case r.Pressure.State != "":
		return math.Inf(1)
	}
	risk, limited := r.fill()
	if limited {
		risk += max(r.growth(), 0) * horizon.Seconds() / float64(*r.Memory.LimitBytes)
	}
	if r.overRequest() {
		risk = max(risk, riskOverRequest)
	}
	if !r.LastKillTime.IsZero() && now.Sub(r.LastKillTime).Abs() < recentKill || r.ranOutLately(now) {
		risk = max(risk, riskAfterKill)
	}
	return risk
}

func (r *row) ranOutLately(now time.Time) bool {
	return r.LastOOMError != nil && now.Sub(r.LastOOMError.Time).Abs() < recentKill
}

// sparkline draws the latest samples. Its scale spans a tenth of the working
// set at least, so that noise stays flat.
func (r *row) sparkline(width int) string {
	samples := r.samples[max(len(r.samples)-width, 0):]
	if len(samples) == 0 {
		return ""
	}
	low, high := slices.Min(samples), slices.Max(samples)
	span := float64(max(high-low, high/10, 1))
	blocks := []rune("▁▂▃▄▅▆▇█")
	line := make([]rune, len(samples))
	for i, sample := range samples {
		line[i] = blocks[int(math.Round(float64(sample-low)/span*7))]
	}
	return string(line)
}
