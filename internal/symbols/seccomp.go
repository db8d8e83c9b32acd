//go:build amd64 || arm64

package symbols

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// allowedCalls read the inherited files, write the answer and keep Go's runtime going.
// None of them takes a path, a socket or another process.
var allowedCalls = [...]uint32{
	unix.SYS_READ, unix.SYS_PREAD64, unix.SYS_FSTAT, unix.SYS_WRITE, unix.SYS_CLOSE,
	unix.SYS_MMAP, unix.SYS_MUNMAP, unix.SYS_MADVISE,
	unix.SYS_FUTEX, unix.SYS_NANOSLEEP, unix.SYS_CLOCK_GETTIME, unix.SYS_SCHED_YIELD, unix.SYS_RESTART_SYSCALL,
	unix.SYS_EPOLL_CREATE1, unix.SYS_EPOLL_CTL, unix.SYS_EPOLL_PWAIT, unix.SYS_EVENTFD2,
	unix.SYS_RT_SIGACTION, unix.SYS_RT_SIGPROCMASK, unix.SYS_RT_SIGRETURN, unix.SYS_SIGALTSTACK,
	unix.SYS_GETPID, unix.SYS_GETTID, unix.SYS_EXIT, unix.SYS_EXIT_GROUP,
	// The C library starts the threads of a build with cgo.
	unix.SYS_BRK, unix.SYS_MPROTECT, unix.SYS_RSEQ, unix.SYS_SET_ROBUST_LIST, unix.SYS_CLOCK_NANOSLEEP,
}

// The offsets of struct seccomp_data. Of the first argument, this is the low half.
const (
	numberField        = 0
	architectureField  = 4
	firstArgumentField = 16
)

// filterProgram allows allowedCalls, new threads, and signals to the process pid, which is how Go preempts a goroutine.
// The rest fail with ENOSYS, on which a C library goes from clone3, whose flags a filter cannot see, to clone.
func filterProgram(pid uint32) []unix.SockFilter {
	load := func(field uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: field}
	}
	// skipUnless skips that many instructions unless the loaded value passes the test.
	skipUnless := func(test uint16, value uint32, skip uint8) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jf: skip}
	}
	allow := unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW}
	refuse := unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)}

	architecture := uint32(unix.AUDIT_ARCH_X86_64)
	if runtime.GOARCH == "arm64" {
		architecture = unix.AUDIT_ARCH_AARCH64
	}
	rules := []unix.SockFilter{load(numberField)}
	for _, call := range allowedCalls {
		rules = append(rules, skipUnless(unix.BPF_JEQ, call, 1), allow)
	}
	rules = append(rules,
		skipUnless(unix.BPF_JEQ, unix.SYS_CLONE, 4), load(firstArgumentField), skipUnless(unix.BPF_JSET, unix.CLONE_THREAD, 1), allow, refuse,
		skipUnless(unix.BPF_JEQ, unix.SYS_TGKILL, 4), load(firstArgumentField), skipUnless(unix.BPF_JEQ, pid, 1), allow, refuse)
	// The same numbers mean other calls to a 32-bit entry point.
	program := []unix.SockFilter{load(architectureField), skipUnless(unix.BPF_JEQ, architecture, uint8(len(rules)))}
	return append(append(program, rules...), refuse)
}

// filterSystemCalls puts every thread under the filter.
func filterSystemCalls() error {
	program := filterProgram(uint32(os.Getpid()))
	thread, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC,
		uintptr(unsafe.Pointer(&unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]})))
	if errno != 0 {
		return fmt.Errorf("the system call seccomp must be allowed, and the kernel needs CONFIG_SECCOMP_FILTER: %w", errno)
	}
	if thread != 0 {
		return fmt.Errorf("thread %d could not take the filter", thread)
	}
	// An outer filter can answer for seccomp with success, having done nothing.
	if _, err := unix.Open("/", unix.O_PATH, 0); !errors.Is(err, unix.ENOSYS) {
		return errors.New("the filter has no effect")
	}
	return nil
}
