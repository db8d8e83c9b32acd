package main

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/internal/proc"
)

// The kernel gives its first pid namespace this fixed name.
const hostPIDNamespace = "pid:[4026531836]"

// readingCapabilities fill the library's maps, and read processes' memory and their mapped files.
const readingCapabilities uint64 = 1<<unix.CAP_BPF | 1<<unix.CAP_SYS_PTRACE | 1<<unix.CAP_DAC_READ_SEARCH | 1<<unix.CAP_CHECKPOINT_RESTORE

// prepare refuses a place in which the library would run and name nothing.
func prepare() error {
	if namespace, err := os.Readlink("/proc/self/ns/pid"); err == nil && namespace != hostPIDNamespace {
		return errors.New("it is not in the host's pid namespace, as on a node that is a container")
	}
	for name, capability := range map[string]int{
		"CAP_BPF": unix.CAP_BPF, "CAP_SYS_PTRACE": unix.CAP_SYS_PTRACE, "CAP_CHECKPOINT_RESTORE": unix.CAP_CHECKPOINT_RESTORE,
	} {
		if !proc.HasCapability(capability) {
			return fmt.Errorf("it lacks %s", name)
		}
	}
	// The library lifts this limit whenever it makes a map, which it could not do with the capabilities that are kept.
	if err := unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY}); err != nil {
		return fmt.Errorf("it cannot lift its limit on locked memory (%w); grant CAP_SYS_RESOURCE", err)
	}
	// A critical pod's processes are all but unkillable, and a workload must not die in the unwinder's place.
	if adj := proc.OOMScoreAdj("/proc", proc.Self); adj != nil && *adj < 0 {
		return proc.SetOOMScoreAdj(proc.Self, 0)
	}
	return nil
}

// dropPrivileges gives up for good what only loading and attaching need, CAP_SYS_ADMIN above all.
func dropPrivileges() error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return fmt.Errorf("read its capabilities: %w", err)
	}
	for i := range sets {
		kept := sets[i].Permitted & uint32(readingCapabilities>>(32*i))
		sets[i] = unix.CapUserData{Effective: kept, Permitted: kept}
	}
	// Without this, root would get them all back by running a program.
	_, _, errno := syscall.AllThreadsSyscall6(unix.SYS_PRCTL, unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0, 0)
	if errno == 0 {
		_, _, errno = syscall.AllThreadsSyscall(unix.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&sets[0])), 0)
	}
	if errno != 0 {
		return fmt.Errorf("give up its capabilities: %w", errno)
	}
	return nil
}
