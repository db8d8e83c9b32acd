package daemon

import (
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/internal/proc"
)

const (
	// oomScoreAdj is one short of unkillable, so that a daemon gone wrong cannot wedge its cgroup.
	oomScoreAdj = -999
	// The heap is small and changes little, so collecting early is cheap.
	gcPercent = 25
	// The work is one loop; a second processor mostly looks for work.
	processors = 1
	// While any goroutine works, Go's monitor thread wakes every 20 µs, which can cost more than the work.
	timerSlack = 2 * time.Millisecond
)

// prepareProcess fits the process for a node in trouble.
func prepareProcess(log zerolog.Logger) {
	// A reader of stdout that goes away must not take the daemon with it.
	signal.Ignore(syscall.SIGPIPE)
	if err := lowerOOMScore(); err != nil {
		log.Warn().Err(err).Msg("the daemon may be killed in a host OOM; grant CAP_SYS_RESOURCE")
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(processors)
	}
	// The kernel would merge a sparse heap into huge pages, adding a third to the RSS.
	_ = unix.Prctl(unix.PR_SET_THP_DISABLE, 1, 0, 0, 0)
	// A build with cgo refuses, and only uses more CPU.
	_, _, _ = syscall.AllThreadsSyscall(syscall.SYS_PRCTL, syscall.PR_SET_TIMERSLACK, uintptr(timerSlack), 0)
}

func lowerOOMScore() error {
	if now := proc.OOMScoreAdj("/proc", proc.Self); now != nil && *now <= oomScoreAdj {
		return nil
	}
	return proc.SetOOMScoreAdj(proc.Self, oomScoreAdj)
}
