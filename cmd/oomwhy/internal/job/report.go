package job

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/render"
)

// reportMode keeps the report from other users, since it holds a command line and the names of processes.
const reportMode = 0o600

// Report is how a job ended. Its JSON names are API.
type Report struct {
	Schema int    `json:"schema"`
	Job    string `json:"job"`
	Cgroup string `json:"cgroup"`
	// Command is masked as the command lines in events are.
	Command []string `json:"command"`
	// ExitStatus is exec's own.
	ExitStatus int `json:"exit_status"`
	// Signal is what the command died of.
	Signal string `json:"signal,omitempty"`
	// Error says why the command could not be started.
	Error      string            `json:"error,omitempty"`
	OOMKilled  bool              `json:"oom_killed"`
	Limitation *event.Limitation `json:"limitation,omitempty"`
	Domain     *event.Domain     `json:"domain,omitempty"`
	// OOMError is set where the job failed after a program in it ran out of memory with no kill.
	OOMError  *event.OOMError  `json:"oom_error,omitempty"`
	Diagnosis *event.Diagnosis `json:"diagnosis,omitempty"`
	// Victims has the process that the kernel chose first, where that is known.
	Victims []event.Victim `json:"victims,omitempty"`
	// Memory has a usage only after a kill.
	Memory event.Memory `json:"memory"`
	// PeakSampled marks a peak that is only the highest usage read.
	PeakSampled bool `json:"peak_sampled,omitempty"`
	// PeakWithoutCacheBytes is the highest reading of what the kernel could not have dropped.
	PeakWithoutCacheBytes *uint64 `json:"peak_without_cache_bytes,omitempty"`
	CPUSeconds            float64 `json:"cpu_seconds"`
	WallSeconds           float64 `json:"wall_seconds"`
}

// lines is the report for people.
func (r *Report) lines() []string {
	if r.Error != "" {
		return []string{r.Error}
	}
	var lines, figures []string
	if l := r.Limitation; l != nil {
		line := fmt.Sprintf("OOM kill, %s (%s): %s", l.Reason, l.Certainty, l.Message)
		if len(r.Victims) > 0 {
			line += fmt.Sprintf(" Killed %s (pid %d).", r.Victims[0].Comm, r.Victims[0].PID)
		}
		lines = append(lines, line)
	}
	if o := r.OOMError; o != nil {
		lines = append(lines, fmt.Sprintf("out of memory, %s: %s", o.Limit, o.Message))
	}
	if d := r.Diagnosis; d != nil {
		lines = append(lines, "cause: "+render.Cause(d)+": "+d.Message)
		if d.Fix != "" {
			lines = append(lines, "fix: "+d.Fix)
		}
	}
	if r.Memory.PeakBytes != nil {
		peak := render.Bytes(r.Memory.PeakBytes)
		if r.PeakSampled {
			peak = "at least " + peak
		}
		if r.Memory.LimitBytes != nil {
			peak += " of " + render.Bytes(r.Memory.LimitBytes)
		}
		figures = append(figures, "peak memory "+peak)
	}
	figures = append(figures, fmt.Sprintf("CPU time %.2f s in %.2f s", r.CPUSeconds, r.WallSeconds))
	if r.PeakWithoutCacheBytes != nil {
		figures = append(figures, "peak without page cache at least "+render.Bytes(r.PeakWithoutCacheBytes))
	}
	return append(lines, "job "+r.Job+": "+strings.Join(figures, ", "))
}

// openReport comes before all else, so that a bad path costs no work, and an
// earlier run's report is never taken for this one's. No path gives no file.
func openReport(path string) (file *os.File, err error) {
	if path == "" {
		return file, nil
	}
	file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, reportMode)
	if err != nil {
		return nil, fmt.Errorf("%w; give --report a file that can be written", err)
	}
	if err := makePrivate(file); err != nil {
		return nil, errors.Join(fmt.Errorf("%w; give --report a file of your own", err), file.Close())
	}
	return file, nil
}

// makePrivate tightens a report that was there before. A device, a pipe and the file behind
// /dev/stdout or /dev/stderr are the caller's, and keep their modes.
func makePrivate(file *os.File) error {
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Mode().Perm()&^reportMode == 0 {
		return err
	}
	for _, stream := range []*os.File{os.Stdout, os.Stderr} {
		if other, err := stream.Stat(); err == nil && os.SameFile(info, other) {
			return nil
		}
	}
	return file.Chmod(reportMode)
}

func (r *Report) save(file *os.File) error {
	line, err := render.JSON(r)
	if err == nil {
		_, err = file.Write(line)
	}
	return errors.Join(err, file.Close())
}
