//go:build guest

// Package bench measures oomwhy beside its peers in one full-node guest, and
// prints a table. It fails only if a measurement cannot be made: under
// emulation a figure is for reading, not for asserting. docs/performance.md has
// the method.
package bench

import (
	"flag"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

var runs = flag.Int("runs", 3, "how often each figure is measured")

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == wanderArgument {
		wander()
	}
	scene.Main(m)
}

// figures holds every run's value of each figure, by name.
type figures map[string][]float64

func (f figures) add(name string, value float64) { f[name] = append(f[name], value) }

func (f figures) median(name string) float64 { return quantile(f[name], 0.5) }

// quantile is by nearest rank.
func quantile(values []float64, q float64) float64 {
	if len(values) == 0 {
		// A pattern for -run has left this measurement out.
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(values))
	return sorted[max(int(math.Ceil(q*float64(len(sorted))))-1, 0)]
}

// table holds the figures, and apart from them whether each target was met, so that the docs can hold the figures alone.
type table struct{ rows, targets []string }

func (t *table) add(figure, ours, released, peers string) {
	t.rows = append(t.rows, "| "+strings.Join([]string{figure, ours, released, peers}, "\t| ")+"\t|")
}

func (t *table) target(name string, value, most float64) {
	outcome := "met   "
	if value > most || math.IsNaN(value) {
		outcome = "missed"
	}
	t.targets = append(t.targets, fmt.Sprintf("%s  %s: %.3g, at most %g", outcome, name, value, most))
}

func TestBench(t *testing.T) {
	results := &table{}
	scene.NewCgroup(t, "/docker/first", scene.Limits{})
	t.Run("kills", func(t *testing.T) { benchKills(t, results) })
	t.Run("reclaim", func(t *testing.T) { benchReclaim(t, results) })
	t.Run("footprint", func(t *testing.T) { benchFootprint(t, results) })
	t.Run("dead", func(t *testing.T) { benchDeadCgroups(t, results) })

	fmt.Printf("\nLinux %s, medians of %d runs\n\n", scene.Read(t, "/proc/sys/kernel/osrelease"), *runs)
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 1, ' ', 0)
	fmt.Fprintln(out, "| Figure\t| oomwhy\t| The last release\t| Peers\t|\n|---\t|---\t|---\t|---\t|\n"+strings.Join(results.rows, "\n"))
	if err := out.Flush(); err != nil {
		t.Fatal(err)
	}
	fmt.Printf("\nTargets\n\n%s\n", strings.Join(results.targets, "\n"))
}
