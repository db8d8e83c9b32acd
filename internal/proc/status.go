package proc

import (
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/internal/mem"
)

// Status is the text of /proc/PID/status, which takes none of the locks that a stuck process holds. It is empty for a process
// that has gone. Only the fields that are asked for are parsed, since a scan reads a few of thousands of processes.
type Status string

// ReadStatus reads the status of a process in a mount of proc.
func ReadStatus(procfs string, pid int) Status { return Status(Read(procfs, pid, "status")) }

// Field is a value as the kernel wrote it, or "".
func (s Status) Field(key string) string {
	rest, first := strings.CutPrefix(string(s), key+":\t")
	if !first {
		_, rest, _ = strings.Cut(string(s), "\n"+key+":\t")
	}
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

var unescapeName = strings.NewReplacer(`\n`, "\n", `\\`, `\`)

// Name is the process's comm. It is a copy, so keeping it does not keep the whole text.
func (s Status) Name() string { return strings.Clone(unescapeName.Replace(s.Field("Name"))) }

// PID reads a field such as Tgid or PPid, and is 0 if there is none.
func (s Status) PID(key string) int {
	pid, _ := strconv.Atoi(s.Field(key))
	return pid
}

// Namespaces counts the pid namespaces from the mount's down to the process's, and gives its pid in that last one.
func (s Status) Namespaces() (count, innermostPID int) {
	pids := strings.Fields(s.Field("NStgid"))
	if len(pids) > 0 {
		innermostPID, _ = strconv.Atoi(pids[len(pids)-1])
	}
	return len(pids), innermostPID
}

// RSS is nil for a kernel thread, and for a process that has given up its memory.
func (s Status) RSS() *uint64 { return s.bytes("VmRSS") }

// PeakRSS is nil where RSS is.
func (s Status) PeakRSS() *uint64 { return s.bytes("VmHWM") }

// Footprint is what the process's memory is made of.
func (s Status) Footprint() mem.Footprint {
	return mem.Footprint{AnonBytes: s.bytes("RssAnon"), ShmemBytes: s.bytes("RssShmem"), SwapBytes: s.bytes("VmSwap"), PageTableBytes: s.bytes("VmPTE")}
}

func (s Status) bytes(key string) *uint64 {
	kib, err := strconv.ParseUint(strings.Trim(s.Field(key), " kB"), 10, 54)
	if err != nil {
		return nil
	}
	return new(kib << 10)
}

// Threads is 0 for a process that has gone.
func (s Status) Threads() int {
	count, _ := strconv.Atoi(s.Field("Threads"))
	return count
}

// Asleep says that its main thread waits for something other than a disk or memory.
func (s Status) Asleep() bool { return strings.HasPrefix(s.Field("State"), "S") }

// Dying says that the process has no memory left, or that SIGKILL is pending.
func (s Status) Dying() bool {
	thread, _ := strconv.ParseUint(s.Field("SigPnd"), 16, 64)
	shared, _ := strconv.ParseUint(s.Field("ShdPnd"), 16, 64)
	return s.RSS() == nil || (thread|shared)&(1<<(unix.SIGKILL-1)) != 0
}

// Usage is the process with its memory.
func (s Status) Usage(pid int) mem.ProcessUsage {
	return mem.ProcessUsage{Process: mem.Process{PID: pid, Comm: s.Name()}, RSSBytes: mem.OrZero(s.RSS()), Footprint: s.Footprint()}
}
