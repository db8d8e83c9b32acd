package main

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"os"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/cmd/internal/cli"
	"github.com/oomwhy/oomwhy/cmd/oomwhy/internal/daemon"
	"github.com/oomwhy/oomwhy/collector/cmdline"
	"github.com/oomwhy/oomwhy/collector/journal"
	"github.com/oomwhy/oomwhy/internal/unwind"
)

var (
	sourceChoices    = []daemon.Source{daemon.Auto, daemon.EBPF, daemon.Fallback}
	attachChoices    = []bpf.Attach{bpf.Auto, bpf.Fentry, bpf.Kprobe, bpf.Tracepoint}
	cmdlineChoices   = []cmdline.Mode{cmdline.Redacted, cmdline.Full, cmdline.Off}
	logLevelChoices  = []string{"debug", "info", "warn", "error"}
	logFormatChoices = []string{"auto", "console", "json"}
)

type runFlags struct {
	daemon.Config
	ringSize, journalSize cli.Size
	logLevel              string
}

func newRunCommand() *cobra.Command {
	f := runFlags{ringSize: 1 << 20, journalSize: journal.DefaultMaxBytes}
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the daemon",
		Long:  "Watch this node for OOM kills and memory pressure. Events go to stdout as JSON Lines, logs to stderr.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := f.complete(); err != nil {
				return err
			}
			return daemon.Run(cmd.Context(), f.Config, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	f.register(cmd)
	f.registerOutputs(cmd)
	cli.CompleteChoices(cmd, "source", sourceChoices)
	cli.CompleteChoices(cmd, "ebpf.attach", attachChoices)
	cli.CompleteChoices(cmd, "cmdline", cmdlineChoices)
	cli.CompleteChoices(cmd, "log.level", logLevelChoices)
	cli.CompleteChoices(cmd, "log.format", logFormatChoices)
	return cmd
}

func (f *runFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar((*string)(&f.Source), "source", string(daemon.Auto), "auto, ebpf (fail instead of falling back) or fallback")
	flags.StringVar((*string)(&f.EBPF.Attach), "ebpf.attach", string(bpf.Auto), "auto, fentry, kprobe or tracepoint")
	flags.Var(&f.ringSize, "ebpf.ring-size", "room for kills that are not yet stored, a power of two; each takes 1 to 6 KiB")
	flags.StringVar(&f.EBPF.PinDir, "pin-dir", "", "keep recording kills while the daemon is down, pinned here (such as "+defaultPinDir+")")
	flags.Var(cli.NewList(&f.EBPF.Killers, "systemd-oomd", "oomd", "earlyoom"), "userspace-killers", "process names whose signals are memory kills; empty for none")
	flags.StringVar((*string)(&f.Cmdlines), "cmdline", string(cmdline.Redacted), "command lines in events: redacted (only what is known to be harmless), full or off")
	flags.BoolVar(&f.Pressure, "pressure", true, "count memory pressure and report its episodes")
	flags.Var(cli.NewDuration(&f.WarnBefore, 10*time.Minute), "warn-before", "warn when growing memory will reach its limit within this long; 0 for no warnings")
	flags.BoolVar(&f.Profile, "profile", true, "sample the stacks of workloads that grow towards a limit, to say which code took the memory")
	flags.StringVar(&f.Unwinder, "profile.unwinder", unwind.Socket, "where oomwhy-unwinder listens, which names the code of scripts and of programs without frame pointers")

	flags.StringVar(&f.Socket, "socket", defaultSocket, "where status and events are served")
	flags.StringVar(&f.SocketGroup, "socket-group", "", "a group that may use the socket (default root only)")
	flags.StringVar(&f.Journal.Dir, "state-dir", defaultStateDir, "where the journal and the history are kept")
	flags.Var(&f.journalSize, "journal.max-size", "the most that the journal may take")
	flags.Var(cli.NewDuration(&f.Journal.MaxAge, journal.DefaultMaxAge), "journal.max-age", "how long events are kept")

	flags.StringVar(&f.Web.Address, "web.listen-address", "127.0.0.1:9733", "where metrics are served; empty for nowhere")
	flags.StringVar(&f.Web.WebConfigFile, "web.config.file", "", "exporter-toolkit's file for TLS and basic auth")
	flags.IntVar(&f.Limits.MaxLive, "metrics.max-workloads", 20000, "the most live workloads with series of their own; a tenth as many dead ones are kept")
	flags.Var(cli.NewDuration(&f.Limits.Retention, time.Hour), "metrics.retention", "how long a dead workload that had an event keeps its series")

	flags.StringVar(&f.Kubernetes.Node, "node-name", "", "this node's name (default the host name)")
	flags.BoolVar(&f.KubernetesRequests, "kubernetes.requests", false, "read exact requests, owners and evictions from this node's pods")
	flags.BoolVar(&f.KubernetesEvents, "kubernetes.events", false, "put a Warning on a pod for each kill in it")
	flags.StringVar(&f.Kubernetes.Server, "kubernetes.server", "", "the API server's URL (default in-cluster)")
	flags.StringVar(&f.Kubernetes.TokenFile, "kubernetes.token-file", "", "a bearer token, read again as it rotates (default in-cluster)")
	flags.StringVar(&f.Kubernetes.CAFile, "kubernetes.ca-file", "", "the API server's certificate authority (default in-cluster)")

	registerPaths(cmd, &f.Cgroupfs, &f.Procfs)
	flags.StringVar(&f.Rootfs, "path.rootfs", "/", "the host's root, where container runtimes keep their state")
	flags.StringVar(&f.logLevel, "log.level", "info", "debug, info, warn or error")
	flags.StringVar(&f.LogFormat, "log.format", "auto", "console, json, or auto: console on a terminal")
}

