//go:build guest

package bench

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

const (
	small, large = 1000, 10000
	// changing is how many of the small number are made to change all the time.
	changing  = 100
	cpuWindow = 20 * time.Second
	// settleTime lets start-up's samples and name look-ups end.
	settleTime = 12 * time.Second
	// longestStart is for adopting 10,000 cgroups, which is measured and not judged.
	longestStart = 5 * time.Minute
)

func benchFootprint(t *testing.T, results *table) {
	few, many := figures{}, figures{}
	dirs := addContainers(t, small, true)
	for run := range *runs {
		t.Run(fmt.Sprint("idle ", run), func(t *testing.T) { measureFootprint(t, few, true) })
	}
	t.Run("changing", func(t *testing.T) { measureChanging(t, few, dirs[:changing]) })
	addFootprint(results, few)
	t.Run("growth", func(t *testing.T) { benchGrowth(t, results) })
	t.Run("scaling", func(t *testing.T) {
		addContainers(t, large-small, false)
		// Once is enough to tell linear growth from worse, and takes minutes.
		t.Run(fmt.Sprint(large), func(t *testing.T) { measureFootprint(t, many, false) })
		addScaling(results, few, many)
	})
}

func addFootprint(results *table, f figures) {
	ratio := func(figure, peer string) float64 { return f.median(today+" "+figure) / f.median(peer+" "+figure) }
	each := func(format string, names ...string) string {
		var values []any
		for _, name := range names {
			values = append(values, f.median(name))
		}
		return fmt.Sprintf(format, values...)
	}
	results.add("RSS with 1,000 running containers",
		each("%.1f MiB; fallback %.1f MiB", today+" rss", todayFallback+" rss"), each("%.1f MiB", released+" rss"),
		each("node_exporter %.1f, oomkill-libbpf %.1f, bpftrace %.0f MiB", "node_exporter rss", "oomkill rss", "bpftrace rss"))
	parts := func(name string) string { return each("%.1f and %.1f MiB", name+" anon", name+" locked") }
	results.add("The anonymous and the locked part of it", parts(today), parts(released), "node_exporter "+parts("node_exporter"))
	results.target("RSS over the release's", ratio("rss", released), 1.1)
	results.add("BPF maps, and RSS at its start-up peak",
		each("%.1f and %.1f MiB", today+" maps", today+" peak"), each("%.1f and %.1f MiB", released+" maps", released+" peak"), "")
	results.add("Idle CPU there, of a core",
		each("%.2f%%; fallback %.2f%%", today+" idle", todayFallback+" idle"), each("%.2f%%", released+" idle"),
		each("node_exporter %.2f%%, oomkill-libbpf %.2f%%, bpftrace %.2f%%", "node_exporter idle", "oomkill idle", "bpftrace idle"))
	results.target("idle CPU over oomkill-libbpf's", ratio("idle", "oomkill"), 1)
	results.add("CPU with 100 of them changing all the time", each("%.2f%%", today+" changing"), each("%.2f%%", released+" changing"), "")
	results.add("A scrape there", each("%.0f ms", today+" scrape"), each("%.0f ms", released+" scrape"), each("bare client_golang %.0f ms", "bare scrape"))
	results.target("a scrape over the release's", ratio("scrape", released), 1)
	results.add("CPU for each kill of a storm there", each("%.1f ms", today+" kill"), each("%.1f ms", released+" kill"), "")
	results.target("CPU for a storm over the release's", ratio("kill", released), 1)
	results.add("Start-up there", each("%.1f s", today+" start"), each("%.1f s", released+" start"), "")
	results.target("start-up over the release's", ratio("start", released), 1)
}

