package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/journal"
	"github.com/oomwhy/oomwhy/collector/source/probe"
	"github.com/oomwhy/oomwhy/exporter/api"
)

const (
	// refusalWait gives the journal time to refuse a second daemon before that one attaches anything.
	refusalWait = 500 * time.Millisecond
	// A step of the start is reported once it has taken firstReport, and then every laterReports.
	firstReport  = time.Second
	laterReports = 10 * time.Second
)

// await waits for a step of the start, and says so if it takes long. It returns false if ctx ends first.
func (d *daemon) await(ctx context.Context, what string, done <-chan struct{}) bool {
	d.waitingFor.Store(&what)
	defer d.waitingFor.Store(nil)
	began := time.Now()
	for pause := firstReport; ; pause = laterReports {
		select {
		case <-done:
			return true
		case <-ctx.Done():
			return false
		case <-time.After(pause):
		}
		d.log.Warn().Str("waited", time.Since(began).Round(time.Second).String()).Msg("waiting for " + what + "; the sources are attached")
		// Killing the daemon for a slow start would only make it start again from the beginning.
		_, _ = systemd.SdNotify(false, fmt.Sprintf("STATUS=Waiting for %s\nEXTEND_TIMEOUT_USEC=%d", what, (3*laterReports).Microseconds()))
	}
}

// Ready adds what the start is waiting for.
func (d *daemon) Ready() error {
	err := d.Collector.Ready()
	if what := d.waitingFor.Load(); err != nil && what != nil {
		return fmt.Errorf("%w: it is waiting for %s", err, *what)
	}
	return err
}

func readBootID(procfs string) (string, error) {
	id, err := os.ReadFile(filepath.Join(procfs, "sys/kernel/random/boot_id"))
	if err != nil {
		return "", errors.Join(err, errors.New("--path.procfs must name a whole mount of proc"))
	}
	return strings.TrimSpace(string(id)), nil
}

// opening is a journal that is being opened. Its other fields may be read once done is closed.
type opening struct {
	done      chan struct{}
	journal   *journal.Journal
	recovered journal.Recovered
	err       error
}

// openJournal returns at once, since a disk can hang for ever.
func (d *daemon) openJournal() *opening {
	options := d.config.Journal
	options.Node, options.Log = d.config.Kubernetes.Node, d.log.Logger
	options.RuntimeDir, options.Released = filepath.Dir(d.config.Socket), d.Wake
	o := &opening{done: make(chan struct{})}
	go func() {
		defer close(o.done)
		// Before the journal makes it under the umask. Listen reports any failure.
		_ = api.MakeDir(options.RuntimeDir)
		o.journal, o.recovered, o.err = journal.Open(options)
	}()
	return o
}

// refusal is the journal's error, if it comes promptly.
func (o *opening) refusal() error {
	select {
	case <-o.done:
		return o.err
	case <-time.After(refusalWait):
		return nil
	}
}

// close closes the journal if it has opened.
func (o *opening) close() error {
	select {
	case <-o.done:
		if o.err == nil {
			return o.journal.Close()
		}
	default:
	}
	return nil
}

// restore replays the journal into the collector. It returns false if ctx ends first.
func (d *daemon) restore(ctx context.Context, recovered journal.Recovered) (probe.Resume, bool) {
	var resume probe.Resume
	done := make(chan struct{})
	go func() {
		defer close(done)
		untilStopped := func(yield func(*event.Event) bool) {
			recovered.Events(func(e *event.Event) bool { return ctx.Err() == nil && yield(e) })
		}
		resume.Cursor, resume.Uptime = d.Restore(recovered.Checkpoint, untilStopped, recovered.Mark)
	}()
	if !d.await(ctx, "the journal in "+d.config.Journal.Dir+" to be read", done) || ctx.Err() != nil {
		return probe.Resume{}, false
	}
	return resume, true
}
