package bpf

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestBothFormsOfTheKernelsTable(t *testing.T) {
	for _, table := range [][]uint8{{0, 1, 255, 2}, {1, 2, 0, 3}} {
		p := placesInTable(table, 0)
		if got := []int32{p.of(0), p.of(1), p.of(2), p.of(3), p.of(200)}; !slices.Equal(got, []int32{0, 1, -1, 2, -1}) {
			t.Errorf("%v gives %v", table, got)
		}
	}
}

func TestTheKnownOrderIsUsedOnlyWhereItFits(t *testing.T) {
	items := map[string]uint64{
		"NR_INACTIVE_ANON": 0, "NR_ISOLATED_ANON": 1, "NR_ANON_MAPPED": 2, "NR_VM_NODE_STAT_ITEMS": 3, "MEMCG_SWAP": 3, "MEMCG_KMEM": 4, "MEMCG_NR_STAT": 5,
	}
	p := knownPlaces(items, 2, 4)
	if got := []int32{p.of(0), p.of(1), p.of(2), p.of(3), p.of(4)}; !slices.Equal(got, []int32{0, -1, 1, 2, 3}) {
		t.Errorf("got %v", got)
	}
	for _, lengths := range [][2]int{{3, 5}, {3, 4}, {2, 3}, {0, 0}} {
		if p := knownPlaces(items, lengths[0], lengths[1]); p != nil {
			t.Errorf("arrays of %v give %v", lengths, p)
		}
	}
}

func TestAHiddenTableNamesItsSetting(t *testing.T) {
	for errno, want := range map[unix.Errno]string{unix.EPERM: "kptr_restrict", unix.ENOENT: "CONFIG_KALLSYMS_ALL", unix.EFAULT: "bad address"} {
		if err := whyNoTable(errno); !strings.Contains(err.Error(), want) {
			t.Errorf("%v gives %v", errno, err)
		}
	}
}
