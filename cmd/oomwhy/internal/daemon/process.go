package daemon

import (
	"context"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"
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

// announce tells the log and systemd when the daemon is ready, and then feeds
// systemd's watchdog for as long as the collector's loop runs.
func (d *daemon) announce(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case <-d.Started():
	}
	d.logStatus(ctx)
	debug.FreeOSMemory()
	// These do nothing without systemd.
	_, _ = systemd.SdNotify(false, systemd.SdNotifyReady)
	limit, _ := systemd.SdWatchdogEnabled(false)
	if limit <= 0 {
		return nil
	}
	ticker := time.NewTicker(limit / 3)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		if time.Since(d.LastBeat()) < max(limit/3, 2*time.Second) {
			_, _ = systemd.SdNotify(false, systemd.SdNotifyWatchdog)
		}
	}
}

func (d *daemon) logStatus(ctx context.Context) {
	health, err := d.Health(ctx)
	if err != nil {
		return
	}
	for _, s := range health.Sources {
		entry := d.log.Info()
		if s.Cause != "" {
			entry = d.log.Warn().Str("cause", s.Cause)
		}
		entry.Str("signal", string(s.Signal)).Str("source", string(s.Source)).Str("detail", s.Detail).Bool("up", s.Up).Msg("watching")
	}
	for _, warning := range append(health.Warnings, d.warnings()...) {
		d.log.Warn().Msg(warning)
	}
	d.log.Info().Str("socket", d.config.Socket).Str("metrics", d.config.Web.Address).Msg("ready")
}
