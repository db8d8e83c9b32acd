package daemon

import (
	"context"
	"runtime/debug"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"
)

// longestSilence is a little more than the loop of an idle node sleeps.
const longestSilence = 7 * time.Second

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
	_, _ = systemd.SdNotify(false, systemd.SdNotifyReady+"\nSTATUS=")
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
		if time.Since(d.LastBeat()) < max(limit/3, longestSilence) {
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
	for _, warning := range append(health.Warnings, d.healthProblems()...) {
		d.log.Warn().Msg(warning)
	}
	d.log.Info().Str("socket", d.config.Socket).Str("metrics", d.config.Web.Address).Msg("ready")
}
