package profiler

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// onOneCPU keeps all of this process's threads on the CPU that it is on, until restore is called. Where that is refused, it does nothing.
//
// The library learns the layout of the kernel's stack from a program on every system call. If two of this process's
// threads are in that program at once, they spoil each other's answer, and the start fails or yields a wrong offset.
func onOneCPU() (restore func()) {
	var before, one unix.CPUSet
	var cpu uint32
	if _, _, errno := unix.RawSyscall(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&cpu)), 0, 0); errno != 0 || unix.SchedGetaffinity(0, &before) != nil {
		return func() {}
	}
	one.Set(int(cpu))
	keepTo(&one)
	return func() { keepTo(&before) }
}

func keepTo(cpus *unix.CPUSet) {
	_, _, _ = syscall.AllThreadsSyscall(unix.SYS_SCHED_SETAFFINITY, 0, unsafe.Sizeof(*cpus), uintptr(unsafe.Pointer(cpus)))
}
