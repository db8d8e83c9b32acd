package bpf

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/internal/mem"
)

func pages(n uint64) *uint64 { return new(n * uint64(os.Getpagesize())) }

// groupKill is a record as the programs of layout 1 left it on Linux 6.1. A
// pinned ring outlives its binary, so the file must never be made anew.
func groupKill(t testing.TB) []byte { return fixture(t, "layout1-group-kill.hex") }

func fixture(t testing.TB, name string) []byte {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	raw, err := hex.DecodeString(strings.ReplaceAll(string(text), "\n", ""))
	if err != nil {
		t.Fatal(err)
	}
	return raw
}

// encode lays out a header and entries. A string is a level's name.
func encode(t testing.TB, parts ...any) (raw []byte) {
	t.Helper()
	for _, part := range parts {
		if name, ok := part.(string); ok {
			part = append([]byte(name), make([]byte, -len(name)&7)...)
		}
		var err error
		raw, err = binary.Append(raw, binary.LittleEndian, part)
		if err != nil {
			t.Fatal(err)
		}
	}
	return raw
}

func TestLayout1StillDecodes(t *testing.T) {
	zero := pages(0)
	levels := []Level{
		{1, "/", &Memory{Usage: *pages(1032), Peak: *pages(97412), Stats: mem.Stat{InactiveFile: pages(4), Split: mem.Split{
			AnonBytes: pages(5001), FileBytes: pages(9563), ShmemBytes: pages(9555), DirtyBytes: zero, KernelBytes: pages(38), SocketBytes: zero, SwapBytes: zero,
			PageTableBytes: pages(15), SlabBytes: new(uint64(18464)),
		}}}},
		{271, "/group", &Memory{Usage: *pages(1024), Peak: *pages(1024), Max: pages(1024), Stats: mem.Stat{InactiveFile: zero, Split: mem.Split{
			AnonBytes: pages(950), FileBytes: zero, ShmemBytes: zero, DirtyBytes: zero, KernelBytes: pages(30), SocketBytes: zero, SwapBytes: zero,
			PageTableBytes: pages(15), SlabBytes: new(uint64(17080)),
		}}}},
	}
	hog := Task{PID: 143, NSPID: 143, Comm: "hog", OOMScoreAdj: 500, RSSBytes: *pages(1274), Started: 12730745678, CgroupID: 271, Levels: levels}
	want := &Record{Kind: OOM, Uptime: 13101605931, Cause: mem.CauseLimit, DomainID: 271, Visits: 4, Actor: &hog, Victims: []Task{
		hog,
		{PID: 140, NSPID: 140, Comm: "sleep", OOMScoreAdj: 500, RSSBytes: *pages(1), Started: 12215381256, CgroupID: 271, Levels: levels},
		{PID: 141, NSPID: 141, Comm: "sleep", OOMScoreAdj: 500, RSSBytes: *pages(1), Started: 12217507786, CgroupID: 271, Levels: levels},
	}}
	got, err := decode(groupKill(t))
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

func TestARecordCutInsideAnEntryIsRefused(t *testing.T) {
	raw, entryEnds := groupKill(t), []int{120, 136, 296, 320, 480, 544, 608}
	for size := range len(raw) {
		if _, err := decode(raw[:size]); (err == nil) != slices.Contains(entryEnds, size) {
			t.Errorf("%d bytes: %v", size, err)
		}
	}
}

func TestEachTaskHasItsOwnPath(t *testing.T) {
	const odd = "a \"b\"\x1b\xff"
	root := killsLevelEntry{Tag: entryLevel, Id: 1}
	got, err := decode(encode(t,
		killsHeader{Kind: uint32(Signal), Signal: 15, Omitted: 2},
		killsTaskEntry{Tag: entryVictim, Role: uint32(RoleWorker), Pid: 9, NsPid: 2, Uid: 1000, OomScoreAdj: -997, CgroupId: 7, Comm: [16]byte([]byte("sixteen-no-zero!"))},
		root, killsLevelEntry{Tag: entryLevel, NameSize: 8, Id: 5}, "kubepods", killsLevelEntry{Tag: entryLevel, NameSize: uint32(len(odd)), Id: 7}, odd,
		killsTaskEntry{Tag: entryActor, Pid: 3, CgroupId: 8},
		root, killsLevelEntry{Tag: entryLevel, NameSize: 3}, "lon",
	))
	want := &Record{
		Kind: Signal, Signal: unix.SIGTERM, Omitted: 2,
		Victims: []Task{{
			PID: 9, NSPID: 2, Comm: "sixteen-no-zero!", UID: 1000, OOMScoreAdj: -997, Role: RoleWorker, CgroupID: 7,
			Levels: []Level{{ID: 1, Path: "/"}, {ID: 5, Path: "/kubepods"}, {ID: 7, Path: "/kubepods/" + odd}},
		}},
		Actor: &Task{PID: 3, CgroupID: 8, Levels: []Level{{ID: 1, Path: "/"}, {Path: "/lon"}}},
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Fatalf("%v (-want +got):\n%s", err, diff)
	}
	for task, wantCut := range map[*Task]bool{&got.Victims[0]: false, got.Actor: true, {CgroupID: 4}: true} {
		if path, cut := task.Cgroup(); cut != wantCut {
			t.Errorf("%q: cut is %t", path, cut)
		}
	}
}

func TestOnlyAMarkMayLackAVictim(t *testing.T) {
	if got, err := decode(encode(t, killsHeader{Kind: uint32(Mark), MarkedTid: 44})); err != nil || got.MarkedTID != 44 {
		t.Errorf("got %+v, %v", got, err)
	}
	for name, raw := range map[string][]byte{
		"only an actor":  encode(t, killsHeader{Kind: uint32(OOM)}, killsTaskEntry{Tag: entryActor}),
		"an unknown tag": encode(t, killsHeader{Kind: uint32(OOM)}, killsTaskEntry{Tag: entryVictim}, killsTaskEntry{Tag: 99}),
		"a huge name":    encode(t, killsHeader{Kind: uint32(OOM)}, killsTaskEntry{Tag: entryVictim}, killsLevelEntry{Tag: entryLevel, NameSize: 1<<32 - 1}),
	} {
		if got, err := decode(raw); err == nil {
			t.Errorf("%s gives %+v", name, got)
		}
	}
}

func TestStatsThatWereNotReadAreUnknown(t *testing.T) {
	stats := [allStatCount]int64{statAnon: 5, statFile: -3, statKernel: 90, statSlabReclaimable: 100, statSlabUnreclaimable: 200, statKernelStack: 16, statPageTables: 2}
	const parts = 1<<statSlabReclaimable | 1<<statSlabUnreclaimable | 1<<statKernelStack | 1<<statPageTables
	for read, want := range map[uint32]mem.Split{
		0:                                   {},
		1<<statAnon | 1<<statKernel | parts: {AnonBytes: pages(5), KernelBytes: pages(90), SlabBytes: new(uint64(300)), PageTableBytes: pages(2)},
		1<<statFile | parts:                 {FileBytes: pages(0), KernelBytes: new(300 + 16<<10 + *pages(2)), SlabBytes: new(uint64(300)), PageTableBytes: pages(2)},
	} {
		if diff := cmp.Diff(mem.Stat{Split: want}, (&rawStats{stats, read}).decode(1)); diff != "" {
			t.Errorf("%b (-want +got):\n%s", read, diff)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(groupKill(f))
	f.Add(fixture(f, "layout2-hog-and-sleeper.hex"))
	f.Add(encode(f, killsHeader{Kind: uint32(Mark)}))
	f.Fuzz(func(t *testing.T, raw []byte) {
		before := bytes.Clone(raw)
		record, err := decode(raw)
		if (record == nil) == (err == nil) || !bytes.Equal(raw, before) {
			t.Fatalf("got %+v, %v", record, err)
		}
		if err != nil {
			return
		}
		if record.Kind != Mark && len(record.Victims) == 0 {
			t.Fatal("a kill with no victim")
		}
		for _, victim := range record.Victims {
			if path, cut := victim.Cgroup(); !cut && !strings.HasPrefix(path, "/") {
				t.Fatalf("a whole path of %q", path)
			}
		}
	})
}
