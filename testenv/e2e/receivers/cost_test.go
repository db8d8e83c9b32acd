//go:build guest

package receivers

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"syscall"
	"testing"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

const kills = 20

// BenchmarkRSS runs daemons side by side, so that all see the same kills: one
// with no output but stdout, and one with both for each format of the webhook.
// It reports the median RSS of the first, and what the others' medians add to it.
func BenchmarkRSS(b *testing.B) {
	figures := map[string][]float64{}
	for b.Loop() {
		for name, mib := range measureRSS(b) {
			figures[name] = append(figures[name], mib)
		}
	}
	median := func(name string) float64 { return slices.Sorted(slices.Values(figures[name]))[len(figures[name])/2] }
	for _, name := range slices.Sorted(maps.Keys(figures)) {
		b.Logf("%s: %.2f MiB", name, figures[name])
	}
	b.ReportMetric(median("none"), "MiB-with-none")
	b.ReportMetric(median("json")-median("none"), "MiB-more-with-json")
	b.ReportMetric(median("slack")-median("none"), "MiB-more-with-slack")
}

// measureRSS reads the figures while the connections are still open.
func measureRSS(b *testing.B) map[string]float64 {
	daemons := map[string]*scene.Daemon{"none": scene.NewDaemon(b), "json": scene.NewDaemon(b), "slack": scene.NewDaemon(b)}
	hook, hookLogs, chat, chatLogs := newReceiver(b), newReceiver(b), newReceiver(b), newReceiver(b)
	sendTo(b, daemons["json"], "json", hook, hookLogs)
	sendTo(b, daemons["slack"], "slack", chat, chatLogs)
	// The receivers' authority comes after all of a node's own.
	bundle := os.Getenv("SSL_CERT_FILE")
	scene.Write(b, bundle, scene.Read(b, "/payload/authorities")+"\n"+scene.Read(b, bundle)+"\n")
	// Daemons that start at the same time differ by megabytes.
	for _, d := range daemons {
		d.Start()
	}
	var last string
	for range kills {
		last = scene.KillOne(b)
	}
	scene.Eventually(b, "the deliveries", func() bool {
		return hook.has(last) && hookLogs.has(last) && chatLogs.has(last) && len(chat.taken()) >= 3
	})
	figures := map[string]float64{}
	for name, d := range daemons {
		d.Metrics()
		// The figure in /proc/PID/status is summed lazily from each CPU's, and this one is exact.
		rollup := fmt.Sprintf("/proc/%d/smaps_rollup", d.PID)
		figures[name] = float64(scene.Field(b, rollup, "Rss:")) / 1024
		figures[name+", anonymous"] = float64(scene.Field(b, rollup, "Anonymous:")) / 1024
	}
	for _, d := range daemons {
		d.Stop(syscall.SIGTERM)
	}
	return figures
}
