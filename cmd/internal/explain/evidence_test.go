package explain

import (
	"strings"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/testenv/screentest"
)

func addProcess(e *event.Event, cgroup, cmdline string, anon, swap uint64) {
	e.ProcessCount++
	e.Processes = append(e.Processes, event.ProcessUsage{
		Process: event.Process{PID: 811 + e.ProcessCount, Comm: strings.Fields(cmdline)[0], Cgroup: cgroup}, Cmdline: cmdline,
		RSSBytes: (anon + 2) << 20, Footprint: event.Footprint{AnonBytes: mib(anon), SwapBytes: mib(swap), PageTableBytes: new(uint64(300 << 10))},
	})
}

func killProcess(e *event.Event, i int) {
	p := e.Processes[i]
	e.Victims = []event.Victim{{
		Process: p.Process, Main: new(false), RSSBytes: &p.RSSBytes, OOMScoreAdj: new(938), Cmdline: p.Cmdline,
		PPID: 800, ParentComm: "supervisord", StartTime: e.Time.Add(-3 * time.Hour), Footprint: p.Footprint,
	}}
}

// workers is four workers, one of which leaks into swap.
func workers() *event.Event {
	e := screentest.Leak()
	addProcess(e, e.Workload.Cgroup, "python3 app.py --queue thumbs", 37, 48)
	for _, queue := range []string{"mail", "billing", "search"} {
		addProcess(e, e.Workload.Cgroup, "python3 app.py --queue "+queue, 6, 0)
	}
	killProcess(e, 0)
	for i := range e.History {
		e.History[i].UsageBytes, e.History[i].SwapBytes = 56<<20, uint64(i)*4<<20
	}
	e.Memory.SwapBytes = mib(48)
	e.Domain.Account = &event.Account{
		SizeBytes: 56 << 20, Read: event.AtKill, WorkloadBytes: mib(55), PageTableBytes: mib(1), SlabBytes: new(uint64(4096)),
		Swap: &event.Swap{State: event.SwapFull, UsedBytes: mib(48), LimitBytes: mib(48)},
	}
	return e
}

func build() *event.Event {
	e := screentest.Leak()
	addProcess(e, e.Workload.Cgroup, "ld -o app", 7, 0)
	for range 9 {
		addProcess(e, e.Workload.Cgroup, "cc1plus a.cc", 4, 0)
	}
	killProcess(e, 0)
	e.ProcessCount = 14
	e.ProcessGroups = []event.ProcessGroup{
		{Comm: "cc1plus", Cgroup: e.Workload.Cgroup, Count: 12, Bytes: 48 << 20}, {Comm: "ld", Cgroup: e.Workload.Cgroup, Count: 1, Bytes: 7 << 20},
		{Comm: "pause", Cgroup: e.Workload.Cgroup, Count: 1, Bytes: 4096},
	}
	return e
}

// fullSwap is a small victim whose neighbour grew until the node's RAM and swap were full.
func fullSwap() *event.Event {
	e := screentest.Neighbour()
	e.Allocation, e.Domain.Memory.SplitRead = &event.Allocation{}, event.AtKill
	indexer := &e.Consumers[0]
	indexer.Split = event.Split{AnonBytes: mib(1690), SwapBytes: mib(512)}
	indexer.History = new(screentest.History(900, 1000, 1100, 1200, 1300, 1400, 1500, 1600, 1700))
	addProcess(e, indexer.Workload.Cgroup, "indexer --all", 1690, 512)
	addProcess(e, e.Consumers[1].Workload.Cgroup, "postgres -D /data", 170, 0)
	addProcess(e, e.Workload.Cgroup, "cart", 36, 0)
	killProcess(e, 2)
	e.Consumers[1].UsageBytes = 4096
	e.Domain.Account = &event.Account{
		SizeBytes: 2048 << 20, Read: event.AtKill, WorkloadBytes: mib(1920), SlabBytes: mib(50), PageTableBytes: mib(8), FreeBytes: mib(58),
		OtherBytes: 12 << 20, Swap: &event.Swap{State: event.SwapFull, UsedBytes: mib(512), LimitBytes: mib(512)},
	}
	return e
}

func TestWhatAFullScreenKeepsAndDrops(t *testing.T) {
	for e, wanted := range map[*event.Event][]string{
		workers():  {"heap, steady_growth", "Top      python3 app.py --queue thumbs", "mail", "billing", "search", "supervisord", "age 3h", "░ swap"},
		build():    {"many_processes", "12 processes"},
		fullSwap(): {"Culprit  indexer.service", "the culprit", "Account", "Swap     full"},
	} {
		got := report(e, 80)
		for _, want := range wanted {
			if !strings.Contains(got, want) {
				t.Errorf("no %q in\n%s", want, got)
			}
		}
		if strings.Contains(got, " 4 KiB") || strings.Contains(got, "spared") {
			t.Error(got)
		}
	}
}

func TestAStoredDiagnosisIsShownAsItIs(t *testing.T) {
	e := screentest.Leak()
	e.Diagnosis = &event.Diagnosis{Cause: event.CauseSharedMemory, LeftBehind: true, Message: "Stored.", Fix: "Do this."}
	if got := report(e, 80); !strings.Contains(got, "Cause    shared_memory, left_behind: Stored.\nFix      Do this.\n") {
		t.Error(got)
	}
}

func TestTheFixForAGapFitsWhatBecameOfItsEvents(t *testing.T) {
	for cause, want := range map[event.GapCause]string{event.GapSlowReader: "They expired", event.GapJournal: "They were damaged"} {
		e := screentest.Gap()
		e.Gap.Cause = cause
		if got := report(e, 80); !strings.Contains(got, want) {
			t.Errorf("no %q in\n%s", want, got)
		}
	}
}
