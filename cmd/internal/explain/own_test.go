package explain

import (
	"strings"
	"testing"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/testenv/screentest"
)

func expect(t *testing.T, screen string, wanted, unwanted []string) {
	t.Helper()
	words := strings.Join(strings.Fields(screen), " ")
	for _, text := range wanted {
		if !strings.Contains(words, text) {
			t.Errorf("no %q in\n%s", text, screen)
		}
	}
	for _, text := range unwanted {
		if strings.Contains(words, text) {
			t.Errorf("%q is in\n%s", text, screen)
		}
	}
	if strings.Count(screen, "\n") > screenLines {
		t.Errorf("too tall:\n%s", screen)
	}
}

func TestALimitIsGivenOnce(t *testing.T) {
	e := workers()
	for range 2 {
		got := report(e, 80)
		expect(t, got, []string{"limit_exceeded (observed)", "Split"}, []string{"Verdict", "Account", "Cgroup", "Command", "peak", "56 MiB used"})
		if strings.Count(got, "limit 56 MiB") != 1 || strings.Count(got, "request 24 MiB") != 1 {
			t.Error(got)
		}
		e.History = nil
	}
	e.Domain.Account.LeftBehindBytes = mib(20)
	expect(t, report(e, 80), []string{"left behind 20 MiB"}, nil)
}

func TestALongFixAndANamelessProfileLeaveTheSplit(t *testing.T) {
	e, profile := workers(), screentest.Profile()
	e.Workload.Owner, e.Workload.OwnerKind = "api", "Deployment"
	fix := strings.Repeat("Do this thing. ", 19) + "Then do that."
	e.Diagnosis = &event.Diagnosis{Message: strings.Repeat("It held much. ", 16), Fix: fix, Changes: []event.Change{event.SizeChange(event.SettingLimit, 96<<20)}}
	profile.Profile.Notes = []string{strings.Repeat("Do this for names. ", 8)}
	for i := range profile.Profile.Stacks {
		profile.Profile.Stacks[i].Frames = []string{"python3.13+0x23eb67"}
	}
	expect(t, withProfile(e, profile, 80), []string{fix, "--limits=memory=96Mi", "Killed", "Split anon"}, nil)
}

func TestPoolsThreadsAndHeaps(t *testing.T) {
	e := build()
	e.Diagnosis = &event.Diagnosis{Cause: event.CauseManyProcesses}
	expect(t, report(e, 80), []string{"12 processes 48 MiB"}, []string{"each", "Top", "threads"})
	e.ProcessGroups[0].Bytes = 120 << 20
	e.Processes[1].Cmdline, e.Processes[1].Threads, e.Victims[0].Threads = "postgres: shop SELECT", 60, 214
	e.Program = &event.Program{Name: "java", PID: 9, HeapUsedBytes: mib(22), HeapMaxBytes: mib(512), OutsideHeapBytes: mib(30)}
	expect(t, report(e, 80), []string{
		"12 processes 10 MiB each", "postgres: shop SELECT pid 813 RSS 6 MiB 60 threads", "214 threads",
		"Heap java (pid 9): 22 MiB used, at most 512 MiB; 30 MiB or more outside the heap",
	}, []string{"120 MiB"})
}
