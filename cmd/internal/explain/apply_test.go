package explain

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/testenv/screentest"
)

// resized is a kill of a workload at its own limit of 56 MiB, with a request of 24, whose diagnosis changes one setting.
func resized(w event.Workload, setting string, mebibytes uint64) *event.Event {
	e := screentest.Leak()
	e.Workload, e.Domain.Cgroup = &w, w.Cgroup
	e.Diagnosis = &event.Diagnosis{Cause: event.CauseHeap, Culprit: &w, Message: "Held.", Fix: "Resize.", Changes: []event.Change{event.SizeChange(setting, mebibytes<<20)}}
	return e
}

func owned(kind string) event.Workload {
	w := *screentest.Pod("api-0", "app")
	w.Owner, w.OwnerKind = "api", kind
	return w
}

func unit(parent, name string) event.Workload {
	return event.Workload{Runtime: "systemd", Cgroup: parent + "/" + name, Unit: name}
}

func container(runtime, name string) event.Workload {
	return event.Workload{Runtime: runtime, Cgroup: "/c", ContainerID: strings.Repeat("3f9c01ab", 8), Name: name}
}

func applyRow(e *event.Event, width int) string {
	return strings.TrimPrefix(strings.Join(linesOf(page{width: width}.apply(e, e.Diagnosis)), "\n"), "Apply")
}

func TestApply(t *testing.T) {
	limit := func(w event.Workload, change ...func(*event.Event)) *event.Event {
		e := resized(w, event.SettingLimit, 96)
		for _, f := range change {
			f(e)
		}
		return e
	}
	swap := func(s event.Swap) func(*event.Event) {
		return func(e *event.Event) { e.Domain.Account = &event.Account{Swap: &s} }
	}
	const kubectl = "kubectl set resources deployment/api -n shop -c app "
	api, web, service := owned("Deployment"), container("docker", "web"), unit("/system.slice", "a.service")
	for _, c := range []struct {
		e    *event.Event
		want string
	}{
		{limit(service), "systemctl set-property a.service MemoryMax=96M"},
		{resized(service, event.SettingRequest, 40), "systemctl set-property a.service MemoryLow=40M"},
		{limit(unit("/system.slice", `-a\x2db.service`)), `systemctl set-property -- '-a\x2db.service' MemoryMax=96M`},
		{limit(unit("/user.slice/user-7.slice/user@7.service/app.slice", "a.service")), "As the user with uid 7: systemctl --user set-property a.service MemoryMax=96M"},
		{limit(unit("/system.slice/a.service", "ssh.service")), ""},
		{limit(unit("/system.slice", "*.service")), ""},
		{limit(service, func(e *event.Event) { e.Workload.Series = "run-*.service" }), ""},
		{limit(service, func(e *event.Event) { e.Workload.CgroupCut = true }), ""},
		{limit(service, func(e *event.Event) { e.Domain.Cgroup = "/system.slice" }), ""},
		{resized(service, "-Xmx", 96), ""},
		{limit(web), "docker update --memory=96m --memory-swap=192m web"},
		{limit(web, swap(event.Swap{State: event.SwapForbidden})), "docker update --memory=96m --memory-swap=96m web"},
		{limit(web, swap(event.Swap{State: event.SwapFull, LimitBytes: mib(8)})), "docker update --memory=96m --memory-swap=104m web"},
		{limit(web, func(e *event.Event) { e.Workload.Owner, e.Workload.OwnerKind = "shop", "Service" }), "docker service update --limit-memory=96m shop"},
		{limit(container("podman", "")), "podman update --memory=96m --memory-swap=192m 3f9c01ab3f9c"},
		{limit(container("docker", "a\nb")), ""},
		{limit(container("docker", strings.Repeat("x", 512))), ""},
		{limit(container("lxc", "web")), ""},
		{limit(api), kubectl + "--limits=memory=96Mi"},
		{limit(api, func(e *event.Event) { e.Workload.QoS = event.QoSGuaranteed }), kubectl + "--limits=memory=96Mi --requests=memory=96Mi"},
		{resized(api, event.SettingLimit, 16), kubectl + "--limits=memory=16Mi --requests=memory=16Mi"},
		{resized(api, event.SettingRequest, 40), kubectl + "--requests=memory=40Mi"},
		{resized(api, event.SettingRequest, 96), kubectl + "--limits=memory=96Mi --requests=memory=96Mi"},
		{limit(api, func(e *event.Event) { e.Workload.Name = "" }), ""},
		{limit(owned("Job")), "A Job cannot be changed: edit the resources in its manifest, and create it again."},
		{limit(owned("")), ""},
	} {
		if got := strings.Join(strings.Fields(strings.ReplaceAll(applyRow(c.e, widest), "\\\n", "")), " "); got != c.want {
			t.Errorf("%+v:\n got %s\nwant %s", *c.e.Workload, got, c.want)
		}
	}
	if got := report(limit(api), 30); strings.Contains(got, "kubectl") {
		t.Errorf("a command is clipped:\n%s", got)
	}
}

func TestAShellReadsACommandAsItWasMeant(t *testing.T) {
	for _, name := range []string{"a  b", "it's $(echo x) `echo y` !! *;#", `a\`, "~", "--rm", strings.Repeat("long-", 14), strings.Repeat("漢'", 8)} {
		for _, width := range []int{40, 61, 80} {
			row := applyRow(resized(container("docker", name), event.SettingLimit, 96), width)
			screentest.Safe(t, "Apply"+row, width)
			out, err := exec.Command("sh", "-c", `docker() { printf '%s\n' "$@"; }; `+row).Output()
			want := slices.Concat([]string{"update", "--memory=96m", "--memory-swap=192m"}, operand(name), []string{""})
			if err != nil || string(out) != strings.Join(want, "\n") {
				t.Errorf("%s\ngives %q, %v", row, out, err)
			}
		}
	}
}
