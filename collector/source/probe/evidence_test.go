package probe

import (
	"testing"

	"github.com/oomwhy/oomwhy/bpf"
)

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
