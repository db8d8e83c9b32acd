//go:build guest

package node

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

// startDocker starts Docker with the built image loaded.
func startDocker(t *testing.T) {
	t.Helper()
	startUnits(t, "containerd", "docker.socket", "docker")
	scene.Shell(t, "docker load -i "+imageFile)
}

// overflowContainer runs a container that is killed at once and removed, and returns its id.
func overflowContainer(t *testing.T, engine, name string) string {
	t.Helper()
	// These are the two halves of `run --rm`. Only the first prints the id, after any warnings.
	words := strings.Fields(scene.Shell(t, engine+" create --rm --name "+name+
		" --network none --memory 32m --env SECRET=hunter2 oomwhy:latest balloon 256M --interval 0"))
	id := words[len(words)-1]
	scene.Start(t, exec.Command(engine, "start", "--attach", id)).WaitKilled()
	return id
}

// The daemon is the packaged service, so the names are read from inside the unit's sandbox.
func TestNames(t *testing.T) {
	installDeb(t)
	ownLimit := scene.Want{"source": "ebpf", "limitation.reason": "limit_exceeded", "limitation.certainty": "observed"}

	container := func(t *testing.T, engine, name string) {
		id := overflowContainer(t, engine, name)
		kill := awaitEvents(t, 1, scene.Want{"kind": "oom_kill", "workload.container_id": id})[0]
		kill.Expect(t, ownLimit)
		kill.Expect(t, scene.Want{"workload.runtime": engine, "workload.name": name, "memory.limit_bytes": 32 * scene.MiB})
		if image := kill.Text("workload.image"); !strings.HasSuffix(image, "oomwhy:latest") {
			t.Errorf("the image is %q", image)
		}
		expectOneSeries(t, name, 1)
	}
	t.Run("docker", func(t *testing.T) {
		startDocker(t)
		container(t, "docker", "thumbnailer")
	})
	t.Run("podman", func(t *testing.T) {
		scene.Shell(t, "podman load -i "+imageFile)
		container(t, "podman", "indexer")
	})
	t.Run("unit", func(t *testing.T) {
		overflowUnit(t, "nightly-batch")
		awaitEvents(t, 1, killOfUnit("nightly-batch"))[0].Expect(t, ownLimit)
		expectOneSeries(t, "nightly-batch.service", 1)
	})

	if kept := scene.Shell(t, "journalctl -o cat -u oomwhy; find /var/lib/oomwhy -type f -exec cat {} +"); strings.Contains(kept, "hunter2") {
		t.Error("a container's environment was logged or stored")
	}
}

// expectOneSeries checks that a workload's kills are all counted on one series.
func expectOneSeries(t *testing.T, workload string, kills float64) {
	t.Helper()
	var series []string
	for line := range strings.Lines(fetch(t, "tcp", daemonAddress, "/metrics")) {
		if strings.HasPrefix(line, "oomwhy_oom_events_total{") && strings.Contains(line, `workload="`+workload+`"`) {
			series = append(series, line)
		}
	}
	if len(series) != 1 || scene.Sum(t, series[0], "oomwhy_oom_events_total") != kills {
		t.Errorf("want one series for %s at %v, got %q", workload, kills, series)
	}
}

func TestOomdKillsAndDockerStopDoesNot(t *testing.T) {
	installDeb(t)
	startDocker(t)
	// As pid 1, sleep ignores SIGTERM, so Docker goes on to SIGKILL.
	scene.Shell(t, "docker load -i "+busyboxImage(t)+`
		docker run --detach --name stopped --network none --memory 32m busybox:test
		docker stop --time 1 stopped; test "$(docker wait stopped)" = 137; docker rm stopped`)

	startUnits(t, "systemd-oomd.socket", "systemd-oomd")
	// oomd acts only on a cgroup that both stalls and reclaims.
	runAsUnit(t, "thrasher", "-p MemoryHigh=32M -p ManagedOOMMemoryPressure=kill -p ManagedOOMMemoryPressureLimit=5% "+
		`-p ManagedOOMMemoryPressureDurationSec=1s sh -c 'oomwhy balloon 256M --step 2M --interval 200ms --hold 1h & `+
		`while :; do dd if=/dev/zero of=/data/churn bs=64k count=256 conv=fsync; done 2>/dev/null'`)
	awaitEvents(t, 1, scene.Want{"kind": "userspace_kill"})[0].Expect(t, scene.Want{
		"workload.unit": "thrasher.service", "sender.comm": "systemd-oomd", "signal": "SIGKILL", "limitation": nil,
	})
	scene.Eventually(t, "oomd to own up", func() bool {
		return strings.Contains(scene.Shell(t, "journalctl -o cat -u systemd-oomd"), "Killed /system.slice/thrasher.service")
	})
	if kills := scene.Sum(t, fetch(t, "tcp", daemonAddress, "/metrics"), "oomwhy_node_oom_events_total"); kills != 0 {
		t.Errorf("%v OOM kills were counted", kills)
	}
	finalEvents(t, 1, scene.Want{"kind": "userspace_kill"})
	finalEvents(t, 0, scene.Want{"kind": "oom_kill"})
	finalEvents(t, 1, scene.Want{"workload.name": "stopped"})
	finalEvents(t, 1, scene.Want{"kind": "sigkill", "workload.name": "stopped"})
}
