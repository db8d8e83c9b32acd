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
	idleTime     = 20 * time.Second
	// settleTime lets start-up's samples and name look-ups end.
	settleTime = 8 * time.Second
	// longestStart is for adopting 10,000 cgroups, which is measured and not judged.
	longestStart = 5 * time.Minute
)

// newContainers returns ids for which Docker's state has a name and an image, as it has before it makes a cgroup.
func newContainers(t *testing.T, count int) (ids []string) {
	for range count {
		id := scene.ContainerID()
		dir := "/var/lib/docker/containers/" + id
		if err := os.MkdirAll(dir, 0o700); err != nil {
			t.Fatal(err)
		}
		scene.Write(t, dir+"/config.v2.json", `{"Name":"/worker-`+id[:12]+`","Config":{"Image":"shop/worker:1.4"}}`)
		ids = append(ids, id)
	}
	return ids
}

// addContainers makes containers with a limit and a request. Running ones hold a sleeping process.
func addContainers(t *testing.T, count int, running bool) {
	var dirs []string
	for _, id := range newContainers(t, count) {
		dir := scene.MemoryRoot() + "/docker/" + id
		if err := os.Mkdir(dir, 0o755); err != nil {
			t.Fatal(err)
		}
		scene.Write(t, dir+"/memory.max", 256*scene.MiB)
		scene.Write(t, dir+"/memory.low", 64*scene.MiB)
		dirs = append(dirs, dir)
	}
	t.Cleanup(func() {
		for _, dir := range dirs {
			if running {
				scene.Write(t, dir+"/cgroup.kill", 1)
			}
		}
		for _, dir := range dirs {
			scene.Eventually(t, "a container's removal", func() bool { return os.Remove(dir) == nil })
		}
	})
	if running {
		list := t.TempDir() + "/dirs"
		scene.Write(t, list, strings.Join(dirs, "\n")+"\n")
		scene.Shell(t, `busybox sh -c 'while read -r dir; do (echo 0 >$dir/cgroup.procs; exec busybox sleep 9999) >/dev/null 2>&1 & done' <`+list)
	}
}

func benchFootprint(t *testing.T, results *table) {
	few, many := figures{}, figures{}
	addContainers(t, small, true)
	for run := range *runs {
		t.Run(fmt.Sprint(small, " ", run), func(t *testing.T) { measureFootprint(t, few, true) })
	}
	rss, peer := few.median("ebpf rss"), few.median("node_exporter rss")
	results.add("RSS with 1,000 running containers, after five scrapes",
		fmt.Sprintf("%.1f MiB (%.2f×); fallback %.1f MiB", rss, rss/peer, few.median("fallback rss")),
		fmt.Sprintf("node_exporter %.1f, oomkill-libbpf %.1f, bpftrace %.0f MiB", peer, few.median("oomkill rss"), few.median("bpftrace rss")),
		"at most 1.5× node_exporter", rss <= 1.5*peer)
	results.note("BPF maps, and RSS at its start-up peak", fmt.Sprintf("%.1f and %.1f MiB", few.median("ebpf maps"), few.median("ebpf peak")), "")
	results.add("Idle CPU there, of a core", fmt.Sprintf("%.2f%%; fallback %.2f%%", few.median("ebpf idle"), few.median("fallback idle")),
		fmt.Sprintf("node_exporter %.2f%%, oomkill-libbpf %.2f%%, bpftrace %.2f%%", few.median("node_exporter idle"), few.median("oomkill idle"), few.median("bpftrace idle")),
		"at most 0.5%; fallback 5%", few.median("ebpf idle") <= 0.5 && few.median("fallback idle") <= 5)
	scrape, bare := few.median("ebpf scrape"), few.median("bare scrape")
	results.add("A scrape there", fmt.Sprintf("%.0f ms (%.2f×)", scrape, scrape/bare), fmt.Sprintf("bare client_golang %.0f ms", bare), "at most 1.5×", scrape <= 1.5*bare)

	addContainers(t, large-small, false)
	for run := range *runs {
		t.Run(fmt.Sprint(large, " ", run), func(t *testing.T) { measureFootprint(t, many, false) })
	}
	if len(many) > 0 {
		addScaling(results, few, many)
	}
}

