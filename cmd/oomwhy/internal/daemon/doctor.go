package daemon

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/collector/source/notify"
	"github.com/oomwhy/oomwhy/internal/proc"
)

// Checkup is the result of all checks. Its JSON names are API.
type Checkup struct {
	KillsVisible bool `json:"kills_visible"`
	// Source is the one that `run` would see kills by.
	Source event.Source `json:"source,omitempty"`
	// TracepointOnly says that eBPF has no better hook than the tracepoint, so that its verdicts are inferred.
	TracepointOnly bool    `json:"tracepoint_only,omitempty"`
	Checks         []Check `json:"checks"`
}

// Check is one line of a Report. Problem names the cause and the fix.
type Check struct {
	Name    string `json:"name"`
	OK      bool   `json:"ok"`
	Detail  string `json:"detail,omitempty"`
	Problem string `json:"problem,omitempty"`
}

func (r *Checkup) add(name, detail string, problem error) bool {
	if problem != nil {
		detail = ""
	}
	r.Checks = append(r.Checks, Check{name, problem == nil, detail, source.OneLine(problem)})
	return problem == nil
}

// Examine runs the checks. Each hook is attached for a moment. The status is the running daemon's, or nil.
func Examine(cgroupfsDir, procfs string, status *event.Status) *Checkup {
	r := &Checkup{}
	r.checkKernel()
	hasCgroups := r.checkCgroups(cgroupfsDir, procfs)
	_, err := cgroupfs.ReadHostEvents(procfs)
	if err != nil {
		err = fmt.Errorf("%w; name a mount of proc with --path.procfs", err)
	}
	hasTotal := r.add("kill counter", "oom_kill in vmstat", err)
	r.add("capabilities", "CAP_BPF, CAP_PERFMON, CAP_SYS_RESOURCE, CAP_SYSLOG", checkCapabilities())
	r.add("lockdown", "does not bar eBPF", bpf.CheckLockdown())
	r.add("BTF", "/sys/kernel/btf/vmlinux", bpf.CheckBTF())
	hooked := r.checkHooks()
	if hooked {
		r.checkUnwinder(status)
	}
	r.add("PSI", "on", notify.CheckPSI(procfs))
	r.add("kernel log", "readable", notify.CheckKernelLog())

	r.KillsVisible = hasCgroups && hasTotal
	if r.KillsVisible {
		r.Source = event.SourceFallback
		if hooked {
			r.Source = event.SourceEBPF
		}
	}
	return r
}

func (r *Checkup) checkKernel() {
	var system unix.Utsname
	problem := unix.Uname(&system)
	release := unix.ByteSliceToString(system.Release[:])
	var major, minor int
	if n, _ := fmt.Sscanf(release, "%d.%d", &major, &minor); n == 2 && (major < 5 || (major == 5 && minor < 10)) {
		problem = fmt.Errorf("%s is older than any tested kernel; use Linux 5.10 or later", release)
	}
	r.add("kernel", release+" "+unix.ByteSliceToString(system.Machine[:]), problem)
}

func (r *Checkup) checkCgroups(dir, procfs string) bool {
	h, err := openCgroups(dir, procfs)
	if err != nil {
		return r.add("cgroup layout", "", err)
	}
	defer h.Close()
	r.add("cgroup layout", fmt.Sprintf("%s at %s", h.Layout, h.Dir), nil)

	var readOnly error
	flags, namespace := "writable", "the host's"
	if h.ReadOnly {
		flags = "read-only, which is enough on v2"
		if !h.Unified() {
			readOnly = errors.New("read-only, so the fallback must poll for kills and cannot count pressure; mount it writable")
		}
	}
	switch {
	case h.Container:
		namespace = "the node is a container, and only its own kills are reported"
	case !proc.InHostCgroupNamespace(procfs):
		namespace = "private, with the host's tree mounted"
	}
	r.add("cgroup mount", flags, readOnly)
	r.add("cgroup namespace", namespace, partialTree(h))
	if h.Container {
		r.add("lost kills", "counted for this node alone", h.CheckKillCount())
	}
	return true
}