func addScaling(results *table, few, many figures) {
	starts := func(name string) string {
		return fmt.Sprintf("%.1f and %.1f s", many.median(name+" start"), many.median(name+" read"))
	}
	results.add("Start-up among 10,000 cgroups, until it is ready and until all are read", starts(today)+"; fallback "+starts(todayFallback), starts(released), "")

	each := func(daemon string) float64 {
		return (many.median(daemon+" rss") - few.median(daemon+" rss")) * 1024 / (large - small)
	}
	results.add("From 1,000 to 10,000 cgroups: RSS for each",
		fmt.Sprintf("%.2f KiB; fallback %.2f KiB", each(today), each(todayFallback)), fmt.Sprintf("%.2f KiB", each(released)), "")
	results.target("KiB for each further cgroup", max(each(today), each(todayFallback)), 3)
	for _, row := range []struct {
		title, name string
		most        float64
	}{
		{"a scrape", "scrape", large / small}, {"idle CPU", "idle", large / small}, {"CPU for a kill", "kill", 1.5},
	} {
		growth := func(daemon string) float64 { return many.median(daemon+" "+row.name) / few.median(daemon+" "+row.name) }
		results.add("From 1,000 to 10,000 cgroups: "+row.title, fmt.Sprintf("%.1f×", growth(today)), fmt.Sprintf("%.1f×", growth(released)), "")
		results.target("growth of "+row.title+" with ten times the cgroups", growth(today), row.most)
	}
}

// measureStart drops the kernel's cache of names first, or the first daemon would fill it for the others.
func measureStart(t *testing.T, f figures, name string) *scene.Daemon {
	scene.Write(t, "/proc/sys/vm/drop_caches", 2)
	maps, started := mapMiB(t), time.Now()
	d := startDaemon(t, name)
	f.add(name+" start", time.Since(started).Seconds())
	scene.Within(t, longestStart, "every cgroup to be read", func() bool { return strings.Contains(d.Stderr(), "every cgroup has been read") })
	f.add(name+" read", time.Since(started).Seconds())
	f.add(name+" maps", mapMiB(t)-maps)
	f.add(name+" peak", statusMiB(t, d.PID, "VmHWM:"))
	return d
}

func measureFootprint(t *testing.T, f figures, withPeers bool) {
	pids, daemons := map[string]int{}, map[string]*scene.Daemon{}
	for _, name := range []string{released, today, todayFallback} {
		daemons[name] = measureStart(t, f, name)
		pids[name] = daemons[name].PID
	}
	if withPeers {
		pids["node_exporter"] = startNodeExporter(t).PID
		pids["oomkill"], pids["bpftrace"] = startTracer(t, oomkillCommand()).PID, startTracer(t, bpftraceCommand()).PID
	}
	time.Sleep(settleTime)
	addresses := map[string]string{}
	for name, d := range daemons {
		addresses[name] = d.Address
	}
	if withPeers {
		addresses["node_exporter"] = nodeExporterAddress
	}
	scrapeInTurn(t, f, 5, addresses)
	for name, pid := range pids {
		addResident(t, f, name, pid)
	}
	// The scrapes leave garbage to collect, and have changed the usage of the daemons' own cgroup.
	time.Sleep(settleTime)
	measureCPU(t, f, "idle", pids)
	if withPeers {
		scrapeInTurn(t, f, 15, map[string]string{today: addresses[today], released: addresses[released], "bare": startBareHandler(t, daemons[today].Metrics())})
	}
	stop(t, daemons[todayFallback])
	delete(daemons, todayFallback)
	measureKillCost(t, f, daemons)
	for _, d := range daemons {
		stop(t, d)
	}
}

func measureChanging(t *testing.T, f figures, dirs []string) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	wanderers := startInEach(t, dirs, self+" "+wanderArgument)
	defer scene.Shell(t, "kill "+strings.Join(wanderers, " "))
	pids := map[string]int{today: startDaemon(t, today).PID, released: startDaemon(t, released).PID}
	time.Sleep(settleTime)
	for range *runs {
		measureCPU(t, f, "changing", pids)
	}
}

// measureKillCost includes following each cgroup's coming and going, and leaves out the idle cost of the same time.
func measureKillCost(t *testing.T, f figures, daemons map[string]*scene.Daemon) {
	const kills = 100
	used, started := map[string]time.Duration{}, time.Now()
	for name, d := range daemons {
		used[name] = cpuTime(t, d.PID)
	}
	storm(t, kills, 0)
	for name, d := range daemons {
		scene.Eventually(t, "the kills", func() bool { return strings.Count(d.Stdout(), `"kind":"oom_kill"`) >= kills })
		idle := f[name+" idle"][len(f[name+" idle"])-1] / 100 * time.Since(started).Seconds()
		f.add(name+" kill", ((cpuTime(t, d.PID)-used[name]).Seconds()-idle)*1000/kills)
	}
}
