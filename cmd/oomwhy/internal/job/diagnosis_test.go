package job

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source/oomlog"
	"github.com/oomwhy/oomwhy/internal/mem"
)

func TestThePeakWithoutCacheKeepsTmpfsAndIgnoresALaggingCount(t *testing.T) {
	var u usageRecord
	for i := range 1000 {
		u.add(time.Unix(0, 0).Add(time.Duration(i)*interval), 96<<20, mem.Stat{Split: mem.Split{AnonBytes: mib(10), FileBytes: mib(uint64(20 + i%60)), ShmemBytes: mib(4), KernelBytes: mib(1)}})
	}
	if *u.peak != 15<<20 || len(u.history) != historyLength {
		t.Errorf("a peak of %d and %d samples", *u.peak, len(u.history))
	}
}

func TestWhichKillsAreTheJobs(t *testing.T) {
	w := &monitor{}
	w.processes.list = []event.ProcessUsage{{Process: event.Process{PID: 9}}}
	for _, c := range []struct {
		cgroup, domain string
		pid            int
		want           bool
	}{
		{"/hidden/oomwhy-exec-a", "/hidden/oomwhy-exec-a", 1, true}, {"/oomwhy-exec-a/inner", "/oomwhy-exec-a", 1, true}, {"", "", 9, true},
		{"/oomwhy-exec-ab", "", 9, false}, {"/oomwhy-exec-a/inner", "/oomwhy-exec-a/inner", 9, false}, {"", "", 1, false},
	} {
		d := &oomlog.Decision{Cgroup: c.cgroup, Domain: c.domain, Victims: []event.Victim{{Process: event.Process{PID: c.pid}}}}
		if got := w.isOurs(d, "/oomwhy-exec-a"); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}

func TestADiagnosisWithoutTheKernelLog(t *testing.T) {
	java := event.ProcessUsage{Process: event.Process{PID: 9, Comm: "java", Cgroup: "/j"}, RSSBytes: 130 << 20, Footprint: event.Footprint{AnonBytes: mib(120)}}
	w := &monitor{readings: &readings{}, victims: []event.Victim{{Process: java.Process, RSSBytes: &java.RSSBytes}}}
	w.processes.list = []event.ProcessUsage{java}
	java.Cmdline = "java -cp " + strings.Repeat("a.jar:", 1000) + " -Xmx512m -Dtoken=hunter2 Main"
	w.processes.largest.Store(&java)
	report := &Report{Job: "j", Cgroup: "/j", Memory: event.Memory{LimitBytes: mib(128)}}
	kill := w.killOf(report)
	kill.Cause, kill.Domain = mem.CauseLimit, "/j"
	w.explain(kill, report, true)
	said := strings.Join(report.lines(), "\n")
	stored, err := json.Marshal(report)
	if err != nil || strings.Contains(string(stored), "hunter2") {
		t.Errorf("%s, %v", stored, err)
	}
	for _, want := range []string{"Killed java (pid 9).", "cause: heap_setting: ", "fix: Set -Xmx64m"} {
		if !strings.Contains(said, want) {
			t.Errorf("no %q in\n%s", want, said)
		}
	}
}
