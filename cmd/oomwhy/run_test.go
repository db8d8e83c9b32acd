package main

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
)

// parseRun takes the flags as far as the daemon's configuration. It has no way
// to start the daemon, even if a check is missing.
func parseRun(args ...string) (*runFlags, error) {
	f, cmd := &runFlags{ringSize: 1 << 20, journalSize: 64 << 20}, &cobra.Command{}
	f.register(cmd)
	if err := cmd.ParseFlags(args); err != nil {
		return nil, err
	}
	return f, f.complete()
}

func TestRunRefusesBadFlagsWithTheFix(t *testing.T) {
	for arg, fix := range map[string]string{
		"--source=bpf":                        "auto, ebpf or fallback",
		"--source=":                           "auto, ebpf or fallback",
		"--ebpf.attach=uprobe":                "auto, fentry, kprobe or tracepoint",
		"--log.level=loud":                    "debug, info, warn or error",
		"--log.format=xml":                    "auto, console or json",
		"--ebpf.ring-size=3M":                 "a power of two",
		"--ebpf.ring-size=1K":                 "such as 1M",
		"--ebpf.ring-size=4G":                 "to 1G",
		"--ebpf.ring-size=lots":               "64M",
		"--journal.max-size=1K":               "at least 64K",
		"--journal.max-age=0":                 "such as 30d",
		"--metrics.max-workloads=0":           "at least 1",
		"--warn-before=-1s":                   "0 for no warnings",
		"--metrics.retention=-1s":             "such as 1h",
		"--path.rootfs=/nope":                 "does not exist",
		"--path.rootfs=/dev/null":             "not a directory",
		"--path.procfs=/nope":                 "a mount of proc",
		"--path.cgroupfs=/nope":               "usually /sys/fs/cgroup",
		"--web.config.file=/":                 "it is a directory",
		"--kubernetes.token-file=/nope":       "does not exist",
		"--kubernetes.ca-file=/nope":          "does not exist",
		"--userspace-killers=earlyoom nohang": "put commas",
		"--socket=":                           "leave them out",
		"--state-dir=":                        "leave them out",
		"--userspace-killers=" + strings.Repeat("a,", 64) + "a": "at most 64",
	} {
		flag, _, _ := strings.Cut(arg, "=")
		if _, err := parseRun(arg, "--kubernetes.events"); err == nil || !strings.Contains(err.Error(), flag) || !strings.Contains(err.Error(), fix) {
			t.Errorf("%s gives %v, want the flag and %q", arg, err, fix)
		}
	}
}

func TestRunTakesValuesAsPeopleTypeThem(t *testing.T) {
	f, err := parseRun("--userspace-killers", "earlyoom, nohang", "--journal.max-age", "1w", "--metrics.retention", "1d12h")
	if err != nil || !slices.Equal(f.EBPF.Killers, []string{"earlyoom", "nohang"}) || f.Journal.MaxAge != 168*time.Hour || f.Limits.Retention != 36*time.Hour {
		t.Errorf("got %+v, %v", f, err)
	}
}

func TestRunDefaults(t *testing.T) {
	flags := newRunCommand().Flags()
	for name, want := range map[string]string{
		"source": "auto", "ebpf.attach": "auto", "pressure": "true", "userspace-killers": "[systemd-oomd,oomd,earlyoom]",
		"kubernetes.requests": "false", "kubernetes.events": "false", "node-name": "",
		"metrics.max-workloads": "20000", "metrics.retention": "1h", "warn-before": "10m", "journal.max-age": "30d", "journal.max-size": "64M",
		"cmdline": "redacted", "socket-group": "", "socket": "/run/oomwhy/oomwhy.sock", "state-dir": "/var/lib/oomwhy", "pin-dir": "",
		"web.listen-address": "127.0.0.1:9733", "web.config.file": "",
		"path.cgroupfs": "", "path.procfs": "/proc", "path.rootfs": "/", "log.level": "info", "log.format": "auto",
	} {
		if flag := flags.Lookup(name); flag == nil || flag.DefValue != want {
			t.Errorf("--%s is %+v, want a default of %q", name, flag, want)
		}
	}
	f, err := parseRun()
	if host, _ := os.Hostname(); err != nil || f.Kubernetes.Node != host || f.Limits.MaxDead != 2000 || f.LogLevel != zerolog.InfoLevel {
		t.Errorf("got %+v, %v", f, err)
	}
}

func TestRunFlagsReachTheConfiguration(t *testing.T) {
	f, err := parseRun("--node-name=n1", "--log.level=debug", "--ebpf.ring-size=1G", "--journal.max-size=64K",
		"--metrics.max-workloads=1", "--userspace-killers=", "--pressure=false")
	if err != nil || f.Kubernetes.Node != "n1" || f.LogLevel != zerolog.DebugLevel || f.EBPF.RingBytes != 1<<30 || f.Journal.MaxBytes != 64<<10 ||
		f.Limits.MaxLive != 1 || f.Limits.MaxDead != 1 || len(f.EBPF.Killers) != 0 || f.Pressure {
		t.Errorf("got %+v, %v", f, err)
	}
}
