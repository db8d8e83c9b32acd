//go:build guest

package node

import (
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

const (
	// leaksDir is what `make test SUITES=node-leaks` brings. Its leak-c leaks from two functions, three to one.
	leaksDir       = "/payload/leaks"
	unwinderSocket = "/run/oomwhy/unwinder.sock"
	// unwinderExposure is the score of `systemd-analyze security` in docs/profiles.md.
	unwinderExposure = 2.5
)

// The program exists only in the container, and runs as a user whose files in /proc the daemon does not own.
func TestProfileWithoutTheUnwinder(t *testing.T) {
	t.Cleanup(func() { scene.Shell(t, "systemctl unmask oomwhy-unwinder.socket") })
	scene.Shell(t, "systemctl mask oomwhy-unwinder.socket")
	installDeb(t)
	startUnits(t, "containerd", "docker.socket", "docker")
	scene.Shell(t, "tar -c -C "+leaksDir+" leak-c | docker import - leak:test")
	run := "run --rm --name thumbnailer --user 1000 --network none --memory 96m leak:test /leak-c 4"
	scene.Start(t, exec.Command("docker", strings.Fields(run)...)).WaitKilled()
	expectThreeToOne(t, "thumbnailer")
	if left := scene.Shell(t, "docker ps --all --quiet"); left != "" {
		t.Errorf("the container %s is left", left)
	}
	show(t, scene.Shell(t, "oomwhy status; oomwhy doctor"), `No unwinder`, `ok +unwinder +none`, `start\s+oomwhy-unwinder.socket`)
}

// expectThreeToOne waits for a container's profile, and checks that explain gives the shares within ten points.
func expectThreeToOne(t *testing.T, container string) {
	t.Helper()
	daemonStatus(t).Expect(t, scene.Want{"profiles.on": true, "profiles.cause": nil})
	profile := awaitEvents(t, 1, scene.Want{"kind": "profile", "workload.name": container})[0]
	screen := scene.Shell(t, "oomwhy explain "+container)
	t.Logf("\n%s", screen)
	for function, want := range map[string]int{"cache_image": 75, "keep_session": 25} {
		match := regexp.MustCompile(`(\d+)%  ` + function + ` < handle_request < main`).FindStringSubmatch(screen)
		if match == nil {
			t.Fatalf("%s is not shown, of %s", function, profile)
		}
		if got, _ := strconv.Atoi(match[1]); got < want-10 || got > want+10 {
			t.Errorf("%s has %d%%, want %d%%", function, got, want)
		}
	}
}

// pythonImage has Debian's interpreter, with no more of its library than the script needs.
const pythonImage = `cd /; tar -ch usr/bin/python3 usr/lib/python3*/encodings usr/lib/python3*/os.py $(ldd usr/bin/python3 | grep -o '/[^ ]*' | cut -c 2-) \
	-C ` + leaksDir + ` orders.py | docker import - orders:test`

// Nothing starts the unwinder here but the growth of the leaks, which take about three minutes.
func TestProfilesOfStockPrograms(t *testing.T) {
	installDeb(t)
	startUnits(t, "containerd", "docker.socket", "docker")
	showJournalOnFailure(t, "oomwhy-unwinder")
	// This charges the runtimes' files to the test. A service would read them again and again near its limit.
	scene.Shell(t, pythonImage+"; cat "+leaksDir+"/* >/dev/null; node -e 0; php -v; java -version; docker run --rm --network none orders:test /usr/bin/python3 -V")
	unwinderRuns := func() bool { return exec.Command("pgrep", "-f", "^/usr/bin/oomwhy-unwinder").Run() == nil }
	if unwinderRuns() {
		t.Fatal("the unwinder runs with nothing armed")
	}

	const inUnit, orders = "systemd-run --wait --collect --unit %s -p MemoryMax=%dM ", "remember_order (orders.py:11) < handle_batch"
	leaks := []struct {
		name, start        string
		limit              int
		program, firstLine string
	}{
		{"orders.service", inUnit, 80, "python3 " + leaksDir + "/orders.py 0.4", orders},
		{"boxed", "docker run --rm --name %s --user 1000 --network none --memory %dm orders:test ", 80, "/usr/bin/python3 /orders.py 0.4", orders},
		{"ingest.service", inUnit, 72, leaksDir + "/ingest 0.4", "remember_line < handle_batch < main"},
		{"server.service", inUnit, 128, "node " + leaksDir + "/server.js 0.6", "rememberSession (server.js:10) < handleRequest"},
		// Debian's PHP has no limit of its own on the command line.
		{"worker.service", inUnit, 128, "php " + leaksDir + "/worker.php 0.7", "remember_result (worker.php:11) < run_job"},
		// Without -Xmx the JVM would end at a heap of its own choosing, before any kill.
		{"sessions.service", inUnit, 200, "java -Xmx1g -cp /payload/java-leak Sessions 0.8", "Sessions.rememberSession (Sessions.java:"},
	}
	var running []*scene.Process
	for _, l := range leaks {
		running = append(running, scene.Start(t, exec.Command("sh", "-c", fmt.Sprintf(l.start, l.name, l.limit)+l.program)))
	}
	began := time.Now()
	scene.Within(t, scene.UnwinderPatience, "the unwinder", func() bool {
		time.Sleep(2 * time.Second)
		return daemonStatus(t).Text("profiles.unwinder.state") == "running"
	})
	t.Logf("the unwinder ran after %s", time.Since(began).Round(time.Second))
	live := scene.Start(t, exec.Command("oomwhy", "profile", "boxed", "--seconds=40", "--json"))
	for _, p := range append(running, live) {
		scene.Within(t, 5*time.Minute, "the leaks to end", func() bool { return !p.Running() })
	}
	t.Logf("the last was killed after %s\n%s", time.Since(began).Round(time.Second), scene.Shell(t, "systemctl show oomwhy-unwinder -p MemoryCurrent -p MemoryPeak"))
	if share := scene.Share(scene.ParseJSON(t, live.Stdout()), "remember_order (orders.py:11)"); share < 60 {
		t.Errorf("the live leak has %.0f%% of %s", share, live.Stdout())
	} else {
		t.Logf("the live leak has %.0f%%", share)
	}
	for _, l := range leaks {
		t.Run(l.name, func(t *testing.T) {
			field := map[bool]string{true: "workload.unit", false: "workload.name"}[l.start == inUnit]
			profile := awaitEvents(t, 1, scene.Want{"kind": "profile", field: l.name})[0]
			show(t, scene.Shell(t, fmt.Sprint("oomwhy explain ", profile.Int("profile.kill_seq"))),
				`\):\n( +\d+%  \[garbage collector\]\n)? +\d+%  `+regexp.QuoteMeta(l.firstLine), `These may be innocent.*\s+To\s+tell`)
			function, _, _ := strings.Cut(l.firstLine, " ")
			share := scene.Share(profile, function)
			if t.Logf("%.0f%% of %d samples", share, profile.Int("profile.samples")); share < 60 && l.name != "sessions.service" {
				t.Errorf("want 60%% in %s", profile)
			}
		})
	}

	scene.Shell(t, "systemctl kill --signal=KILL oomwhy-unwinder")
	scene.Eventually(t, "its end", func() bool { return daemonStatus(t).Text("profiles.unwinder.state") == "idle" && !unwinderRuns() })
	show(t, scene.Shell(t, "oomwhy status | head; oomwhy doctor | grep unwinder"), `No unwinder.* it is killed`, `FAIL unwinder.* it is killed`)
	if problems := scene.Shell(t, "systemd-analyze verify --man=no oomwhy-unwinder.service oomwhy-unwinder.socket"); problems != "" {
		t.Error(problems)
	}
	overall := scene.Shell(t, "systemd-analyze security --no-pager oomwhy-unwinder | grep -o 'service: [0-9.]*' | cut -c 10-")
	if score, err := strconv.ParseFloat(strings.TrimSpace(overall), 64); err != nil || score > unwinderExposure {
		t.Errorf("the exposure is %s, and docs/profiles.md says %v", overall, unwinderExposure)
	}
	t.Log("exposure ", overall)
	finalEvents(t, 0, scene.Want{"kind": "gap"})
}

// The pod is the chart's with profile.unwinder, as a static one.
func TestChartWithTheUnwinder(t *testing.T) {
	startKubelet(t)
	rendered := t.TempDir() + "/daemonset.yaml"
	scene.Shell(t, "helm template oomwhy "+deployDir+"/helm/oomwhy --show-only templates/daemonset.yaml "+
		"--set profile.unwinder=true,kubernetes.requests=false,kubernetes.events=false >"+rendered)
	t.Cleanup(func() { scene.Shell(t, "rm -rf /var/lib/oomwhy "+daemonSocket+" "+daemonPins) })
	startShippedPod(t, "oomwhy", "../../.."+rendered, nil)
	scene.Shell(t, "mkdir -p /run/oomwhy; ln -s "+emptyDir(t, "oomwhy", "socket")+"/oomwhy.sock "+daemonSocket)
	scene.Eventually(t, "the unwinder's container", func() bool { return daemonStatus(t).Text("profiles.unwinder.state") == "idle" })

	runAsUnit(t, "orders", "python3 "+leaksDir+"/orders.py 0.3")
	scene.Eventually(t, "the leak", func() bool { return strings.Contains(scene.Shell(t, "oomwhy status"), "orders.service") })
	profile := scene.Start(t, exec.Command("oomwhy", "profile", "orders.service", "--seconds=45"))
	scene.Within(t, scene.UnwinderPatience+time.Minute, "the profile", func() bool { return !profile.Running() })
	show(t, profile.Stdout()+profile.Stderr(), `:\n\n *\d+% .*\n +remember_order orders.py:11`)
	if score := scene.Shell(t, "cat /proc/$(pgrep -f '^/oomwhy-unwinder --stdin')/oom_score_adj"); strings.HasPrefix(score, "-") {
		t.Errorf("the unwinder's oom_score_adj is %s", score)
	}
}