func addScaling(results *table, few, many figures) {
	each := func(source string) float64 {
		return (many.median(source+" rss") - few.median(source+" rss")) * 1024 / (large - small)
	}
	results.add("From 1,000 to 10,000 cgroups: RSS for each", fmt.Sprintf("%.2f KiB; fallback %.2f KiB", each("ebpf"), each("fallback")), "",
		"at most 3 KiB", each("ebpf") <= 3 && each("fallback") <= 3)
	for _, row := range []struct {
		title, name, unit string
		most              float64
	}{
		{"start-up", "start", " s", large / small}, {"a scrape", "scrape", " ms", large / small},
		{"idle CPU", "idle", "%", large / small}, {"CPU for an own-limit kill", "kill", " ms", 1.5},
	} {
		from, to := few.median("ebpf "+row.name), many.median("ebpf "+row.name)
		results.add("From 1,000 to 10,000 cgroups: "+row.title, fmt.Sprintf("%.3g to %.4g%s (%.1f×)", from, to, row.unit, to/from), "",
			fmt.Sprintf("at most %g×", row.most), to <= from*row.most)
	}
}

func measureFootprint(t *testing.T, f figures, withPeers bool) {
	pids, daemons := map[string]int{}, map[string]*scene.Daemon{}
	for _, source := range []string{"ebpf", "fallback"} {
		maps, started := mapMiB(t), time.Now()
		d := scene.NewDaemon(t, "--source", source)
		d.Launch()
		// Not by /v1/status, whose answer is as large as the node.
		scene.Within(t, longestStart, "readiness", func() bool { _, err := scene.Get("tcp", d.Address, "/-/ready"); return err == nil })
		f.add(source+" start", time.Since(started).Seconds())
		f.add(source+" maps", mapMiB(t)-maps)
		f.add(source+" peak", statusMiB(t, d.PID, "VmHWM:"))
		pids[source], daemons[source] = d.PID, d
	}
	if withPeers {
		pids["node_exporter"] = startNodeExporter(t).PID
		pids["oomkill"], pids["bpftrace"] = startTracer(t, oomkillCommand()).PID, startTracer(t, bpftraceCommand()).PID
	}
	time.Sleep(settleTime)
	for source, d := range daemons {
		f.add(source+" scrape", scrapeTime(t, d.Address))
	}
	if withPeers {
		scrapeTime(t, nodeExporterAddress)
	}
	before := map[string]time.Duration{}
	for name, pid := range pids {
		f.add(name+" rss", statusMiB(t, pid, "VmRSS:"))
		before[name] = cpuTime(t, pid)
	}
	time.Sleep(idleTime)
	for name, pid := range pids {
		f.add(name+" idle", 100*float64(cpuTime(t, pid)-before[name])/float64(idleTime))
	}
	d := daemons["ebpf"]
	if withPeers {
		f.add("bare scrape", scrapeTime(t, startBareHandler(t, d.Metrics())))
	}
	stop(t, daemons["fallback"])
	measureKillCost(t, f, d)
	stop(t, d)
}

// measureKillCost includes following each cgroup's coming and going, and leaves out the idle cost of the same time.
func measureKillCost(t *testing.T, f figures, d *scene.Daemon) {
	const kills = 100
	used, started := cpuTime(t, d.PID), time.Now()
	storm(t, kills, 0)
	scene.Eventually(t, "the kills", func() bool { return strings.Count(d.Stdout(), "\n") >= kills })
	idle := f["ebpf idle"][len(f["ebpf idle"])-1] / 100 * time.Since(started).Seconds()
	f.add("ebpf kill", ((cpuTime(t, d.PID)-used).Seconds()-idle)*1000/kills)
}
