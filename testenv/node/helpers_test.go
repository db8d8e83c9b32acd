//go:build guest

package node

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

// What `make test SUITES=node` brings into the guest.
const (
	debFile   = "/payload/dist/oomwhy_*_amd64.deb"
	rpmFile   = "/payload/dist/oomwhy_*_amd64.rpm"
	tarFile   = "/payload/dist/oomwhy_*_amd64.tar.gz"
	imageFile = "/payload/dist/oomwhy-image-amd64.tar"
	deployDir = "/payload/deploy"
)

// The daemon's defaults, which the unit and the DaemonSet both keep.
const (
	daemonSocket  = "/run/oomwhy/oomwhy.sock"
	daemonAddress = "127.0.0.1:9733"
	daemonPins    = "/sys/fs/bpf/oomwhy"
)

// installDeb installs the package, which starts the service, and purges it when the test ends.
func installDeb(t *testing.T) {
	t.Helper()
	t.Cleanup(func() { scene.Shell(t, "dpkg --purge oomwhy") })
	showJournalOnFailure(t, "oomwhy")
	scene.Shell(t, "dpkg -i "+debFile+"; systemctl is-active oomwhy")
}

// restartWith restarts the service with options in /etc/default/oomwhy.
func restartWith(t *testing.T, options string) {
	t.Helper()
	scene.Write(t, "/etc/default/oomwhy", fmt.Sprintf("OOMWHY_OPTS=%q\n", options))
	scene.Shell(t, "systemctl restart oomwhy")
}

// startUnits starts installed services until the test ends.
func startUnits(t *testing.T, units ...string) {
	t.Helper()
	t.Cleanup(func() { scene.Shell(t, "systemctl stop "+strings.Join(units, " ")) })
	showJournalOnFailure(t, units...)
	scene.Shell(t, "systemctl start "+strings.Join(units, " "))
}

// runAsUnit starts a transient service, given systemd-run's arguments, until the test ends.
func runAsUnit(t *testing.T, name, arguments string) {
	t.Helper()
	t.Cleanup(func() { scene.Shell(t, fmt.Sprintf("systemctl stop %s || ! systemctl is-active %[1]s", name)) })
	showJournalOnFailure(t, name)
	scene.Shell(t, "systemd-run --collect --unit "+name+" "+arguments)
}

func showJournalOnFailure(t *testing.T, units ...string) {
	t.Cleanup(func() {
		for _, unit := range units {
			if t.Failed() {
				t.Logf("the journal of %s ends:\n%s", unit, scene.Shell(t, "journalctl -o cat -n 15 -u "+unit+" | cut -c -400"))
			}
		}
	})
}

// overflowCommand runs a transient service that is killed at its own limit, and waits for its end.
func overflowCommand(name string) *exec.Cmd {
	return exec.Command("sh", "-c", "systemd-run --wait --collect --unit "+name+" -p MemoryMax=8M "+scene.Hog(32))
}

func overflowUnit(t *testing.T, name string) {
	t.Helper()
	if out, _ := overflowCommand(name).CombinedOutput(); !strings.Contains(string(out), "status=9/KILL") {
		t.Fatalf("%s was not killed:\n%s", name, out)
	}
}

// recorded returns the matching events that the daemon has stored.
func recorded(t *testing.T, want scene.Want) []scene.JSON {
	t.Helper()
	return scene.Select(scene.ParseLines(t, scene.Shell(t, "oomwhy tail --json --after 0 2>/dev/null")), want)
}

// awaitEvents waits until there are n matching events, and returns them.
func awaitEvents(t *testing.T, n int, want scene.Want) (events []scene.JSON) {
	t.Helper()
	defer func() {
		if len(events) < n {
			t.Logf("the events are:\n%s", scene.Shell(t, "oomwhy tail --after 0"))
		}
	}()
	scene.Eventually(t, fmt.Sprint(n, " events with ", want), func() bool {
		events = recorded(t, want)
		return len(events) >= n
	})
	return events
}

func killOfUnit(name string) scene.Want {
	return scene.Want{"kind": "oom_kill", "workload.unit": name + ".service"}
}

// finalEvents stops the service, so that nothing is still on its way, and checks the number of matching events.
func finalEvents(t *testing.T, n int, want scene.Want) {
	t.Helper()
	scene.Shell(t, "systemctl stop oomwhy")
	if events := recorded(t, want); len(events) != n {
		t.Errorf("%d events with %v, want %d:\n%s", len(events), want, n, scene.Shell(t, "oomwhy tail --after 0"))
	}
}

func fetch(t *testing.T, network, address, path string) string {
	t.Helper()
	body, err := scene.Get(network, address, path)
	if err != nil {
		t.Fatal(err)
	}
	return body
}

func awaitHTTP(t *testing.T, address, path string) {
	t.Helper()
	scene.Eventually(t, address+path, func() bool {
		_, err := scene.Get("tcp", address, path)
		return err == nil
	})
}

// expectSource checks the status of one signal.
func expectSource(t *testing.T, status scene.JSON, signal string, want scene.Want) {
	t.Helper()
	sources := scene.Select(status.List("sources"), scene.Want{"signal": signal})
	if len(sources) != 1 {
		t.Fatalf("want one source for %s in %v", signal, status.List("sources"))
	}
	sources[0].Expect(t, want)
}

func daemonStatus(t *testing.T) scene.JSON {
	t.Helper()
	return scene.ParseJSON(t, fetch(t, "unix", daemonSocket, "/v1/status"))
}

// expectAllOnEBPF checks that nothing made the daemon fall back, or complain.
func expectAllOnEBPF(t *testing.T, status scene.JSON) {
	t.Helper()
	for _, signal := range []string{"oom_kill", "pressure", "userspace_kill"} {
		expectSource(t, status, signal, scene.Want{"source": "ebpf", "up": true, "cause": nil})
	}
	if warnings := status.List("warnings"); len(warnings) > 0 {
		t.Errorf("warnings: %v", warnings)
	}
}

// busyboxImage writes the image "busybox:test", which sleeps by default, and returns its archive.
func busyboxImage(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	scene.Shell(t, "cd "+dir+`; mkdir -p root/bin; cp /usr/bin/busybox root/bin
		for name in sh dd sleep cat; do ln -s busybox root/bin/$name; done
		tar -cf layer.tar -C root bin
		echo '{"architecture": "amd64", "os": "linux", "config": {"Cmd": ["sleep", "1d"], "Env": ["PATH=/bin"]},
			"rootfs": {"type": "layers", "diff_ids": ["sha256:'$(sha256sum layer.tar | cut -c -64)'"]}}' >config.json
		echo '[{"Config": "config.json", "RepoTags": ["busybox:test"], "Layers": ["layer.tar"]}]' >manifest.json
		tar -cf image.tar manifest.json config.json layer.tar`)
	return dir + "/image.tar"
}
