// Package proc reads what the kernel says of processes, and is the one reader of /proc/PID. A process can end
// at any time, so every answer is optional, and each function says whether it can block on that process's locks.
package proc

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	prometheus "github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// Self stands for this process in place of a pid.
const Self = -1

// Path is a file of a process in a mount of proc.
func Path(procfs string, pid int, file string) string {
	if pid == Self {
		return filepath.Join(procfs, "self", file)
	}
	return filepath.Join(procfs, strconv.Itoa(pid), file)
}

// Read returns a file of a process, or "". A scan reads thousands, and os.Open would add five system calls to each to try polling it.
func Read(procfs string, pid int, file string) string {
	fd, err := unix.Open(Path(procfs, pid, file), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	var text strings.Builder
	var page [4096]byte
	for {
		n, _ := unix.Read(fd, page[:])
		if n <= 0 {
			return text.String()
		}
		text.Write(page[:n])
	}
}

// PIDs lists the processes in a mount of proc.
func PIDs(procfs string) (pids []int, err error) {
	fs, err := prometheus.NewFS(procfs)
	if err != nil {
		return nil, err
	}
	all, err := fs.AllProcs()
	for _, p := range all {
		pids = append(pids, p.PID)
	}
	return pids, err
}

// Meminfo reads the node's memory.
func Meminfo(procfs string) (prometheus.Meminfo, error) {
	fs, err := prometheus.NewFS(procfs)
	if err != nil {
		return prometheus.Meminfo{}, err
	}
	return fs.Meminfo()
}

// OOMScoreAdj is nil for a process that has gone.
func OOMScoreAdj(procfs string, pid int) *int {
	adj, err := strconv.Atoi(strings.TrimSpace(Read(procfs, pid, "oom_score_adj")))
	if err != nil {
		return nil
	}
	return &adj
}

// SetOOMScoreAdj needs CAP_SYS_RESOURCE to lower a score.
func SetOOMScoreAdj(pid, adj int) error {
	return os.WriteFile(Path("/proc", pid, "oom_score_adj"), []byte(strconv.Itoa(adj)), 0)
}

// Reopen turns a handle that was opened with O_PATH into a file that can be read, if it is of the type S_IFREG
// or S_IFDIR that is asked for. Workloads choose such paths, and merely opening a device or a pipe can act or block.
func Reopen(handle int, fileType uint32) (*os.File, error) {
	var stat unix.Stat_t
	if err := unix.Fstat(handle, &stat); err != nil {
		return nil, err
	}
	if stat.Mode&unix.S_IFMT != fileType {
		return nil, errors.New("it is the wrong type of file")
	}
	return os.OpenFile(Path("/proc", Self, "fd/"+strconv.Itoa(handle)), os.O_RDONLY|unix.O_NONBLOCK, 0)
}

// ReopenFile closes a handle that was opened with O_PATH, and returns the file if it is a regular one, or nil.
func ReopenFile(handle *os.File, err error) *os.File {
	if err != nil {
		return nil
	}
	defer handle.Close()
	file, _ := Reopen(int(handle.Fd()), unix.S_IFREG)
	return file
}

// OpenInRoot opens a regular file as the process with that directory in proc sees it, or returns nil. It follows no link out of that root.
func OpenInRoot(dir, name string) *os.File {
	root, err := os.OpenRoot(dir + "/root")
	if err != nil {
		return nil
	}
	defer root.Close()
	return ReopenFile(root.OpenFile(name, unix.O_PATH, 0))
}
