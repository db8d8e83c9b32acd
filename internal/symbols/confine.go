package symbols

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	nobody = 65534
	// secondStart follows childFlag once the child has started itself again without capabilities.
	secondStart = "--without-capabilities"
	// cpuSeconds ends a child whose parent has died or may not signal it.
	cpuSeconds = 30
	// maxStack bounds the demangler, which recurses as deep as a name tells it to.
	maxStack = 16 << 20
	// heapGoal makes the garbage collector work before the limit on memory is met.
	heapGoal = 32 << 20
)

// addressSpace is how much more than at its start a child may map. Go reserves its heap 64 MiB at a
// time, so this allows one more such arena: the heap can reach at least 64 MiB and at most 128.
// RLIMIT_DATA would not do, since the kernel lets one mapping of any size past it if it replaces a reservation.
var addressSpace uint64 = 80 << 20

// confine leaves this process able to read the files that it inherited, and to answer.
func confine() error {
	// Capabilities and no_new_privs belong to a thread.
	runtime.LockOSThread()
	runtime.GOMAXPROCS(1)
	debug.SetMaxStack(maxStack)
	debug.SetMemoryLimit(heapGoal)
	for _, step := range []struct {
		what string
		do   func() error
	}{
		{"raise oom_score_adj", becomeKillable},
		{"set no_new_privs", func() error { return unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) }},
		{"drop capabilities", dropPrivileges},
		{"limit memory and time", limitResources},
		// Otherwise another process of the same user could trace this one, and take its files.
		{"forbid tracing", func() error { return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }},
		{"filter system calls", filterSystemCalls},
	} {
		if err := step.do(); err != nil {
			return fmt.Errorf("%s: %w", step.what, err)
		}
	}
	return nil
}

// becomeKillable gives up the daemon's protection from the OOM killer. It goes no higher than 0:
// as the first victim of a shortage it would free little, and could set off a group kill of the daemon's container.
func becomeKillable() error {
	const file = "/proc/self/oom_score_adj"
	score, err := os.ReadFile(file)
	if err != nil || !strings.HasPrefix(string(score), "-") {
		return err
	}
	return os.WriteFile(file, []byte("0"), 0)
}

// capabilitySets is what capget and capset take: the low and the high 32 capabilities.
type capabilitySets [2]unix.CapUserData

func capabilityHeader() *unix.CapUserHeader {
	return &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
}

// dropPrivileges returns nil only if no thread has a capability.
func dropPrivileges() error {
	var held, none capabilitySets
	if err := unix.Capget(capabilityHeader(), &held[0]); err != nil {
		return err
	}
	const changeUser = 1<<unix.CAP_SETUID | 1<<unix.CAP_SETGID
	// This can still fail, as in a user namespace that has no such user. The steps below suffice for root.
	if held[0].Effective&changeUser == changeUser && syscall.Setgroups(nil) == nil && syscall.Setgid(nobody) == nil && syscall.Setuid(nobody) == nil {
		if err := unix.Capget(capabilityHeader(), &held[0]); err != nil {
			return err
		}
	}
	if held[0].Permitted|held[1].Permitted == 0 {
		return nil
	}
	if slices.Contains(os.Args, secondStart) {
		return errors.New("they came back after execve")
	}
	if err := unix.Capset(capabilityHeader(), &none[0]); err != nil {
		return fmt.Errorf("the system call capset must be allowed: %w", err)
	}
	// The runtime's other threads still have theirs. execve ends those threads, and under no_new_privs gives root nothing back.
	return syscall.Exec(self, append(os.Args, secondStart), nil)
}

func limitResources() error {
	statm, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return err
	}
	size, _, _ := strings.Cut(string(statm), " ")
	pages, err := strconv.ParseUint(size, 10, 64)
	if err != nil {
		return err
	}
	for resource, most := range map[int]uint64{
		unix.RLIMIT_AS:    pages*uint64(os.Getpagesize()) + addressSpace,
		unix.RLIMIT_CPU:   cpuSeconds,
		unix.RLIMIT_FSIZE: 0,
		unix.RLIMIT_CORE:  0,
	} {
		var limit unix.Rlimit
		if err := unix.Getrlimit(resource, &limit); err != nil {
			return err
		}
		most = min(most, limit.Max)
		if err := unix.Setrlimit(resource, &unix.Rlimit{Cur: most, Max: most}); err != nil {
			return fmt.Errorf("the system call prlimit64 must be allowed: %w", err)
		}
	}
	return nil
}
