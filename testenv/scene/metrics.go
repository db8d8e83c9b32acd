package scene

import (
	"slices"
	"strconv"
	"strings"
	"testing"
)

// Sum adds up the samples of a metric whose lines hold all the given texts. The
// test fails if there is none, so that a renamed metric cannot pass for zero.
func Sum(t testing.TB, metrics, name string, holding ...string) (sum float64) {
	t.Helper()
	samples := Samples(t, metrics, name, holding...)
	if len(samples) == 0 {
		t.Fatalf("no sample of %s holds %q", name, holding)
	}
	for _, value := range samples {
		sum += value
	}
	return sum
}

// Samples returns the values that Sum adds up, and may return none. It is for
// a metric that comes and goes. A test that wants one absent must also see it
// present, or the test would pass with any name.
func Samples(t testing.TB, metrics, name string, holding ...string) (samples []float64) {
	t.Helper()
	for line := range strings.Lines(metrics) {
		lacks := func(text string) bool { return !strings.Contains(line, text) }
		named := strings.HasPrefix(line, name+"{") || strings.HasPrefix(line, name+" ")
		if !named || slices.ContainsFunc(holding, lacks) {
			continue
		}
		value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
		if err != nil {
			t.Fatalf("%v in %q", err, line)
		}
		samples = append(samples, value)
	}
	return samples
}
