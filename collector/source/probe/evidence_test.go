package probe

import (
	"testing"

	"github.com/oomwhy/oomwhy/bpf"
)

func TestNodeList(t *testing.T) {
	for mask, want := range map[uint64]string{0b10: "1", 0b1101: "0,2-3", 1<<64 - 1: "0-63"} {
		if got := nodeList(mask); got != want {
			t.Errorf("%b is %q, want %q", mask, got, want)
		}
	}
}

func TestOnlySwapLimitsAtOrAboveTheDomainCount(t *testing.T) {
	record := podKill()
	levels := record.Victims[0].Levels
	levels[0].Memory = &bpf.Memory{SwapMax: known(8), NeverSwaps: true}
	levels[1].Memory.SwapMax, levels[2].Memory.SwapMax = known(16), known(0)
	if limit := killOf(record).SwapLimit; limit == nil || *limit != 8 {
		t.Errorf("the swap limit is %v, want 8", limit)
	}
	levels[1].Memory.NeverSwaps = true
	if limit := killOf(record).SwapLimit; *limit != 0 {
		t.Errorf("with a swappiness of 0 the swap limit is %d", *limit)
	}
}
