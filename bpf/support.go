package bpf

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"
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

// withFix replaces the library's text for EPERM, which blames RLIMIT_MEMLOCK alone.
func withFix(err error) error {
	if errors.Is(err, unix.EPERM) {
		return fmt.Errorf("bpf() answered EPERM (%w); run as root with CAP_BPF, CAP_PERFMON and CAP_SYS_RESOURCE, and allow bpf and perf_event_open in any seccomp or LSM policy", unix.EPERM)
	}
	return err
}
