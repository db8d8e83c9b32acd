package job

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// A job can fill the memory that it shares with exec and still be the smaller
// process, as one that writes to tmpfs is. exec must then not be the OOM killer's
// choice, and must finish its work in a cgroup that the job's death leaves full.
const (
	// The range of oom_score_adj.
	neverKilled, killedFirst = -1000, 1000
	// expectedGrowth is what exec may add to its resident memory while the job runs.
	expectedGrowth = 8 << 20
	// maxReserve is several times what exec needs after the job's end.
	maxReserve = 2 << 20
	// The reserve takes at most one part in reserveShare of a small limit.
	reserveShare = 16
)

// sharedMemory is the lowest visible limit that binds both exec and its job, or
// the host's memory.
func (g *group) sharedMemory() uint64 {
	var host unix.Sysinfo_t
	// It fails only for a bad pointer.
	_ = unix.Sysinfo(&host)
	shared := new(uint64(host.Unit) * uint64(host.Totalram))
	for _, d := range g.home.andAncestors() {
		if g.dirs[memory].within(d) {
			shared = lowest(shared, orUnset(d.cgroup().Limit()))
		}
	}
	return *shared
}

// outrank makes the OOM killer take the job's processes before exec. The
// launcher must have started already, or it would inherit exec's new score.
func outrank(launcherPID int, shared uint64) {
	if setOOMScoreAdj("self", neverKilled) == nil {
		return
	}
	// Lowering a score needs CAP_SYS_RESOURCE, but anyone may raise one.
	residentKiB, _ := strconv.ParseUint(ownStatus("VmRSS"), 10, 64)
	// If this fails too, the job is still worth running.
	_ = setOOMScoreAdj(strconv.Itoa(launcherPID), scoreAbove(oomScoreAdj("self"), residentKiB<<10+expectedGrowth, shared))
}

// scoreAbove is the lowest oom_score_adj at which a process with no memory is
// killed before one with this adj and resident size. The kernel counts each
// point as a thousandth of the memory that ran out.
func scoreAbove(adj int, resident, shared uint64) int {
	return min(adj+int(resident*1000/max(shared, 1))+1, killedFirst)
}

// reserve is memory that exec holds while the job runs, and gives back to have
// room for the report and the clean-up. It is an unmapped file, so it does not
// count towards exec's OOM score.
type reserve struct{ fd int }

// newReserve gives an empty reserve where the kernel refuses one.
func newReserve(shared uint64) *reserve {
	fd, err := unix.MemfdCreate("oomwhy-reserve", unix.MFD_CLOEXEC)
	if err != nil {
		return &reserve{-1}
	}
	// Unlike fallocate, a write is not undone by the signals that Go sends itself.
	page := make([]byte, unix.Getpagesize())
	for range min(maxReserve, shared/reserveShare) / uint64(len(page)) {
		if _, err := unix.Write(fd, page); err != nil {
			break
		}
	}
	return &reserve{fd}
}

// release needs no memory itself, and does nothing the second time.
func (r *reserve) release() {
	if r.fd >= 0 {
		_ = unix.Close(r.fd)
		r.fd = -1
	}
}
