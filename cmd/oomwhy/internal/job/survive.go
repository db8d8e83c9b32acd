package job

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/internal/mem"
	"github.com/oomwhy/oomwhy/internal/proc"
)

// A job can fill the memory that it shares with exec and still be the smaller
// process, as one that writes to tmpfs is. exec must then not be the OOM killer's
// choice, and must finish its work in a cgroup that the job's death leaves full.
const (
	// The range of oom_score_adj.
	neverKilled, killedFirst = -1000, 1000
	// expectedGrowth is what exec may add to its resident memory while the job runs.
	expectedGrowth = 8 << 20
	// roomForExec is about what exec itself takes of a shared limit.
	roomForExec = 20 << 20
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
	shared := new(uint64(host.Unit) * host.Totalram)
	for _, d := range g.home.andAncestors() {
		if g.dirs[memory].within(d) {
			shared = lowest(shared, orUnset(d.cgroup().Limit()))
		}
	}
	return *shared
}

// outrank makes the OOM killer take the job's processes before exec. The
// launcher must have started already, or it would inherit exec's new score.
// It says whether exec is now safe from the OOM killer, or only its next choice.
func outrank(launcherPID int, shared uint64) (safe bool) {
	if proc.SetOOMScoreAdj(proc.Self, neverKilled) == nil {
		return true
	}
	// Lowering a score needs CAP_SYS_RESOURCE, but anyone may raise one.
	resident := mem.OrZero(proc.ReadStatus("/proc", proc.Self).RSS())
	// If this fails too, the job is still worth running.
	_ = proc.SetOOMScoreAdj(launcherPID, scoreAbove(mem.OrZero(proc.OOMScoreAdj("/proc", proc.Self)), resident+expectedGrowth, shared))
	return false
}

// canFill says whether a job with that limit, which may be nil, can leave exec no room in the memory that they share.
func canFill(limit *uint64, shared uint64) bool {
	return limit == nil || *limit > shared-min(shared, roomForExec)
}

// scoreAbove is the lowest oom_score_adj at which a process with no memory is
// killed before one with this adj and resident size. The kernel counts each
// point as a thousandth of the memory that ran out.
func scoreAbove(adj int, resident, shared uint64) int {
	return min(adj+int(resident*1000/max(shared, 1))+1, killedFirst)
}

// reserve is memory that exec holds while the job runs, and gives back to have
// room for the report and the clean-up.
type reserve struct {
	// fd is an unmapped file, which does not count towards exec's OOM score.
	fd   int
	size int64
	// program is exec's own file, locked in memory, or nil.
	program []byte
}

// lockProgram keeps the job from pushing exec's code out of memory, which would
// leave no room to read it back. It locks nothing past most or RLIMIT_MEMLOCK.
func lockProgram(most uint64) []byte {
	file, err := os.Open("/proc/self/exe")
	if err != nil {
		return nil
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || uint64(info.Size()) > most {
		return nil
	}
	program, err := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil
	}
	// Where this is refused, the mapping takes no memory.
	_ = unix.Mlock(program)
	return program
}

// newReserve gives an empty reserve where the kernel refuses one.
func newReserve(shared uint64) *reserve {
	program := lockProgram(shared / 2)
	fd, err := unix.MemfdCreate("oomwhy-reserve", unix.MFD_CLOEXEC)
	if err != nil {
		return &reserve{fd: -1, program: program}
	}
	// Unlike fallocate, a write is not undone by the signals that Go sends itself.
	page, r := make([]byte, unix.Getpagesize()), &reserve{fd: fd, program: program}
	for range min(maxReserve, shared/reserveShare) / uint64(len(page)) {
		if _, err := unix.Write(fd, page); err != nil {
			break
		}
		r.size += int64(len(page))
	}
	return r
}

// releaseHalf needs no memory itself. The other half is kept from what may be left of the job.
func (r *reserve) releaseHalf() {
	if r.fd >= 0 {
		_ = unix.Ftruncate(r.fd, r.size/2)
	}
}

// release needs no memory itself, and does nothing the second time.
func (r *reserve) release() {
	if r.fd >= 0 {
		_ = unix.Close(r.fd)
		r.fd = -1
	}
	if r.program != nil {
		_ = unix.Munmap(r.program)
		r.program = nil
	}
}
