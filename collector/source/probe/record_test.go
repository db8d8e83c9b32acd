package probe

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/internal/mem"
)

func known(n uint64) *uint64 { return &n }

// podKill is a kill in /pod/app at the limit of /pod, an hour ago, set off from /other.
func podKill() *bpf.Record {
	levels := []bpf.Level{
		{ID: 1, Path: "/"},
		{ID: 2, Path: "/pod", Memory: &bpf.Memory{Usage: 96, Peak: 97, Max: known(98)}},
		{ID: 3, Path: "/pod/app", Memory: &bpf.Memory{Usage: 56, Peak: 70, High: known(60), Low: known(32), Stats: mem.Stat{InactiveFile: known(6), Split: mem.Split{
			AnonBytes: known(40), FileBytes: known(10), ShmemBytes: known(1), DirtyBytes: known(2), KernelBytes: known(3), SocketBytes: known(4), SwapBytes: known(5),
		}}}},
	}
	return &bpf.Record{
		Kind: bpf.OOM, Uptime: source.Uptime() - time.Hour, Cause: mem.CauseLimit, DomainID: 2, Visits: 4, Omitted: 1,
		Victims: []bpf.Task{
			{PID: 812, NSPID: 1, Comm: "api", UID: 1000, OOMScoreAdj: 938, RSSBytes: 41, Role: bpf.RoleMain, CgroupID: 3, Levels: levels},
			{PID: 813, NSPID: 2, Comm: "worker", Role: bpf.RoleWorker, CgroupID: 3, Levels: levels},
		},
		Actor: &bpf.Task{PID: 640, Comm: "indexer", CgroupID: 4, Levels: []bpf.Level{{ID: 1, Path: "/"}, {ID: 4, Path: "/other"}}},
	}
}

func killOf(record *bpf.Record) *source.Kill {
	return clock(source.Uptime).observationOf(record).(*source.Kill)
}

func TestARecordBecomesAnObservedKill(t *testing.T) {
	want := &source.Kill{
		Time: time.Now().Add(-time.Hour), Source: "ebpf", Certainty: "observed", Cause: mem.CauseLimit, Domain: "/pod", CgroupID: 3, Omitted: 1, Visits: 4,
		Victims: []event.Victim{
			{Process: event.Process{PID: 812, Comm: "api", Cgroup: "/pod/app"}, NSPID: 1, Main: new(true), UID: new(uint32(1000)), RSSBytes: known(41), OOMScoreAdj: new(938)},
			{Process: event.Process{PID: 813, Comm: "worker", Cgroup: "/pod/app"}, NSPID: 2, Main: new(false), UID: new(uint32), RSSBytes: known(0), OOMScoreAdj: new(0)},
		},
		Trigger: &event.Process{PID: 640, Comm: "indexer", Cgroup: "/other"},
		Memory: map[string]event.Memory{
			"/pod": {UsageBytes: known(96), PeakBytes: known(97), LimitBytes: known(98)},
			"/pod/app": {
				UsageBytes: known(56), WorkingSetBytes: known(50), PeakBytes: known(70), HighBytes: known(60),
				Request: event.Request{RequestBytes: known(32), RequestSource: "cgroup"},
				Split: event.Split{
					AnonBytes: known(40), FileBytes: known(10), ShmemBytes: known(1), DirtyBytes: known(2),
					KernelBytes: known(3), SocketBytes: known(4), SwapBytes: known(5),
				},
			},
		},
	}
	if diff := cmp.Diff(want, killOf(podKill()), cmpopts.EquateApproxTime(10*time.Minute)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestOnlyALimitHasADomainAndSysRqHasNoTrigger(t *testing.T) {
	for cause, want := range map[mem.Cause]mem.Cause{
		mem.CauseHost: mem.CauseHost, mem.CauseNUMA: mem.CauseNUMA, mem.CauseSysRq: mem.CauseSysRq, 0: mem.CauseUnknown,
	} {
		record := podKill()
		record.Cause = cause
		if got := killOf(record); got.Cause != want || got.Domain != "" || (got.Trigger == nil) != (cause == mem.CauseSysRq) {
			t.Errorf("cause %d gives %+v", cause, got)
		}
	}
}

func TestWhatTheRecordDoesNotSayStaysUnknown(t *testing.T) {
	record := podKill()
	record.DomainID, record.Actor, record.Victims[0].Role = 4, nil, bpf.RoleUnknown
	if got := killOf(record); got.Domain != "" || got.Trigger != nil || got.Victims[0].Main != nil {
		t.Errorf("got %+v", got)
	}
}

func TestALimitPastTheCutIsNotTheLastLevels(t *testing.T) {
	for domainID, want := range map[uint64]string{2: "/pod", 9: "/pod/app/…"} {
		record := podKill()
		record.DomainID, record.Victims[0].CgroupID = domainID, 9
		if got := killOf(record); got.Domain != want || !got.Victims[0].CgroupCut || got.Victims[0].Cgroup != "/pod/app" {
			t.Errorf("domain %d gives %+v", domainID, got)
		}
	}
}

func TestTheRequestIsTheFirstProtectionThatIsSet(t *testing.T) {
	for want, memory := range map[uint64]bpf.Memory{
		1: {Low: known(1), Min: known(2), Soft: known(3)}, 2: {Min: known(2), Soft: known(3)}, 3: {Soft: known(3)},
	} {
		if got := memoryOf(&memory).RequestBytes; got == nil || *got != want {
			t.Errorf("%+v does not give %d", memory, want)
		}
	}
}

func TestAMarkIsNoKill(t *testing.T) {
	withTask := podKill()
	withTask.Kind, withTask.MarkedTID = bpf.Mark, 44
	for _, record := range []*bpf.Record{withTask, {Kind: bpf.Mark, MarkedTID: 44}} {
		if got, ok := clock(source.Uptime).observationOf(record).(*source.Marked); !ok || got.TID != 44 || len(got.Kill.Victims) != len(record.Victims) {
			t.Errorf("got %+v", clock(source.Uptime).observationOf(record))
		}
	}
}

func TestASignalledHasOneSenderAndABound(t *testing.T) {
	record, other := podKill(), podKill()
	record.Kind, record.Signal, other.Actor.PID = bpf.Signal, unix.SIGKILL, 641
	signalled := clock(source.Uptime).signalledOf(record)
	if signalled.Signal != "SIGKILL" || signalled.Sender != (event.Process{PID: 640, Comm: "indexer", Cgroup: "/other"}) || signalled.Victims[0].PID != 812 {
		t.Errorf("got %+v", signalled)
	}
	if !joins(signalled, record) || joins(signalled, other) {
		t.Error("a signalled must take its own sender's signals, and no other's")
	}
	signalled.Victims = make([]event.Victim, maxSignalled)
	if joins(signalled, record) {
		t.Error("a full signalled took another victim")
	}
}
