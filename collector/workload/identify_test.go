package workload

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/oomwhy/oomwhy/collector/event"
)

// pathTable returns rows of path, runtime, container id, pod uid, QoS, and unit
// or job. The expected values are model-labelled.
func pathTable(t testing.TB) (rows [][]string) {
	data, err := os.ReadFile("testdata/cgroup-paths.tsv")
	must(t, err)
	for line := range strings.Lines(string(data)) {
		rows = append(rows, strings.Split(strings.TrimSuffix(line, "\n"), "\t"))
	}
	return rows[1:]
}

func TestEveryRowOfThePathTable(t *testing.T) {
	// One row is decided by containerd's state, not by its path.
	root := writeTree(t, map[string]string{tasks + "/default/cache-warmer/config.json": "{}"})
	for _, row := range pathTable(t) {
		w := resolve(t, Config{Rootfs: root}, row[0]).Workload
		got := []string{row[0], w.Runtime, w.ContainerID, w.PodUID, string(w.QoS), cmp.Or(w.Unit, w.Job)}
		if Identify(row[0]).Group {
			got[5] = w.Job
		}
		if !slices.Equal(got, row) {
			t.Errorf("got  %q\nwant %q", got, row)
		}
	}
}

func TestOwnCgroupAndSeries(t *testing.T) {
	const user = "/user.slice/user-7.slice/user@7.service"
	tests := []struct{ own, below, runtime, series string }{
		{"/a/b/c", "", "", "/a/b/c"},
		{"/system.slice/plain", "", "", "/system.slice/plain"},
		{"/docker/short", "", "", "/docker/short"},
		{podDir + "/other", "", "", podDir + "/other"},
		{"/system.slice/a.service", "/workers/1", "systemd", "a.service"},
		{"/system.slice/a.service", "/docker", "systemd", "a.service"},
		{user + "/app.slice/dbus.service", "", "systemd", "user@7.service/dbus.service"},

		{"/docker/" + idA, "/system.slice/cron.service/x", "docker", idA},
		{"/docker/" + idA, "/system.slice", "docker", idA},
		{"/docker/" + idA, "/docker", "docker", idA},
		{"/docker/" + idA, "/docker/" + idA + "/init.scope", "docker", idA},
		{"/docker/" + idA + "/docker/" + idB, "/init", "docker", idB},
		{"/lxc.payload.web", "/system.slice/run-u5.service", "lxc", "web"},
		{"/lxc.payload.web/system.slice/docker-" + idA + ".scope", "", "docker", idA},
		{"/lxc/7/ns/docker/" + idA, "", "docker", idA},
		{"/docker/" + idA + "/lxc/inner", "/x", "lxc", "inner"},
		{"/lxc.payload.k3s" + podDir + "/" + idA, "/x", "cri", idA},
		{"/system.slice/a.service/libpod-payload-" + idA, "/init.scope", "podman", "a.service"},
		{"/system.slice/docker-tcisx1fbzfoganx0hz18jiq2u.scope", "", "buildkit", "buildkit-*"},
		{"/machine.slice/machine-lxc\\x2d12\\x2dbox.scope", "/libvirt", "libvirt", "box"},

		{"/machine.slice/libpod-conmon-" + idA + ".scope", "", "podman", "conmon"},
		{podDir + "/crio-conmon-" + idA, "", "cri-o", "conmon"},
		{"/lxc.monitor.web", "", "lxc", "lxc.monitor.web"},
		{"/lxc.monitor/web", "", "lxc", "lxc.monitor.web"},

		{"/slurm/uid_7/job_12", "/step_0/task_0", "slurm", "12"},
		{"/system.slice/slurmstepd.scope/job_12", "/step_0/user/x.scope", "slurm", "12"},
		{"/docker/" + idA + "/system.slice/slurmstepd.scope/job_12", "/step_0", "slurm", "12"},
		{"/slurm/uid_7/job_12/step_0/libpod-" + idA, "", "podman", idA},

		{"/oomwhy-exec-build", "/leaf", "oomwhy", "build"},
		{"/oomwhy-exec-4711", "", "oomwhy", "oomwhy-exec-*"},
		{user + "/app.slice/oomwhy-exec-my.job.scope", "", "oomwhy", "my.job"},
		{"/system.slice/a.service/oomwhy-exec-build", "", "oomwhy", "build"},
		{podDir + "/" + idA + "/oomwhy-exec-build", "/x.service", "oomwhy", "build"},
	}
	for _, test := range tests {
		id := Identify(test.own + test.below)
		if id.Cgroup != test.own || id.Runtime != test.runtime || id.Labels().Workload != test.series || id.Group {
			t.Errorf("%+v: got %+v", test, id)
		}
	}
}

