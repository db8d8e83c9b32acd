package job

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/collector/cmdline"
	"github.com/oomwhy/oomwhy/collector/event"
)

const statusKilled = statusSignalled + int(unix.SIGKILL)

// Job is a command to run. It gets this process's standard streams.
type Job struct {
	Command []string
	// Name is this process's pid if empty.
	Name string
	// Parent is the cgroup to go below, or empty to stay with the caller.
	Parent string
	Resources
	// ReportPath is a file for the Report, or empty.
	ReportPath string
	// OOMErrorOf returns the last oom_error in a cgroup since a time, or nil. Only a daemon sees those.
	OOMErrorOf func(cgroup string, since time.Time) *event.Event
	// Say gets each line for the user, unescaped.
	Say func(string)
}

// Run runs the job to its end and returns the status to exit with, which is
// StatusFailed with an error. It takes over this process's signals for good, and
// does not return if Ctrl-C ended the command.
func (j Job) Run() (int, error) {
	signals := newRelay()
	file, err := openReport(j.ReportPath)
	if err != nil {
		return StatusFailed, err
	}
	defer file.Close()
	j.Name = cmp.Or(j.Name, strconv.Itoa(os.Getpid()))
	if err := cmp.Or(checkName(j.Name), j.check()); err != nil {
		return StatusFailed, err
	}
	if j.autoCpuset() && j.CPUs == nil {
		return StatusFailed, errAutoNeedsCPUs
	}
	signals.catchAll()
	keepIgnored()
	h, err := openHost()
	if err != nil {
		return StatusFailed, err
	}
	defer h.close()
	h.sweep(j.Say)
	g := &group{host: h, name: j.Name, say: j.Say}
	report, err := j.runIn(g, signals)
	if left := g.close(); left != nil {
		j.Say(fmt.Sprintf("warning: %v; a later exec will clear it away", left))
	}
	if err != nil {
		return StatusFailed, err
	}
	status, err := j.tell(report, file)
	if signals.interrupted && status == statusSignalled+int(unix.SIGINT) && report.Signal != "" {
		dieOfInterrupt()
	}
	return status, err
}

func (j Job) runIn(g *group, signals *relay) (*Report, error) {
	if err := g.create(j.Parent, j.Resources); err != nil {
		return nil, err
	}
	w, err := newMonitor(g)
	if err != nil {
		return nil, err
	}
	defer w.close()
	report := &Report{Schema: event.Schema, Job: j.Name, Cgroup: g.dirs[memory].path, Command: cmdline.Mask(j.Command)}
	started := time.Now()
	err = supervise(j.Command, w, signals, report)
	if err == nil && j.OOMErrorOf != nil && report.ExitStatus != 0 && !report.OOMKilled && report.Error == "" {
		if e := j.OOMErrorOf(report.Cgroup, started); e != nil {
			report.OOMError, report.Diagnosis = e.OOMError, e.Diagnosis
		}
	}
	return report, err
}

// tell lets a lost report fail a job that passed, and keeps the status of one that did not.
func (j Job) tell(report *Report, file *os.File) (int, error) {
	for _, line := range report.lines() {
		j.Say(line)
	}
	if file != nil {
		if err := report.save(file); err != nil {
			return cmp.Or(report.ExitStatus, StatusFailed), fmt.Errorf("the report was not saved: %w", err)
		}
	}
	return report.ExitStatus, nil
}

// supervise starts the command, waits for it and fills in the report.
func supervise(command []string, w *monitor, signals *relay, report *Report) error {
	l, err := startLauncher(command)
	if err != nil {
		return err
	}
	if err := w.group.admit(l.Process.Pid); err != nil {
		l.abandon()
		return err
	}
	shared := w.group.sharedMemory()
	w.reserve = newReserve(shared)
	defer w.reserve.release()
	w.exposed = !outrank(l.Process.Pid, shared) && canFill(orUnset(w.counters.levels[0].Limit()), shared)
	if w.exposed {
		w.room = w.group.openRoom(shared)
	}
	if s, ok := signals.early(); ok {
		l.abandon()
		report.ExitStatus, report.Error = statusSignalled+int(s), unix.SignalName(s)+" came before the command was started"
		return nil
	}
	// The command may give an ignored signal a handler, so those are passed on too.
	signals.catchAll()
	return await(l, w, signals, report)
}

func await(l *launcher, w *monitor, signals *relay, report *Report) error {
	ended, end, err := os.Pipe()
	if err != nil {
		l.abandon()
		return err
	}
	defer ended.Close()
	started, done := time.Now(), make(chan struct{})
	var helpers sync.WaitGroup
	helpers.Go(func() { signals.forward(l.Process, done) })
	helpers.Go(func() {
		report.Error = l.release()
		err = l.Wait()
		report.WallSeconds = time.Since(started).Seconds()
		close(done)
		_ = end.Close()
	})
	w.watch(ended)
	if w.readings.killed {
		// The command may have left its cgroup.
		_ = l.Process.Kill()
	}
	// What is left of the job goes first, or it could take the reserve.
	w.group.endJob()
	w.reserve.release()
	helpers.Wait()
	if l.ProcessState == nil {
		return fmt.Errorf("wait for the command: %w", err)
	}
	report.setEnd(l.ProcessState)
	if report.ExitStatus == statusKilled {
		w.readings.diedOfKill()
	}
	if w.readings.killed {
		report.ExitStatus, report.OOMKilled, report.Error = statusKilled, true, ""
	}
	w.measure(report)
	return nil
}

func (r *Report) setEnd(state *os.ProcessState) {
	r.ExitStatus, r.CPUSeconds = state.ExitCode(), (state.UserTime() + state.SystemTime()).Seconds()
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		r.ExitStatus, r.Signal = statusSignalled+int(status.Signal()), unix.SignalName(status.Signal())
	}
}
