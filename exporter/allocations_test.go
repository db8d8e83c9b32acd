//go:build !race

package exporter

import "testing"

// The race detector makes a sync.Pool drop items at random, so the compressor would allocate
// for each block. `make test` therefore runs this test without it.
func TestAScrapeAllocatesNothingPerWorkload(t *testing.T) {
	allocations := func(workloads int) float64 {
		run := scraper(streamingHandler(nodeOf(workloads)), "gzip")
		return testing.AllocsPerRun(2, func() { run() })
	}
	// Reading /proc allocates a little more or less from one scrape to the next.
	if small, large := allocations(100), allocations(2100); large > small+50 {
		t.Errorf("2,000 more workloads took the allocations from %v to %v", small, large)
	}
}