func TestThrowawayUnitsShareASeries(t *testing.T) {
	for unit, series := range map[string]string{
		"run-r1dc4e019354cc0f1df361a0831d27ffc.scope": "run-*.scope",
		"run-u42.service":                     "run-*.service",
		"run-p812-i813.scope":                 "run-*.scope",
		"run-812.scope":                       "run-*.scope",
		"session-318.scope":                   "session-*.scope",
		"session-c2.scope":                    "session-*.scope",
		"app-gnome-photo-52817.scope":         "app-gnome-photo-*.scope",
		"app-org.kde.kate@0a1b2c3d.service":   "app-org.kde.kate@*.service",
		"vte-spawn-" + podUID + ".scope":      "vte-spawn-*.scope",
		"podman-991.scope":                    "podman-*.scope",
		"sshd@4-10.0.0.1:22-10.0.0.2.service": "sshd@*.service",
		"systemd-coredump@0-812-0.service":    "systemd-coredump@*.service",
		idA + "-5e1f.service":                 "healthcheck-*.service",
		// Names that someone chose:
		"run-backup.service": "", "run-reports.scope": "", "worker-1.scope": "", "app-2.service": "",
		"postgresql@16-main.service": "", "worker@3.service": "", "run-1.mount": "",
	} {
		if id := Identify("/system.slice/" + unit); id.Series != series || id.Unit != unit {
			t.Errorf("%s has series %q and unit %q, want series %q", unit, id.Series, id.Unit, series)
		}
	}
}

func TestGroups(t *testing.T) {
	for _, path := range []string{
		"/", "/system.slice", "/user.slice/user-7.slice", "/user.slice/user-7.slice/user@7.service/app.slice",
		"/kubepods", "/kubepods/besteffort", podDir, "/kubepods.slice", "/docker/" + idA + podDir,
		"/docker", "/docker/buildkit", "/k8s.io", "/libpod_parent", "/libpod_parent/" + idA, "/lxc", "/machine",
		"/nomad", "/mesos", "/ecs", "/ecs/" + podUID, "/slurm", "/slurm/uid_7", "/system.slice/slurmstepd.scope",
		"/hadoop-yarn", "/garden", "/garden/good", "/podruntime",
	} {
		if id := Identify(path); !id.Group || id.Cgroup != path {
			t.Errorf("%s: got %+v, want a group", path, id)
		}
	}
}

func TestWhatAPodsContainerStartsIsInThePodButHasNoClass(t *testing.T) {
	for _, below := range []string{"/docker/" + idB, "/oomwhy-exec-x"} {
		if id := Identify(podDir + "/" + idA + below); id.PodUID != podUID || id.QoS != "" || id.ContainerID == idA {
			t.Errorf("%s: got %+v", below, id)
		}
	}
	inner := Identify(podDir + "/" + idA + "/kubepods/pod1234/" + idB)
	if inner.PodUID != "1234" || inner.QoS != event.QoSGuaranteed {
		t.Errorf("a pod in a pod: got %+v", inner)
	}
}

func TestAHolderOfWorkloadsInsideAContainerIsPartOfIt(t *testing.T) {
	holders := []string{
		"/kubepods", "/kubepods/burstable", "/kubepods/besteffort/x", "/kubepods/kubepods", "/kubepods.slice",
		"/kubepods.slice/kubepods-burstable.slice", "/kubelet.slice/kubelet-kubepods.slice",
	}
	for _, row := range pathTable(t) {
		if id := Identify(row[0]); id.Group && id.PodUID == "" && row[0] != "/" {
			holders = append(holders, row[0])
		}
	}
	for _, outer := range []string{podDir + "/" + idA, "/docker/" + idA, "/lxc.payload.web", "/oomwhy-exec-build"} {
		for _, holder := range holders {
			if got, want := Identify(outer+holder), Identify(outer); got != want {
				t.Errorf("%s%s:\ngot  %+v\nwant %+v", outer, holder, got, want)
			}
		}
	}
	if id := Identify(podDir + "/" + idA + "/kubepods/" + idB); id.ContainerID != idB || id.PodUID != podUID || id.QoS != "" {
		t.Errorf("a container in no inner pod is in the outer one: got %+v", id)
	}
	if id := Identify(podDir + "/" + idA + "/kubepods/besteffort/pod1234/" + idB); id.PodUID != "1234" || id.QoS != event.QoSBestEffort {
		t.Errorf("an inner pod takes the class of its tier: got %+v", id)
	}
}

func checkInvariants(t *testing.T, path string) {
	id := Identify(path)
	rest, isPrefix := strings.CutPrefix(path, id.Cgroup)
	if !isPrefix || rest != "" && (id.Cgroup == "" || rest[0] != '/') {
		t.Fatalf("%q: cgroup %q is not an ancestor", path, id.Cgroup)
	}
	if id.Group && strings.Trim(rest, "/") != "" {
		t.Fatalf("%q belongs to the group %q", path, id.Cgroup)
	}
	own := Identify(id.Cgroup)
	if own.Cgroup != id.Cgroup || own.Group != id.Group || own.Labels() != id.Labels() || own.ContainerID != id.ContainerID {
		t.Fatalf("%q is %+v, but its cgroup is %+v", path, id, own)
	}
}

func TestEveryShapeInsideEveryOther(t *testing.T) {
	rows := pathTable(t)
	for _, outer := range rows {
		for _, inner := range rows {
			path := outer[0] + inner[0]
			checkInvariants(t, path)
			if id := inner[2]; isContainerID(id) && Identify(path).ContainerID != id {
				t.Errorf("%s: the innermost container lost to %+v", path, Identify(path))
			}
		}
	}
}

func FuzzIdentify(f *testing.F) {
	for _, row := range pathTable(f) {
		f.Add(row[0])
	}
	for _, odd := range []string{"", "//", "a", "/a//b/", "/\xff\n\"/.slice/_.scope", `/machine.slice/machine-\x.scope`} {
		f.Add(odd)
	}
	f.Fuzz(checkInvariants)
}

func BenchmarkIdentify(b *testing.B) {
	rows := pathTable(b)
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		Identify(rows[i%len(rows)][0])
	}
}
