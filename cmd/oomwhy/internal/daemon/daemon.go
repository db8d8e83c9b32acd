// Package daemon wires `oomwhy run` together: sources into the collector, the
// collector into the journal, and the journal into everything that follows it.
// It also holds `oomwhy doctor`, which finds out what a host supports by trying the same steps.
package daemon

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector"
	"github.com/oomwhy/oomwhy/collector/cmdline"
	"github.com/oomwhy/oomwhy/collector/history"
	"github.com/oomwhy/oomwhy/collector/journal"
	"github.com/oomwhy/oomwhy/collector/kube"
	"github.com/oomwhy/oomwhy/collector/ledger"
	"github.com/oomwhy/oomwhy/collector/workload"
	"github.com/oomwhy/oomwhy/exporter"
	"github.com/oomwhy/oomwhy/exporter/output/kubeevents"
	"github.com/oomwhy/oomwhy/internal/proc"
)

// podsWait is the most that a slow API server delays the start.
const podsWait = 2 * time.Second

// Config is the flags of `run`.
type Config struct {
	Source     Source
	EBPF       bpf.KillOptions
	Pressure   bool
	Cmdlines   cmdline.Mode
	WarnBefore time.Duration
	Profile    bool
	Unwinder   string

	Socket, SocketGroup string
	Journal             journal.Options
	Web                 exporter.Options
	Limits              ledger.Limits
	Receivers           Receivers

	// Kubernetes.Node names the node in events, with or without Kubernetes.
	Kubernetes                           kube.Config
	KubernetesRequests, KubernetesEvents bool

	Cgroupfs, Procfs, Rootfs string
	LogLevel                 zerolog.Level
	LogFormat                string
}

// daemon is what the servers report on: the collector, and the parts around it.
type daemon struct {
	*collector.Collector
	config  Config
	log     *logger
	journal *journal.Journal
	history *history.Writer
	// pods and poster are nil unless asked for.
	pods   *kube.Pods
	poster *kubeevents.Poster
	// webErr is why metrics are not served yet.
	webErr  atomic.Pointer[error]
	outputs outputs
	// hostErr is a lasting trouble with the host's mounts.
	hostErr error
	// residentErr is why the daemon is not locked in RAM.
	residentErr error
	// waitingFor is the slow step that the start is at.
	waitingFor atomic.Pointer[string]
}

// stream is the collector's journal, which opens after the collector is made.
type stream struct{ *journal.Journal }

// Run is the daemon. It returns nil once ctx has ended and everything is stored.
func Run(ctx context.Context, config Config, stdout, stderr io.Writer) error {
	d := &daemon{config: config, log: newLogger(stderr, config.LogLevel, config.LogFormat)}
	defer d.log.close()
	hierarchy, err := openCgroups(config.Cgroupfs, config.Procfs)
	if err != nil {
		return err
	}
	defer hierarchy.Close()
	d.hostErr = partialTree(hierarchy)
	d.config.Journal.BootID, err = readBootID(config.Procfs)
	if err != nil {
		return err
	}
	if err := d.connectKubernetes(); err != nil {
		return err
	}
	names := workload.NewDirectory(workload.Config{Rootfs: config.Rootfs, Pods: d.pods, Log: d.log.Logger})
	defer names.Close()
	var stored stream
	historyDir := history.In(config.Journal.Dir)
	historyDir.BootID = d.config.Journal.BootID
	d.history = history.NewWriter(historyDir)
	d.Collector, err = collector.New(collector.Options{
		Hierarchy: hierarchy, Procfs: config.Procfs, Node: config.Kubernetes.Node, BootID: d.config.Journal.BootID,
		Names: names, Pods: d.pods, Limits: config.Limits, Stream: &stored, Log: d.log.Logger, Cmdlines: config.Cmdlines,
		WarnBefore: config.WarnBefore, History: d.history,
		JournalBytes: cmp.Or(config.Journal.MaxBytes, journal.DefaultMaxBytes), JournalAge: cmp.Or(config.Journal.MaxAge, journal.DefaultMaxAge),
	})
	if err != nil {
		return fmt.Errorf("%w; name the host's with --path.procfs", err)
	}
	return d.run(ctx, hierarchy, &stored, stdout)
}

// run attaches the sources before it waits for the disk, so that the kernel keeps the kills of that time.
func (d *daemon) run(ctx context.Context, hierarchy *cgroupfs.Hierarchy, stored *stream, stdout io.Writer) error {
	// This has every thread make a system call, so it must come before any can hang on the disk.
	prepareProcess(d.log.Logger)
	opened, tasks := d.openJournal(), newTasks(ctx)
	defer tasks.finish(func() {
		if err := opened.close(); err != nil {
			d.log.Error().Err(err).Msg("the journal is not whole")
		}
	})
	if err := opened.refusal(); err != nil {
		return err
	}
	if d.pods != nil {
		tasks.start(func(ctx context.Context) error { d.pods.Run(ctx); return nil })
	}
	sources, err := d.openSources(hierarchy)
	if err != nil {
		return err
	}
	defer sources.close()
	sources.Unwinder, sources.NoUnwinder = d.config.Unwinder, whyNoUnwinder(d.config.Unwinder)
	// The kernel's BTF is most of the heap by now, and is garbage.
	debug.FreeOSMemory()
	if err := proc.LockInRAM(); err != nil {
		d.residentErr = fmt.Errorf("%w; grant CAP_IPC_LOCK, or start it after `ulimit -l unlimited`", err)
	}

	if !d.await(ctx, "the state directory "+d.config.Journal.Dir+" to answer", opened.done) {
		return nil
	}
	if opened.err != nil {
		return opened.err
	}
	d.journal, stored.Journal = opened.journal, opened.journal
	if err := d.serve(tasks); err != nil {
		return err
	}
	resume, restored := d.restore(tasks.running, opened.recovered)
	if !restored {
		return tasks.failure()
	}
	sources.resume(resume)

	d.follow(tasks, opened.recovered.LastSeq, stdout)
	tasks.start(d.announce)
	tasks.start(func(ctx context.Context) error { d.history.Run(ctx); return nil })
	d.awaitPods()
	d.Run(tasks.running, sources.Sources)
	return tasks.failure()
}

func (d *daemon) connectKubernetes() error {
	if !d.config.KubernetesRequests && !d.config.KubernetesEvents {
		return nil
	}
	client, err := kube.NewClient(d.config.Kubernetes)
	if err != nil {
		return err
	}
	if d.config.KubernetesRequests {
		d.pods = kube.NewPods(client, d.log.Logger)
	}
	if d.config.KubernetesEvents {
		d.poster = kubeevents.New(client, d.pods, d.config.Kubernetes.Node, d.log.Logger)
	}
	return nil
}

// awaitPods gives the kills that were pinned during a restart their exact requests.
func (d *daemon) awaitPods() {
	if d.pods != nil {
		select {
		case <-d.pods.Tried():
		case <-time.After(podsWait):
		}
	}
}
