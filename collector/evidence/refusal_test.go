package evidence

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/ledger"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/internal/mem"
)

func TestWhichLimitARefusalWasFor(t *testing.T) {
	guess := mem.Promises{MaxMappings: 100, RAMBytes: 900, SwapBytes: 100, CommitLimitBytes: 550}
	strict := guess
	strict.Overcommit = mem.OvercommitStrict
	limit := new(uint64(500))
	for name, c := range map[string]struct {
		refusal mem.Refusal
		node    mem.Promises
		want    string
	}{
		"address space":             {mem.Refusal{Call: mem.CallMap, Bytes: 401, MappedBytes: 100, AddressLimit: limit}, strict, "address_space RLIMIT_AS 500"},
		"data":                      {mem.Refusal{Call: mem.CallProtect, Writable: true, Bytes: 501, AddressLimit: limit, DataLimit: limit}, guess, "address_space RLIMIT_DATA 500"},
		"overcommit within a limit": {mem.Refusal{Call: mem.CallMap, Writable: true, Bytes: 400, MappedBytes: 100, AddressLimit: limit}, strict, "overcommit vm.overcommit_memory=2 550"},
		"more than the node":        {mem.Refusal{Call: mem.CallMap, Writable: true, Bytes: 1001}, guess, "overcommit  1000"},
		"mappings":                  {mem.Refusal{Call: mem.CallProtect, Mappings: 99}, guess, "map_count  0"},
		"tmpfs":                     {mem.Refusal{Call: mem.CallFault, StoreBytes: 64, Mappings: 100}, guess, "tmpfs  64"},
		"an empty pool":             {mem.Refusal{Call: mem.CallMap, Bytes: 8, HugePageBytes: 2, StoreBytes: 10, StoreFreeBytes: 6}, guess, "huge_pages  10"},
		"a cgroup's huge pages":     {mem.Refusal{Call: mem.CallFault, Bytes: 8, HugePageBytes: 2, StoreBytes: 10, StoreFreeBytes: 6}, guess, "huge_pages  0"},

		"pages that are not mapped":   {mem.Refusal{Call: mem.CallProtect, Writable: true, Bytes: 600, AddressLimit: limit}, guess, ""},
		"a shared file is not data":   {mem.Refusal{Call: mem.CallMap, Writable: true, Shared: true, Bytes: 600, DataLimit: limit}, guess, ""},
		"a reservation is no promise": {mem.Refusal{Call: mem.CallMap, Bytes: 2000}, strict, ""},
	} {
		var got string
		if e := limitBehind(&c.refusal, c.node); e != nil {
			got = fmt.Sprintf("%s %s %d", e.Limit, e.Setting, known(e.LimitBytes))
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestASigkillGivesFactsAndNoReason(t *testing.T) {
	process := func(comm string, pid, ppid int, parent string, rss uint64) event.Victim {
		return event.Victim{Process: event.Process{PID: pid, Comm: comm}, PPID: ppid, ParentComm: parent, RSSBytes: &rss}
	}
	victim, systemd := process("api", 50, 40, "shim", 9), process("systemd", 1, 0, "swapper/0", 9)
	for _, c := range []struct {
		sender  event.Victim
		sigterm *bpf.Sigterm
		want    string
	}{
		{systemd, &bpf.Sigterm{Before: 90 * time.Second, SenderComm: "systemd"}, "a stop ran past its timeout, and systemd (pid 1) sent SIGKILL 1m30s after its SIGTERM"},
		{systemd, &bpf.Sigterm{Before: 72 * time.Hour, SenderComm: "logrotate"}, "systemd (pid 1) sent SIGKILL, 3d after a SIGTERM from logrotate"},
		{process("runc", 60, 40, "containerd-shim", 9), nil, "runc (pid 60), run by containerd-shim, sent SIGKILL with no SIGTERM before it, as docker kill"},
		{process("bash", 60, 1, "systemd", 9), nil, "bash (pid 60) sent SIGKILL with no SIGTERM before it, as kill -9 does"},
		{process("shim", 40, 1, "systemd", 0), nil, "its parent, shim (pid 40), ended"},
		{victim, nil, "api (pid 50) sent itself SIGKILL"},
	} {
		if got := whatHappened(&source.Sigkilled{Kill: source.Kill{Victims: []event.Victim{victim}}, Sender: c.sender, Sigterm: c.sigterm}); !strings.HasPrefix(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
	now := time.Now()
	for ago, want := range map[time.Duration]string{20 * time.Second: "This was no OOM kill, though it had run out of memory 20s before (event 4): ", time.Hour: "This was not memory: "} {
		if got := new(Sigkills).lead(&event.Event{Time: now, Workload: &event.Workload{}}, ledger.Shortage{Seq: 4, Time: now.Add(-ago)}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestWhichSigkillsAreRoutine(t *testing.T) {
	for _, c := range []struct {
		workload       event.Workload
		comm           string
		sender, memory int
		want           bool
	}{
		{event.Workload{PodUID: "u"}, "pause", 9, 1, true},
		{event.Workload{Unit: "pause.service"}, "pause", 9, 1, false},
		{event.Workload{Runtime: "docker"}, "runc:[2:INIT]", 9, 1, true},
		{event.Workload{Runtime: "oomwhy"}, "sh", 5, 1, true},
		{event.Workload{Runtime: "oomwhy"}, "make", 9, 1, false},
		{event.Workload{Runtime: "oomwhy"}, "make", 5, 0, false},
		{event.Workload{Runtime: "systemd"}, "sh", 5, 1, false},
	} {
		killed := &source.Sigkilled{Sender: event.Victim{Process: event.Process{PID: c.sender}, RSSBytes: new(uint64(c.memory))}}
		killed.Victims = []event.Victim{{Process: event.Process{Comm: c.comm}, PPID: 5}}
		if isRoutine(killed, &c.workload) != c.want {
			t.Errorf("%+v is wrong", c)
		}
	}
}
