package job

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// keeperScript runs in the scope beside the job. systemd removes an empty scope
// at once, counters and all, so something has to outlast the job. Its input ends
// when exec does, and it then takes the job with it.
const keeperScript = `exec 2>/dev/null
echo -1000 >/proc/self/oom_score_adj
trap 'echo 1 >"$OOMWHY_SCOPE/cgroup.kill"' EXIT
echo ready
`

// manager is the system's systemd or a user's. It is reached through its own
// programs: a D-Bus library would be in the daemon's memory too.
type manager struct{ flag string }

// findManager returns the systemd that would give this user a scope, if it owns
// the tree, and the slice that the caller is in.
func (h *host) findManager(home dir) (*manager, dir) {
	top := h.tops[memory]
	if unix.Access("/run/systemd/system", unix.F_OK) != nil || !top.has("init.scope") {
		return nil, dir{}
	}
	if os.Geteuid() == 0 {
		return &manager{"--system"}, sliceOf(home, top)
	}
	if service, uid := userService(home); service.mounted() && uid == os.Geteuid() {
		return &manager{"--user"}, sliceOf(home, service)
	}
	return nil, dir{}
}

// userService finds the user@UID.service that d is in.
func userService(d dir) (dir, int) {
	for _, above := range d.andAncestors() {
		id, isUser := strings.CutPrefix(above.name(), "user@")
		if uid, err := strconv.Atoi(strings.TrimSuffix(id, ".service")); isUser && err == nil {
			return above, uid
		}
	}
	return dir{}, 0
}

// sliceOf descends from a manager's root towards d for as long as there are slices.
func sliceOf(d, root dir) dir {
	for name := range strings.SplitSeq(strings.TrimPrefix(strings.TrimPrefix(d.path, root.path), "/"), "/") {
		if !strings.HasSuffix(name, ".slice") {
			break
		}
		root = root.child(name)
	}
	return root
}

// sliceUnit undoes the underscore that systemd puts before a name such as cpu.slice.
func sliceUnit(slice dir) string {
	if !strings.HasSuffix(slice.name(), ".slice") {
		return "-.slice"
	}
	return strings.TrimPrefix(slice.name(), "_")
}

// startScope has systemd make the job's cgroup. It is marked as ours only once
// it is locked, so no other exec takes it for one that was left.
func (m *manager) startScope(g *group, slice dir) error {
	d := slice.child(namePrefix + g.name + scopeSuffix)
	if d.live() {
		return fmt.Errorf("%s: %w", d, errTaken)
	}
	if err := m.startKeeper(g, d); err != nil {
		return err
	}
	var lock *os.File
	var err error
	if !patiently(briefly, func() bool { lock, err = d.lock(unix.LOCK_EX); return err == nil }) {
		return fmt.Errorf("lock the scope that systemd made: %w", err)
	}
	g.onClose(func() error { return errors.Join(d.destroy(teardown), lock.Close()) })
	g.dirs = everywhere(d)
	return os.Chmod(d.String(), madeMode)
}

func (m *manager) startKeeper(g *group, d dir) error {
	// Delegation also keeps systemd from stopping the scope at an OOM kill.
	keeper := exec.Command("systemd-run", m.flag, "--scope", "--quiet", "--collect", "--no-ask-password",
		"--unit="+d.name(), "--slice="+sliceUnit(d.parent()), "--description=oomwhy exec "+g.name,
		"--property=Delegate=memory", "--property=TasksMax=infinity", "/bin/sh")
	keeper.Env = append(os.Environ(), "OOMWHY_SCOPE="+d.String())
	keeper.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	var complaint bytes.Buffer
	keeper.Stderr = &complaint
	input, inErr := keeper.StdinPipe()
	output, outErr := keeper.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return err
	}
	if err := keeper.Start(); err != nil {
		return noScope(err.Error())
	}
	stop := func() error {
		_ = input.Close()
		_ = keeper.Wait() // It dies with the job, so its status says nothing.
		return nil
	}
	_, _ = io.WriteString(input, keeperScript)
	if line, _ := bufio.NewReader(output).ReadString('\n'); line != "ready\n" {
		return errors.Join(stop(), noScope(complaint.String()))
	}
	g.onClose(stop)
	return nil
}

func noScope(cause string) error {
	return fmt.Errorf("systemd gave no scope (%s); name a cgroup that holds no process with --parent", strings.TrimSpace(cause))
}

// limit goes through systemd, which would otherwise write its own values back at a reload.
func (m *manager) limit(g *group, l limits) error {
	d := g.dirs[memory]
	if properties := l.properties(); len(properties) > 0 {
		arguments := append([]string{m.flag, "--no-ask-password", "--runtime", "set-property", d.name()}, properties...)
		if out, err := exec.Command("systemctl", arguments...).CombinedOutput(); err != nil {
			return fmt.Errorf("systemctl set-property %s: %w: %s", d.name(), err, bytes.TrimSpace(out))
		}
	}
	// systemd accepts a limit whose controller it does not have, and drops it.
	for _, controller := range l.controllers() {
		if !strings.Contains(" "+d.text("cgroup.controllers")+" ", " "+controller+" ") {
			return fmt.Errorf("systemd has no %s controller to give %s; add it to Delegate= of user@.service, or run as root", controller, d.name())
		}
	}
	return nil
}

func (l limits) properties() (properties []string) {
	number := func(format string, n *uint64) {
		if n != nil {
			properties = append(properties, fmt.Sprintf(format, *n))
		}
	}
	number("MemoryLow=%d", l.Request)
	number("MemoryHigh=%d", l.High)
	number("MemorySwapMax=%d", l.Swap)
	number("MemoryMax=%d", l.Memory)
	number("TasksMax=%d", l.Tasks)
	if l.Weight != nil {
		number("CPUWeight=%d", new(min(*l.Weight, maxWeight)))
	}
	if l.Quota != nil {
		number("CPUQuota=%d%%", new(*l.Quota*100/period))
	}
	if l.Cpuset != "" {
		properties = append(properties, "AllowedCPUs="+l.Cpuset)
	}
	if l.Mems != "" {
		properties = append(properties, "AllowedMemoryNodes="+l.Mems)
	}
	return properties
}
