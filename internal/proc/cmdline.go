package proc

import (
	"os"

	"github.com/oomwhy/oomwhy/internal/mem"
)

// This file reads /proc/PID/cmdline, unless that could cost other processes their lives.
//
// To serve the read, the kernel holds on to the process's memory and then allocates a page. If the
// node has none and that process is the OOM killer's victim, its death frees nothing until the
// reaper comes, two seconds later. Meanwhile the kernel kills one process after another.

// Reserve is what a node must have available for a read, as a share of its memory.
type Reserve float64

const (
	// FirstRead is for a command line that is not known yet.
	FirstRead Reserve = 0.02
	// Reread is for one that is known. It is larger because little is gained, and because the
	// kernel's estimate of what is available includes some memory that it cannot reclaim.
	Reread Reserve = 0.125

	// leastReserve lasts a small node from the check to the read.
	leastReserve = 32 << 20
)

// Missing says whether the node is known to have less available than the reserve.
func (r Reserve) Missing(procfs string) bool {
	node, err := Meminfo(procfs)
	return err == nil && node.MemAvailableBytes != nil && *node.MemAvailableBytes < max(uint64(float64(mem.OrZero(node.MemTotalBytes))*float64(r)), leastReserve)
}

// ReadCmdline returns up to limit bytes, with NUL after each argument, or nothing if the process has
// ended or the reserve is missing. It can block on the process's memory lock.
func ReadCmdline(procfs string, pid, limit int, reserve Reserve) string {
	file, err := os.Open(Path(procfs, pid, "cmdline"))
	if err != nil {
		return ""
	}
	defer file.Close()
	// The check comes last, and the kernel is asked only once, so that the node has no time to fill.
	raw := make([]byte, limit)
	if reserve.Missing(procfs) {
		return ""
	}
	n, _ := file.Read(raw)
	return string(raw[:n])
}
