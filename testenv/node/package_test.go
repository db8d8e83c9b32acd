//go:build guest

package node

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

func expectAbsent(t *testing.T, paths ...string) {
	t.Helper()
	for _, path := range paths {
		if _, err := os.Lstat(path); err == nil {
			t.Errorf("%s is still there", path)
		}
	}
}

const optionsFile = "/etc/default/oomwhy"

func expectPrivate(t *testing.T, path string) {
	t.Helper()
	if got := strings.TrimSpace(scene.Shell(t, "stat -c '%a %U' "+path)); got != "600 root" {
		t.Errorf("%s can hold tokens, and has the mode and owner %s", path, got)
	}
}

// expectInstalled checks the files below a prefix, and that the service runs from there and sees a kill.
func expectInstalled(t *testing.T, prefix string) {
	t.Helper()
	scene.Shell(t, "cd "+prefix+`/share; systemctl is-enabled oomwhy
		zgrep -q pin-dir man/man1/oomwhy-run.1.gz
		ls bash-completion/completions/oomwhy zsh/site-functions/_oomwhy fish/vendor_completions.d/oomwhy.fish
		ls doc/oomwhy/LICENSE doc/oomwhy/bpf/LICENSE* doc/oomwhy/docs/alerts.md oomwhy/alerts.yml
		grep -q "GNU GENERAL" doc/oomwhy/unwinder/go.opentelemetry.io/ebpf-profiler/ebpf/LICENSE
		systemctl cat oomwhy-unwinder | grep -x ExecStart=`+prefix+`/bin/oomwhy-unwinder; test -x ../bin/oomwhy-unwinder`)
	daemonStatus(t).Expect(t, scene.Want{"profiles.unwinder.cause": nil})
	if binary, err := os.Readlink("/proc/" + serviceProperty(t, "MainPID") + "/exe"); binary != prefix+"/bin/oomwhy" {
		t.Errorf("the service runs %q (%v)", binary, err)
	}
	if version := scene.Shell(t, prefix+"/bin/oomwhy version"); strings.Contains(version, "revision devel") {
		t.Errorf("the build has no revision: %s", version)
	}
	expectAllOnEBPF(t, daemonStatus(t))
	overflowUnit(t, "installed")
	awaitEvents(t, 1, killOfUnit("installed"))
}

func TestDebUpgradeAndPurge(t *testing.T) {
	installDeb(t)
	expectInstalled(t, "/usr")
	expectPrivate(t, optionsFile)

	// Other options make other programs, as a release that changes them would.
	for i, options := range []string{"", "--userspace-killers other-oomd"} {
		scene.Write(t, optionsFile, fmt.Sprintf("OOMWHY_OPTS=%q\n", options))
		// An earlier package left it readable by all.
		scene.Shell(t, "chmod 644 "+optionsFile)
		upgradeAmidKills(t, fmt.Sprint("100.", i))
		expectPrivate(t, optionsFile)
	}
	finalEvents(t, 0, scene.Want{"kind": "gap"})

	scene.Shell(t, "systemctl start oomwhy; ls "+daemonPins+"/*; dpkg --purge oomwhy")
	expectAbsent(t, daemonPins, daemonSocket, "/var/lib/oomwhy", optionsFile, "/usr/bin/oomwhy", "/usr/bin/oomwhy-unwinder", unwinderSocket, "/usr/share/doc/oomwhy",
		"/etc/systemd/system/multi-user.target.wants/oomwhy.service")
}

// upgradeAmidKills upgrades to the same files under a later version, while one kill follows another.
func upgradeAmidKills(t *testing.T, version string) {
	t.Helper()
	dir, before := t.TempDir(), serviceProperty(t, "MainPID")
	scene.Shell(t, fmt.Sprintf(`cd %s; dpkg-deb -R %s files; sed -i 's/^Version:.*/Version: %s/' files/DEBIAN/control
		dpkg-deb -Znone -b files next.deb`, dir, debFile, version))

	cgroup := scene.NewCgroup(t, "/upgrade-"+version, scene.Limits{Limit: 4})
	upgrade := scene.Start(t, exec.Command("dpkg", "-i", dir+"/next.deb"))
	kills, longest := 0, time.Duration(0)
	for ; upgrade.Running(); kills++ {
		cgroup.Start("exec " + scene.Hog(16)).WaitKilled()
		// Whoever is reading the victim's files in /proc holds its memory. The next shell joins unkillable, and would be refused its own.
		ended := time.Now()
		scene.Eventually(t, "the victim's memory to be freed", func() bool { return cgroup.Usage() < 2*scene.MiB })
		longest = max(longest, time.Since(ended))
	}
	if upgrade.Wait() != 0 || serviceProperty(t, "ActiveState") != "active" || serviceProperty(t, "MainPID") == before {
		t.Fatalf("the upgrade left no new daemon running:\n%s%s", upgrade.Stdout(), upgrade.Stderr())
	}
	t.Logf("%d kills during the upgrade to %s, whose memory was freed within %s", kills, version, longest)
	want := scene.Want{"kind": "oom_kill", "workload.cgroup": cgroup.Path}
	awaitEvents(t, kills, want)
	finalEvents(t, kills, want)
	scene.Shell(t, "systemctl start oomwhy")
}

func TestRPM(t *testing.T) {
	t.Cleanup(func() {
		scene.Shell(t, "! rpm -q oomwhy || rpm -e oomwhy; rm -rf /var/lib/oomwhy "+optionsFile+".rpm*")
	})
	showJournalOnFailure(t, "oomwhy")
	// Debian's rpm database knows nothing, not even /bin/sh.
	scene.Shell(t, "rpm -i --nodeps "+rpmFile)
	expectInstalled(t, "/usr")
	expectPrivate(t, optionsFile)
	scene.Shell(t, "echo '# edited' >>"+optionsFile+"; chmod 644 "+optionsFile+"; rpm -U --replacepkgs --nodeps "+rpmFile)
	expectPrivate(t, optionsFile)
	scene.Shell(t, "rpm -e oomwhy; ! systemctl is-active oomwhy")
	expectAbsent(t, daemonPins, unwinderSocket, "/usr/bin/oomwhy", "/usr/share/oomwhy", "/etc/systemd/system/multi-user.target.wants/oomwhy.service")
}

func TestTarball(t *testing.T) {
	t.Cleanup(func() {
		scene.Shell(t, `systemctl disable --now oomwhy; systemctl stop oomwhy-unwinder.socket; oomwhy unpin; rm -r /var/lib/oomwhy /usr/local/lib/systemd/system/oomwhy*
			ln -sf /payload/bin/oomwhy /usr/local/bin; systemctl daemon-reload`)
	})
	showJournalOnFailure(t, "oomwhy")
	scene.Shell(t, "tar -xf "+tarFile+" -C /usr/local --strip-components 1; systemctl enable --now oomwhy")
	expectInstalled(t, "/usr/local")
	expectPrivate(t, "/usr/local/share/doc/oomwhy/oomwhy.default")
}
