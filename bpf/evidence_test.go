package bpf

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/oomwhy/oomwhy/internal/mem"
)

// expectHogAndSleeper checks the record of a dd that filled 8 MiB beside a sleep.
// Busybox runs dd within its shell, so the command line is the shell's.
func expectHogAndSleeper(t *testing.T, record *Record) {
	t.Helper()
	if detail := record.Victims[0].Detail; detail == nil || !strings.Contains(detail.Cmdline, "dd if=/dev/zero") || detail.PPID == 0 || *detail.PageTableBytes == 0 {
		t.Errorf("the victim's detail is %+v", detail)
	}
	scan := record.Scan
	if scan == nil || scan.Count != 2 || len(scan.Processes) != 2 || record.Node != nil {
		t.Fatalf("the scan is %+v, and the node %+v", scan, record.Node)
	}
	if !slices.ContainsFunc(scan.Processes, func(p mem.Task) bool { return p.Comm == "sleep" && p.Cmdline == "sleep\x001000\x00" }) {
		t.Errorf("no sleeper in %+v", scan.Processes)
	}
	if !slices.ContainsFunc(scan.Groups, func(g mem.Group) bool { return g.Comm == "dd" && g.Count == 1 && g.Bytes >= *pages(1500) }) {
		t.Errorf("no hog in %+v", scan.Groups)
	}
}

func TestLayout2StillDecodes(t *testing.T) {
	raw := fixture(t, "layout2-hog-and-sleeper.hex")
	record, err := decode(raw)
	if err != nil {
		t.Fatal(err)
	}
	expectHogAndSleeper(t, record)
	// The record is from cgroup v1, whose kernel memory is a counter of its own.
	if own := record.Victims[0].Levels[2].Memory; *own.Max != 8<<20 || *own.Stats.KernelBytes == 0 || own.Stats.SocketBytes != nil || own.SwapMax != nil {
		t.Errorf("the cgroup's memory is %+v", own)
	}
	for size := range len(raw) {
		if cut, err := decode(raw[:size]); err == nil && len(cut.Victims) == 0 {
			t.Errorf("%d bytes give a kill with no victim", size)
		}
	}
}

func TestTheNodesSwapCacheIsNotFilePages(t *testing.T) {
	node := killsNodeEntry{Tag: entryNode, Nodes: 2, ManagedPages: 1000, StatsRead: 1<<statAnon | 1<<statFile | 1<<statFree | 1<<statSwapCache | 1<<statSlabUnreclaimable}
	node.Stats[statFile], node.Stats[statFree], node.Stats[statSwapCache], node.Stats[statSlabUnreclaimable] = 30, 7, 10, 5
	record, err := decode(encode(t, killsHeader{Kind: uint32(OOM)}, node, killsTaskEntry{Tag: entryVictim}))
	want := &mem.Node{SizeBytes: *pages(1000), FreeBytes: *pages(7), Split: mem.Split{AnonBytes: pages(10), FileBytes: pages(20), SlabBytes: pages(5), KernelBytes: pages(5)}}
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, record.Node); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestNodeList(t *testing.T) {
	for mask, want := range map[uint64]string{0b10: "1", 0b1101: "0,2-3", 1<<64 - 1: "0-63"} {
		if got := nodeList(mask); got != want {
			t.Errorf("%b is %q, want %q", mask, got, want)
		}
	}
}
