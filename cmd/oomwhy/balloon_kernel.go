package main

import "golang.org/x/sys/unix"

// balloonKernel is the Host that maps anonymous memory, outside Go's heap.
type balloonKernel struct{}

// HasSwap errs towards true: locking without swap does no harm.
func (balloonKernel) HasSwap() bool {
	var info unix.Sysinfo_t
	return unix.Sysinfo(&info) != nil || info.Totalswap > 0
}

// Map reserves no swap, so that a step larger than the host is killed like any other.
func (balloonKernel) Map(size int) ([]byte, error) {
	return unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
}

// Lock keeps block out of swap.
func (balloonKernel) Lock(block []byte) error { return unix.Mlock(block) }

// Populate saves a fault for each page from Linux 5.14 on, and does nothing before.
func (balloonKernel) Populate(block []byte) { _ = unix.Madvise(block, unix.MADV_POPULATE_WRITE) }
