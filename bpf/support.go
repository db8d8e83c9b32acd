package bpf

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/internal/proc"
)

// CheckLockdown reports a lockdown that bars reading kernel memory. Loading
// under one fails with a message about an unknown helper.
func CheckLockdown() error {
	state, err := os.ReadFile("/sys/kernel/security/lockdown")
	locked := strings.Contains(string(state), "[confidentiality]")
	if err != nil {
		// securityfs is not mounted in most containers.
		state, _ = os.ReadFile("/proc/cmdline")
		locked = strings.Contains(string(state), "lockdown=confidentiality")
	}
	if locked {
		return errors.New("kernel lockdown=confidentiality bars eBPF from reading kernel memory; boot with lockdown=integrity to use eBPF")
	}
	return nil
}

// CheckBTF reports whether the kernel describes its own types.
func CheckBTF() error {
	info, err := os.Stat("/sys/kernel/btf/vmlinux")
	if err != nil || info.Size() == 0 {
		return errors.New("no BTF at /sys/kernel/btf/vmlinux; use a kernel built with CONFIG_DEBUG_INFO_BTF=y and, in a container, mount /sys/kernel/btf")
	}
	return nil
}

// checkSyscall makes the smallest ring, which needs the privilege and the kernel that the programs do.
func checkSyscall() error {
	ring, err := ebpf.NewMap(&ebpf.MapSpec{Type: ebpf.RingBuf, MaxEntries: uint32(os.Getpagesize())})
	switch {
	case err == nil:
		return ring.Close()
	case errors.Is(err, unix.EPERM):
		return withFix(err)
	}
	return fmt.Errorf("the kernel makes no BPF ring buffer (%w); use Linux 5.10 or later with CONFIG_BPF_SYSCALL=y", err)
}

// ErrKprobesNeedSysAdmin names the fix too, since this is all that stands between many arm64 nodes and observed verdicts.
var ErrKprobesNeedSysAdmin = errors.New("kprobes need CAP_SYS_ADMIN here, because kernel.perf_event_paranoid is above 2; " +
	"to grant it, run `systemctl edit oomwhy` and add CapabilityBoundingSet=CAP_SYS_ADMIN under [Service], or set the Helm value sysAdmin=true")

// CheckKprobesWithoutSysAdmin reports a kernel that allows kprobes only with CAP_SYS_ADMIN, as Debian's and Ubuntu's do.
func CheckKprobesWithoutSysAdmin() error {
	text, _ := os.ReadFile("/proc/sys/kernel/perf_event_paranoid")
	if level, _ := strconv.Atoi(strings.TrimSpace(string(text))); level <= 2 {
		return nil
	}
	return ErrKprobesNeedSysAdmin
}

// withKprobeFix replaces the library's text for EACCES, where the missing capability is the cause.
func withKprobeFix(err error) error {
	if errors.Is(err, unix.EACCES) && !proc.HasCapability(unix.CAP_SYS_ADMIN) {
		return cmp.Or(CheckKprobesWithoutSysAdmin(), err)
	}
	return err
}

// builtByClang says whether clang compiled the running kernel.
func builtByClang() bool {
	version, _ := os.ReadFile("/proc/version")
	return strings.Contains(string(version), "clang version")
}

// withFix replaces the library's text for EPERM, which blames RLIMIT_MEMLOCK alone.
func withFix(err error) error {
	if errors.Is(err, unix.EPERM) {
		return fmt.Errorf("bpf() answered EPERM (%w); run as root with CAP_BPF, CAP_PERFMON and CAP_SYS_RESOURCE, and allow bpf and perf_event_open in any seccomp or LSM policy", unix.EPERM)
	}
	return err
}
