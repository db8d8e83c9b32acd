package proc

// This file keeps this process in RAM.
//
// A node that runs dry drops the pages of every program, and swaps out their heaps. A daemon
// that then waits for the disk at each step sees nothing of the trouble that it is there to report.

import (
	"errors"
	"fmt"
	"os"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// LockInRAM locks the whole program, and each page of its data from when that is first used.
// Go's runtime still gives freed memory back, by mapping it anew.
func LockInRAM() error {
	// This needs CAP_SYS_RESOURCE, and is of no account with CAP_IPC_LOCK.
	limit := unix.Rlimit{Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY}
	if unix.Setrlimit(unix.RLIMIT_MEMLOCK, &limit) != nil {
		_ = unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit)
	}
	// Under a limit, a locked heap that has to grow would crash the program.
	err := errors.New("locked memory is limited")
	if limit.Cur == unix.RLIM_INFINITY || HasCapability(unix.CAP_IPC_LOCK) {
		err = os.NewSyscallError("mlockall", unix.Mlockall(unix.MCL_CURRENT|unix.MCL_FUTURE|unix.MCL_ONFAULT))
	}
	if programErr := lockProgram(); err == nil {
		return programErr
	}
	return err
}

// lockProgram reads in the code that has not run yet, since a shortage is what first calls some of it.
func lockProgram() error {
	self, err := procfs.Self()
	if err != nil {
		return err
	}
	program, programErr := self.Executable()
	mappings, mappingsErr := self.ProcMaps()
	if err := errors.Join(programErr, mappingsErr); err != nil {
		return err
	}
	for _, m := range mappings {
		if m.Pathname != program {
			continue
		}
		if _, _, errno := unix.Syscall(unix.SYS_MLOCK, m.StartAddr, m.EndAddr-m.StartAddr, 0); errno != 0 {
			return fmt.Errorf("mlock: %w", errno)
		}
	}
	return nil
}
