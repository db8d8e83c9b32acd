package daemon

import (
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"

	"github.com/rs/zerolog"
)

const (
	// oomScoreAdj is one short of unkillable, so that a daemon gone wrong cannot wedge its cgroup.
	oomScoreAdj = -999
	// The heap is small and changes little, so collecting early is cheap.
	gcPercent = 25
	// The work is one loop; each further processor costs memory.
	processors = 2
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
	if os.Getenv("GOMAXPROCS") == "" && runtime.GOMAXPROCS(0) > processors {
		runtime.GOMAXPROCS(processors)
	}
}

func lowerOOMScore() error {
	const file = "/proc/self/oom_score_adj"
	text, _ := os.ReadFile(file)
	if now, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil && now <= oomScoreAdj {
		return nil
	}
	return os.WriteFile(file, []byte(strconv.Itoa(oomScoreAdj)), 0)
}
