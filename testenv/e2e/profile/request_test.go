//go:build guest

package profile

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

func expectRefusal(t *testing.T, cmd *exec.Cmd, cause string) {
	t.Helper()
	if client := scene.Start(t, cmd); client.Wait() == 0 || !strings.Contains(client.Stderr(), cause) {
		t.Errorf("%s ended with %d, and without %q:\n%s", cmd, client.Wait(), cause, client.Stderr())
	}
}

func TestRequests(t *testing.T) {
	const nobody = 65534
	d := scene.NewDaemon(t, "--socket-group=65534")
	d.Socket, d.Wrapper = "/tmp/profile-requests/sock", withCapabilities(unitCapabilities)
	d.Start()
	unarmedLinks := links(t, d)
	c := scene.NewCgroup(t, "/roomy.service", limits{})
	leak := c.Start("exec /payload/leaks/leak-c 8")
	c.WaitUsage(2)

	e := scene.ParseJSON(t, d.Client("profile", "roomy.service", "--seconds=4", "--json"))
	// SIGKILL would be an event of its own.
	leak.Signal(syscall.SIGSTOP)
	expectThreeToOne(t, e, "cache_image", "keep_session")
	e.Expect(t, want{
		"profile.kill_seq": nil, "profile.stacks.0.pid": leak.PID, "profile.stacks.0.cut_short": nil,
		"profile.stacks.0.frames.1": "handle_request", "profile.stacks.0.frames.2": "main",
	})

	asNobody := d.ClientCommand("profile", "roomy.service", "--seconds=1")
	asNobody.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	expectRefusal(t, asNobody, "only root")
	if events := d.Events(nil); len(events) > 0 {
		t.Errorf("a profile that was asked for made events: %s", events)
	}
	scene.Eventually(t, "the hook to be detached", func() bool { return links(t, d) == unarmedLinks })
}

// A neighbour on the same CPU takes away the leak's batch whenever the leak sleeps.
func TestSharesBesideABusyNeighbour(t *testing.T) {
	d := startProfiling(t, nil)
	c := scene.NewCgroup(t, "/leak.service", limits{})
	var firstCPU unix.CPUSet
	firstCPU.Set(0)
	neighbour := scene.NewCgroup(t, "/busy.service", limits{}).Start("while :; do usleep 20000; done")
	for _, p := range []*scene.Process{neighbour, c.Start("exec /payload/leaks/leak-c 8")} {
		if err := unix.SchedSetaffinity(p.PID, &firstCPU); err != nil {
			t.Fatal(err)
		}
	}
	c.WaitUsage(2)
	expectThreeToOne(t, scene.ParseJSON(t, d.Client("profile", "leak.service", "--seconds=8", "--json")), "cache_image", "keep_session")
}

// keepCopies leaks by memmove, which makes no frame.
//
//go:noinline
func keepCopies() {
	original := make([]byte, scene.MiB/4)
	for range time.Tick(30 * time.Millisecond) {
		copied, err := unix.Mmap(-1, 0, len(original), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
		if err != nil {
			panic(err)
		}
		copy(copied, original)
	}
}

func TestTheCallerOfAFunctionWithoutAFrame(t *testing.T) {
	for _, way := range []string{"fentry", "kprobe"} {
		t.Run(way, func(t *testing.T) {
			d := startProfiling(t, nil, "--ebpf.attach="+way)
			d.Status().Expect(t, want{"profiles.detail": way})
			c := scene.NewCgroup(t, "/copier.service", limits{})
			c.Start("exec " + os.Args[0] + " keep-copies")
			c.WaitUsage(16)
			scene.ParseJSON(t, d.Client("profile", "copier.service", "--seconds=2", "--json")).Expect(t, want{
				"profile.stacks.0.frames.0": "runtime.memmove", "profile.stacks.0.frames.1": "github.com/oomwhy/oomwhy/testenv/e2e/profile.keepCopies",
			})
		})
	}
}

func TestWithoutPtrace(t *testing.T) {
	d := startProfiling(t, withCapabilities(unitCapabilities&^(1<<unix.CAP_SYS_PTRACE)))
	scene.Eventually(t, "status to name the capability", func() bool { return strings.Contains(d.Client("status"), "grant CAP_SYS_PTRACE") })
	c := scene.NewCgroup(t, "/hidden.service", limits{})
	c.Start("exec /payload/leaks/leak-c 8")
	c.WaitUsage(2)
	e := scene.ParseJSON(t, d.Client("profile", "hidden.service", "--seconds=1", "--json"))
	if !strings.Contains(e.Text("profile.stacks.0.frames.0"), "0x") || e.Text("profile.notes.0") == "" {
		t.Errorf("want addresses, and a note on why there are no names, in %s", e)
	}
	t.Log(e.Get("profile.notes"))
}

func TestWithoutEBPF(t *testing.T) {
	d := startProfiling(t, scene.DenyBPF())
	d.Status().Expect(t, want{"profiles.on": false})
	if screen := d.Client("status"); !strings.Contains(screen, "No profiles: they need eBPF: bpf() answered EPERM") {
		t.Errorf("status does not say why there are no profiles:\n%s", screen)
	}
	c := scene.NewCgroup(t, "/blind.service", limits{Limit: 24})
	leak := c.Start("exec /payload/leaks/leak-c 8")
	c.WaitUsage(2)
	expectRefusal(t, d.ClientCommand("profile", "blind.service"), "the daemon takes no profiles: they need eBPF")
	leak.WaitKilled()
	d.WaitEvent(want{"kind": "oom_kill", "workload.cgroup": c.Path}).Expect(t, want{"source": "fallback", "limitation.reason": "limit_exceeded"})
	if screen := d.Client("explain", "blind.service"); !strings.Contains(screen, "leak-c") {
		t.Errorf("explain does not name the victim:\n%s", screen)
	}
}