func registerPaths(cmd *cobra.Command, cgroupfs, procfs *string) {
	cmd.Flags().StringVar(cgroupfs, "path.cgroupfs", "", "the host's cgroup mount (default found from mountinfo)")
	cmd.Flags().StringVar(procfs, "path.procfs", "/proc", "the host's proc mount")
}

// complete refuses bad values, and fills in the configuration's derived ones.
func (f *runFlags) complete() error {
	_, sourceErr := cli.CheckChoices("source", sourceChoices, string(f.Source))
	_, attachErr := cli.CheckChoices("ebpf.attach", attachChoices, string(f.EBPF.Attach))
	_, cmdlineErr := cli.CheckChoices("cmdline", cmdlineChoices, string(f.Cmdlines))
	_, levelErr := cli.CheckChoices("log.level", logLevelChoices, f.logLevel)
	_, formatErr := cli.CheckChoices("log.format", logFormatChoices, f.LogFormat)
	if err := cmp.Or(sourceErr, attachErr, cmdlineErr, levelErr, formatErr, f.checkBounds(), f.checkPaths(), f.completeOutputs()); err != nil {
		return err
	}
	f.LogLevel, _ = zerolog.ParseLevel(f.logLevel)
	f.EBPF.RingBytes, f.Journal.MaxBytes = uint32(f.ringSize), int64(f.journalSize)
	f.Limits.MaxDead = max(f.Limits.MaxLive/10, 1)
	if f.Kubernetes.Node != "" {
		return nil
	}
	var err error
	f.Kubernetes.Node, err = os.Hostname()
	return err
}

// checkPaths covers what the daemon reads. What it writes, it makes.
func (f *runFlags) checkPaths() error {
	const directory, file = true, false
	err := cmp.Or(
		checkPath("path.rootfs", f.Rootfs, directory, "the directory where the host's root is mounted"),
		checkPath("path.procfs", f.Procfs, directory, "a mount of proc"),
		checkPath("path.cgroupfs", f.Cgroupfs, directory, "the host's cgroup mount, usually /sys/fs/cgroup"))
	if f.Web.Address != "" {
		err = cmp.Or(err, checkPath("web.config.file", f.Web.WebConfigFile, file, "an exporter-toolkit configuration file"))
	}
	if f.KubernetesRequests || f.KubernetesEvents {
		err = cmp.Or(err,
			checkPath("kubernetes.token-file", f.Kubernetes.TokenFile, file, "a file that holds a bearer token"),
			checkPath("kubernetes.ca-file", f.Kubernetes.CAFile, file, "a file that holds the cluster's CA certificate"))
	}
	return err
}

func (f *runFlags) checkBounds() error {
	switch page := os.Getpagesize(); {
	case bits.OnesCount64(uint64(f.ringSize)) != 1 || uint64(f.ringSize) < uint64(page) || f.ringSize > 1<<30:
		return fmt.Errorf("--ebpf.ring-size must be a power of two from %dK to 1G, such as 1M", page>>10)
	case f.journalSize < 64<<10 || f.journalSize > 1<<50:
		return errors.New("--journal.max-size must be at least 64K, such as 64M")
	case f.Journal.MaxAge <= 0:
		return errors.New("--journal.max-age must be above zero, such as 30d")
	case f.Limits.MaxLive < 1:
		return errors.New("--metrics.max-workloads must be at least 1")
	case f.WarnBefore < 0:
		return errors.New("--warn-before cannot be negative: use a duration such as 10m, or 0 for no warnings")
	case f.Limits.Retention < 0:
		return errors.New("--metrics.retention cannot be negative: use a duration such as 1h")
	case len(f.EBPF.Killers) > bpf.MaxKillers:
		return fmt.Errorf("--userspace-killers takes at most %d names", bpf.MaxKillers)
	case f.Socket == "" || f.Journal.Dir == "":
		return errors.New("--socket and --state-dir cannot be empty: leave them out for the defaults")
	}
	return nil
}
