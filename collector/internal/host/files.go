package host

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/oomwhy/oomwhy/internal/optional"
	"github.com/oomwhy/oomwhy/internal/proc"
)

// maxCmdline leaves room for what masking takes out of the 512 bytes that are stored.
const maxCmdline = 1024

// procDir is a mount of proc. A process may end at any time, so every answer is optional.
type procDir string

// status is what a scan keeps of a process.
type status struct {
	pid, ppid                          int
	comm, cgroup                       string
	rss, anon, shmem, swap, pageTables uint64
	// hasMemory is false for kernel threads and for processes that have ended.
	hasMemory bool
}

func (p status) size() uint64 { return p.rss + p.swap + p.pageTables }

func (d procDir) path(pid int, file string) string {
	return filepath.Join(string(d), strconv.Itoa(pid), file)
}

func (d procDir) read(pid int, file string) string {
	text, _ := os.ReadFile(d.path(pid, file))
	return string(text)
}

func (d procDir) pids() (pids []int, err error) {
	file, err := os.Open(string(d))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	names, err := file.Readdirnames(-1)
	for _, name := range names {
		if n, err := strconv.Atoi(name); err == nil {
			pids = append(pids, n)
		}
	}
	return pids, err
}

func (d procDir) status(pid int) (status, bool) {
	s := proc.ReadStatus(string(d), pid)
	rss, footprint, known := s.RSS(), s.Footprint(), optional.OrZero[uint64]
	return status{
		pid: pid, ppid: s.PID("PPid"), comm: s.Name(), rss: known(rss), hasMemory: rss != nil, anon: known(footprint.AnonBytes),
		shmem: known(footprint.ShmemBytes), swap: known(footprint.SwapBytes), pageTables: known(footprint.PageTableBytes),
	}, s != ""
}

func (d procDir) oomScoreAdj(pid int) *int {
	adj, err := strconv.Atoi(strings.TrimSpace(d.read(pid, "oom_score_adj")))
	if err != nil {
		return nil
	}
	return &adj
}
