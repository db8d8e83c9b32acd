package profiles

import (
	"math"
	"math/rand/v2"
	"os"
	"testing"
)

func TestAThreadIsChargedNoMoreThanItsFaults(t *testing.T) {
	page := uint64(os.Getpagesize())
	leak, napper, huge := stack{process: &process{}}, stack{process: &process{}}, stack{process: &process{}}
	var samples []sample
	for i := range uint64(10) {
		samples = append(samples,
			sample{stack: leak, bytes: 64 * page, faults: 100 * i},
			sample{stack: napper, bytes: 64 * page, faults: 2 * i},
			sample{stack: huge, bytes: 512 * page, faults: i, huge: true})
	}
	if got := weighStacks(samples); got[leak] != 640*page || got[napper] != 20*page || got[huge] != 5120*page {
		t.Errorf("%d, %d and %d pages, want 640, 20 and 5120", got[leak]/page, got[napper]/page, got[huge]/page)
	}
}

func TestAFaultThatMapsManyPages(t *testing.T) {
	page := uint64(os.Getpagesize())
	leak := stack{process: &process{}}
	var samples []sample
	for i := range uint64(10) {
		samples = append(samples, sample{stack: leak, bytes: 64 * page, faults: 4 * i})
	}
	for i, bytes := range weigh(samples, 16*page) {
		if bytes != 64*page {
			t.Errorf("sample %d has %d pages, want its whole batch", i, bytes/page)
		}
	}
}

func TestSharesOnABusyNode(t *testing.T) {
	// A step takes pages in a function. The thread sleeps after each burst of steps, and loses its batch.
	type step struct{ function, pages int }
	small := [][]step{{{0, 640}}}
	for range 100 {
		small = append(small, []step{{1, 10}})
	}
	for name, test := range map[string]struct {
		bursts [][]step
		oneIn  uint64
	}{
		"an allocator's header first":     {[][]step{{{0, 1}, {1, 222}, {2, 74}}}, 1},
		"small bursts beside a large one": {small, 1},
		"sampled at random":               {[][]step{{{0, 3000}, {1, 1000}}}, 8},
	} {
		page, random := uint64(os.Getpagesize()), rand.New(rand.NewPCG(1, 2))
		owner := &process{}
		in := func(function int) stack { return stack{process: owner, frames: packFrames([]uint64{uint64(function)})} }
		var samples []sample
		var faults uint64
		truth := map[int]float64{}
		for round := range 200 * len(test.bursts) {
			stock := 0
			for _, s := range test.bursts[round%len(test.bursts)] {
				for range s.pages {
					if stock == 0 {
						stock = largestBatch
						if random.Uint64N(test.oneIn) == 0 {
							samples = append(samples, sample{stack: in(s.function), bytes: test.oneIn * largestBatch * page, faults: faults})
						}
					}
					stock, faults, truth[s.function] = stock-1, faults+1, truth[s.function]+1
				}
			}
		}
		weights := weighStacks(samples)
		for function, pages := range truth {
			if got := float64(weights[in(function)] / page); math.Abs(got-pages) > 0.05*float64(faults) {
				t.Errorf("%s: function %d has %.0f of %d pages, want %.0f", name, function, got, faults, pages)
			}
		}
	}
}

func weighStacks(samples []sample) map[stack]uint64 {
	weights := map[stack]uint64{}
	for i, bytes := range weigh(samples, 0) {
		weights[samples[i].stack] += bytes
	}
	return weights
}
