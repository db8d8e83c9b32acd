package mem

import (
	"testing"
)

func TestCache(t *testing.T) {
	size := func(n uint64) *uint64 { return &n }
	for name, test := range map[string]struct {
		split Split
		want  uint64
	}{
		"unknown":                     {Split{}, 0},
		"files alone":                 {Split{FileBytes: size(10)}, 10},
		"shared and locked":           {Split{FileBytes: size(10), ShmemBytes: size(3), LockedBytes: size(2)}, 5},
		"more locked than file pages": {Split{FileBytes: size(10), LockedBytes: size(11)}, 0},
	} {
		if got := test.split.Cache(); got != test.want {
			t.Errorf("%s: got %d, want %d", name, got, test.want)
		}
	}
}

func TestNeedLeavesOutWhatReclaimCanDrop(t *testing.T) {
	size := func(n uint64) *uint64 { return &n }
	// The heap is locked, which the split alone would take off the cache.
	stat := Stat{
		Split:      Split{AnonBytes: size(50), LockedBytes: size(50), FileBytes: size(30), ShmemBytes: size(10), KernelBytes: size(20)},
		ActiveFile: size(5), InactiveFile: size(15), ReclaimableSlab: size(12),
	}
	if got := Need(stat.Total(), stat.Reclaimable(), 7); got != 50+10+8+7 {
		t.Errorf("the need is %d", got)
	}
}