func checkCapabilities() error {
	has := proc.HasCapability
	var missing []string
	need := func(held bool, what string) {
		if !held {
			missing = append(missing, what)
		}
	}
	need(has(unix.CAP_BPF) || has(unix.CAP_SYS_ADMIN), "CAP_BPF (eBPF)")
	need(has(unix.CAP_PERFMON) || has(unix.CAP_SYS_ADMIN), "CAP_PERFMON (eBPF)")
	need(has(unix.CAP_SYS_RESOURCE), "CAP_SYS_RESOURCE (surviving a host OOM)")
	need(has(unix.CAP_SYSLOG), "CAP_SYSLOG (the kernel log)")
	if len(missing) > 0 {
		return fmt.Errorf("missing %s; run as root, or grant them", strings.Join(missing, ", "))
	}
	return nil
}

// checkHooks returns true if eBPF can see kills by any hook.
func (r *Checkup) checkHooks() (hooked bool) {
	loader, err := bpf.NewLoader()
	if !r.add("eBPF", "programs may be loaded", err) {
		return false
	}
	works := map[bpf.Attach]bool{}
	var statsErr error
	for _, how := range []bpf.Attach{bpf.Fentry, bpf.Kprobe, bpf.Tracepoint} {
		kills, err := loader.Kills(bpf.KillOptions{Attach: how, RingBytes: uint32(os.Getpagesize()), Killers: []string{"oomd"}})
		works[how] = r.add("kills by "+string(how), "attaches", withHookFix(err, how))
		if err == nil {
			if how == bpf.Tracepoint {
				r.add("userspace kills", "attaches", withHookFix(kills.SignalErr, how))
			}
			hooked, statsErr = true, kills.StatsErr
			kills.Close()
		}
	}
	if hooked {
		r.add("split at the kill", "the kernel's statistics can be read", statsErr)
	}
	r.TracepointOnly = hooked && !works[bpf.Fentry] && !works[bpf.Kprobe]
	if !works[bpf.Fentry] && works[bpf.Kprobe] && proc.HasCapability(unix.CAP_SYS_ADMIN) {
		r.add("shipped unit and pod", "can attach kprobes", checkShippedPrivileges())
	}
	for _, how := range []bpf.Attach{bpf.Fentry, bpf.Kprobe} {
		pressure, err := loader.Pressure(how)
		if r.add("pressure by "+string(how), "attaches", withHookFix(err, how)) {
			if pressure.PriorityErr != nil {
				r.add("critical pressure", "", fmt.Errorf("undercounted by %s, because clang built this kernel: %w", how, pressure.PriorityErr))
			}
			pressure.Close()
		}
	}
	return hooked
}

// checkShippedPrivileges is for a host without fentry, where root's shell can attach more than the daemon.
func checkShippedPrivileges() error {
	if err := bpf.CheckKprobesWithoutSysAdmin(); err != nil {
		return fmt.Errorf("as shipped, their verdicts are inferred: there is no fentry, and %w", err)
	}
	return nil
}

func withHookFix(err error, how bpf.Attach) error {
	if err == nil || errors.Is(err, bpf.ErrKprobesNeedSysAdmin) {
		return err
	}
	needs := map[bpf.Attach]string{
		bpf.Fentry:     "CONFIG_DYNAMIC_FTRACE_WITH_DIRECT_CALLS=y and kernel.ftrace_enabled=1 (Linux 6.4 on arm64)",
		bpf.Kprobe:     "CONFIG_KPROBE_EVENTS=y",
		bpf.Tracepoint: "CONFIG_BPF_EVENTS=y",
	}
	return fmt.Errorf("%w; it needs %s, and one working hook is enough", err, needs[how])
}
