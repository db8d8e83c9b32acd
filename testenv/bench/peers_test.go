//go:build guest

package bench

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cilium/ebpf"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

const nodeExporterAddress = "127.0.0.1:9100"

// The daemons that are measured: today's on either source, and the last release's on eBPF.
const (
	today         = "today"
	todayFallback = "today's fallback"
	released      = "released"
)

func newDaemon(t *testing.T, name string) *scene.Daemon {
	source := "--source=ebpf"
	if name == todayFallback {
		source = "--source=fallback"
	}
	d := scene.NewDaemon(t, source)
	if name == released {
		d.Program = scene.Released
	}
	return d
}

// startDaemon does not wait by /v1/status, whose answer is as large as the node.
func startDaemon(t *testing.T, name string) *scene.Daemon {
	d := newDaemon(t, name)
	d.Launch()
	scene.Within(t, longestStart, "readiness", func() bool { _, err := scene.Get("tcp", d.Address, "/-/ready"); return err == nil })
	return d
}

func stop(t *testing.T, d *scene.Daemon) {
	if status := d.Stop(syscall.SIGTERM); status != 0 {
		t.Fatalf("the daemon ended with %d: %s", status, d.Stderr())
	}
}

func startNodeExporter(t *testing.T) *scene.Process {
	p := scene.Start(t, exec.Command("prometheus-node-exporter", "--web.listen-address", nodeExporterAddress,
		"--collector.disable-defaults", "--collector.vmstat", "--collector.pressure"))
	scene.Eventually(t, "node_exporter", func() bool { _, err := scene.Get("tcp", nodeExporterAddress, "/"); return err == nil })
	return p
}

// The tracers print a line for each kill. Both would buffer a pipe.
func oomkillCommand() *exec.Cmd { return exec.Command("stdbuf", "-oL", "oomkill-libbpf") }
func bpftraceCommand() *exec.Cmd {
	return exec.Command("bpftrace", "-B", "line", "/usr/sbin/oomkill.bt")
}

func startTracer(t *testing.T, command *exec.Cmd) *scene.Process {
	p := scene.Start(t, command)
	scene.Eventually(t, command.String(), func() bool {
		if !p.Running() {
			t.Fatalf("%s ended: %s", command, p.Stderr())
		}
		return strings.Contains(p.Stdout(), "Tracing")
	})
	return p
}

// startBareHandler serves the same workload series as a scrape, from client_golang's own gauges.
func startBareHandler(t *testing.T, scrape string) (address string) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(scrape))
	if err != nil {
		t.Fatal(err)
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	for name, family := range families {
		if !strings.HasPrefix(name, "oomwhy_") {
			continue
		}
		var names []string
		for _, label := range family.Metric[0].Label {
			names = append(names, label.GetName())
		}
		gauges := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: family.GetHelp()}, names)
		for _, metric := range family.Metric {
			var values []string
			for _, label := range metric.Label {
				values = append(values, label.GetValue())
			}
			gauges.WithLabelValues(values...).Set(metric.GetGauge().GetValue() + metric.GetCounter().GetValue())
		}
		registry.MustRegister(gauges)
	}
	server := httptest.NewServer(promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.HTTPErrorOnError}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// scrapeTime is in milliseconds, with gzip as Prometheus asks for.
func scrapeTime(t *testing.T, address string) float64 {
	started := time.Now()
	response, err := http.Get("http://" + address + "/metrics")
	if err == nil {
		err = response.Write(io.Discard)
	}
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("scrape %s: %v", address, err)
	}
	response.Body.Close()
	return time.Since(started).Seconds() * 1000
}

// scrapeInTurn has the servers take turns, since the speed of the host changes from one second to the next.
func scrapeInTurn(t *testing.T, f figures, rounds int, addresses map[string]string) {
	for range rounds {
		for name, address := range addresses {
			f.add(name+" scrape", scrapeTime(t, address))
		}
	}
}

// cpuTime adds up a process's threads by the scheduler's own clock, which is finer than ticks.
func cpuTime(t *testing.T, pid int) (total time.Duration) {
	files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	for _, file := range files {
		nanoseconds, err := strconv.ParseInt(strings.Fields(scene.Read(t, file))[0], 10, 64)
		if err != nil {
			t.Fatal(err)
		}
		total += time.Duration(nanoseconds)
	}
	return total
}

// measureCPU adds each process's percentage of a core over the next while.
func measureCPU(t *testing.T, f figures, figure string, pids map[string]int) {
	finish := startMeasuringCPU(t, f, figure, pids)
	time.Sleep(cpuWindow)
	finish()
}

func startMeasuringCPU(t *testing.T, f figures, figure string, pids map[string]int) (finish func()) {
	before, started := map[string]time.Duration{}, time.Now()
	for name, pid := range pids {
		before[name] = cpuTime(t, pid)
	}
	return func() {
		for name, pid := range pids {
			f.add(name+" "+figure, 100*float64(cpuTime(t, pid)-before[name])/float64(time.Since(started)))
		}
	}
}

// addResident adds a process's RSS, and the parts of it that are anonymous and locked in RAM.
func addResident(t *testing.T, f figures, name string, pid int) {
	f.add(name+" rss", statusMiB(t, pid, "VmRSS:"))
	f.add(name+" anon", statusMiB(t, pid, "RssAnon:"))
	// The kernel's own totals count addresses that were never touched, or divide the pages that two daemons share.
	var locked, mapping float64
	for line := range strings.Lines(scene.Read(t, fmt.Sprintf("/proc/%d/smaps", pid))) {
		switch fields := strings.Fields(line); {
		case fields[0] == "Rss:":
			mapping, _ = strconv.ParseFloat(fields[1], 64)
		case fields[0] == "VmFlags:" && slices.Contains(fields, "lo"):
			locked += mapping / 1024
		}
	}
	f.add(name+" locked", locked)
}

func statusMiB(t *testing.T, pid int, key string) float64 {
	return float64(scene.Field(t, fmt.Sprintf("/proc/%d/status", pid), key)) / 1024
}

// mapMiB is the kernel memory of all BPF maps on the node.
func mapMiB(t *testing.T) (total float64) {
	for id, err := ebpf.MapGetNextID(0); err == nil; id, err = ebpf.MapGetNextID(id) {
		if m, err := ebpf.NewMapFromID(id); err == nil {
			total += float64(scene.Field(t, fmt.Sprint("/proc/self/fdinfo/", m.FD()), "memlock:")) / scene.MiB
			m.Close()
		}
	}
	return total
}
