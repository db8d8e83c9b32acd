// Package daemon wires `oomwhy run` together: sources into the collector, the
// collector into the journal, and the journal into everything that follows it.
package daemon

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector"
	"github.com/oomwhy/oomwhy/collector/journal"
	"github.com/oomwhy/oomwhy/collector/kube"
	"github.com/oomwhy/oomwhy/collector/ledger"
	"github.com/oomwhy/oomwhy/collector/source/probe"
	"github.com/oomwhy/oomwhy/collector/workload"
	"github.com/oomwhy/oomwhy/exporter"
	"github.com/oomwhy/oomwhy/exporter/api"
	"github.com/oomwhy/oomwhy/exporter/kubeevents"
)

// podsWait is the most that a slow API server delays the start.
const podsWait = 2 * time.Second

// Config is the flags of `run`.
type Config struct {
	Source   Source
	EBPF     bpf.KillOptions
	Pressure bool

	Socket, SocketGroup string
	Journal             journal.Options
	Web                 exporter.Options
	Limits              ledger.Limits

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
	// pods and poster are nil unless asked for.
	pods   *kube.Pods
	poster *kubeevents.Poster
	// webErr is why metrics are not served yet.
	webErr  atomic.Pointer[error]
	outputs outputs
	// wake is the collector, for the journal, which is running before there is one.
	wake atomic.Pointer[collector.Collector]
}

// Run is the daemon. It returns nil once ctx has ended and everything is stored.
func Run(ctx context.Context, config Config, stdout, stderr io.Writer) error {
	d := &daemon{config: config, log: newLogger(stderr, config.LogLevel, config.LogFormat)}
	defer d.log.close()
	hierarchy, err := cgroupfs.Open(config.Cgroupfs, config.Procfs)
	if err != nil {
		return err
	}
	defer hierarchy.Close()
	if err := d.connectKubernetes(); err != nil {
		return err
	}
	names := workload.NewDirectory(workload.Config{Rootfs: config.Rootfs, Pods: d.pods, Log: d.log.Logger})
	defer names.Close()

	// The journal's lock comes before anything that would disturb a daemon that is running.
	recovered, err := d.openJournal()
	if err != nil {
		return err
	}
	tasks := newTasks(ctx)
	defer tasks.finish(d.closeJournal)
	prepareProcess(d.log.Logger)

	d.Collector, err = collector.New(collector.Options{
		Hierarchy: hierarchy, Procfs: config.Procfs, Node: config.Kubernetes.Node, BootID: d.config.Journal.BootID,
		Names: names, Limits: config.Limits, Stream: d.journal, Log: d.log.Logger,
	})
	if err != nil {
		return err
	}
	d.wake.Store(d.Collector)
	var resume probe.Resume
	resume.Cursor, resume.Uptime = d.Restore(recovered.Checkpoint, recovered.Events, recovered.Mark)
	if err := d.serve(tasks); err != nil {
		return err
	}
	if d.pods != nil {
		tasks.start(func(ctx context.Context) error { d.pods.Run(ctx); return nil })
	}
	sources, closeSources, err := d.openSources(hierarchy, resume)
	if err != nil {
		return err
	}
	defer closeSources()
	// The kernel's BTF is most of the heap by now, and is garbage.
	debug.FreeOSMemory()

	d.follow(tasks, recovered.LastSeq, stdout)
	tasks.start(d.announce)
	d.awaitPods()
	d.Run(tasks.running, sources)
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

func (d *daemon) openJournal() (recovered journal.Recovered, err error) {
	options := &d.config.Journal
	bootID, err := os.ReadFile(filepath.Join(d.config.Procfs, "sys/kernel/random/boot_id"))
	if err != nil {
		return recovered, errors.Join(err, errors.New("--path.procfs must name a whole mount of proc"))
	}
	options.BootID, options.Node = strings.TrimSpace(string(bootID)), d.config.Kubernetes.Node
	options.RuntimeDir, options.Log = filepath.Dir(d.config.Socket), d.log.Logger
	// Before the journal makes it under the umask. Listen reports any failure.
	_ = api.MakeDir(options.RuntimeDir)
	options.Released = func() {
		if c := d.wake.Load(); c != nil {
			c.Wake()
		}
	}
	d.journal, recovered, err = journal.Open(*options)
	return recovered, err
}

func (d *daemon) closeJournal() {
	if err := d.journal.Close(); err != nil {
		d.log.Error().Err(err).Msg("the journal is not whole")
	}
}
