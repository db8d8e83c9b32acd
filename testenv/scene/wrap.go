package scene

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Main is the TestMain of guest tests. The test binary also serves as the
// wrappers and workloads that busybox cannot.
func Main(m *testing.M) {
	RequireGuest()
	workloads := map[string]func() error{
		"loop-over-file":       func() error { return loopOverFile(40) },
		"loop-over-large-file": func() error { return loopOverFile(200) },
		"storm":                storm,
	}
	if len(os.Args) == 2 && workloads[os.Args[1]] != nil {
		if err := workloads[os.Args[1]](); err != nil {
			panic(err)
		}
		os.Exit(0)
	}
	wrappers := map[string]func() error{
		"deny-bpf":              denyBPF,
		"unshare-cgroup":        func() error { return unix.Unshare(unix.CLONE_NEWCGROUP) },
		"join-cgroup-namespace": joinCgroupNamespace,
	}
	for name, capability := range map[string]uintptr{"SYS_ADMIN": unix.CAP_SYS_ADMIN, "SYS_RESOURCE": unix.CAP_SYS_RESOURCE, "IPC_LOCK": unix.CAP_IPC_LOCK} {
		wrappers["drop-"+name] = func() error { return unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0) }
	}
	if len(os.Args) < 3 || wrappers[os.Args[1]] == nil {
		os.Exit(m.Run())
	}
	runtime.LockOSThread()
	program, err := exec.LookPath(os.Args[2])
	if err == nil {
		err = wrappers[os.Args[1]]()
	}
	if err == nil {
		err = syscall.Exec(program, os.Args[2:], os.Environ())
	}
	fmt.Fprintln(os.Stderr, os.Args[1], err)
	os.Exit(125)
}

// DenyBPF is a wrapper under which bpf() answers EPERM, as with a seccomp profile.
func DenyBPF() []string { return []string{os.Args[0], "deny-bpf"} }

// Without is a wrapper that drops one of the capabilities that the shipped unit or pod lacks: SYS_ADMIN, SYS_RESOURCE or IPC_LOCK.
func Without(capability string) []string { return []string{os.Args[0], "drop-" + capability} }

// InCgroupNamespace is a wrapper that enters a cgroup and makes it the root of a new namespace.
func InCgroupNamespace(c *Cgroup) []string {
	return append(After("echo 0 >"+c.Dir+"/cgroup.procs"), os.Args[0], "unshare-cgroup")
}

// After is a wrapper that first runs a script, in a mount namespace of its own.
func After(script string) []string {
	return []string{"unshare", "-m", "sh", "-ec", script + `; exec "$@"`, "sh"}
}

// WithoutKernelLog is a wrapper under which /dev/kmsg is masked.
func WithoutKernelLog() []string { return After("mount --bind /dev/null /dev/kmsg") }

func denyBPF() error {
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_BPF, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(program))); errno != 0 {
		return errno
	}
	return nil
}

// LoopOverFile is a command that reads 40 MiB of a mapped file round and round.
func LoopOverFile() string { return os.Args[0] + " loop-over-file" }

// LoopOverLargeFile is LoopOverFile with 200 MiB.
func LoopOverLargeFile() string { return os.Args[0] + " loop-over-large-file" }

func loopOverFile(size int) error {
	fd, err := unix.Open("/data/big", unix.O_RDONLY, 0)
	if err != nil {
		return err
	}
	mapped, err := unix.Mmap(fd, 0, size*MiB, unix.PROT_READ, unix.MAP_SHARED)
	for at := 0; err == nil; at = (at + 4096) % len(mapped) {
		if mapped[at] != 'y' {
			err = fmt.Errorf("byte %d of the file is %q", at, mapped[at])
		}
	}
	return err
}
