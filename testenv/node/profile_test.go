//go:build guest

package node

import (
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

// leaksDir is what `make test SUITES=node-leaks` brings. Its leak-c leaks from two functions, three to one.
const leaksDir = "/payload/leaks"

// The program exists only in the container, and runs as a user whose files in /proc the daemon does not own.
func TestProfileUnderTheUnit(t *testing.T) {
	installDeb(t)
	startUnits(t, "containerd", "docker.socket", "docker")
	scene.Shell(t, "tar -c -C "+leaksDir+" leak-c | docker import - leak:test")
	run := "run --rm --name thumbnailer --user 1000 --network none --memory 96m leak:test /leak-c 4"
	scene.Start(t, exec.Command("docker", strings.Fields(run)...)).WaitKilled()
	expectThreeToOne(t, "thumbnailer")
	if left := scene.Shell(t, "docker ps --all --quiet"); left != "" {
		t.Errorf("the container %s is left", left)
	}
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
