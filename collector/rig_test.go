package collector

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/history"
	"github.com/oomwhy/oomwhy/collector/internal/hosttest"
	"github.com/oomwhy/oomwhy/collector/journal"
	"github.com/oomwhy/oomwhy/collector/ledger"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/collector/source/probe"
	"github.com/oomwhy/oomwhy/collector/workload"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// rig is the whole pipeline on a made-up machine: a pinned ring, its reader, the
// loop, the real journal and a follower. It runs in a synctest bubble, and each
// of its methods returns with everything at rest.
type rig struct {
	t *testing.T
	*hosttest.Host
	ring *hosttest.Ring
	// dir holds the state directory and the runtime directory.
	dir     string
	lastPID int
	// printed is what the followers of all runs have seen. Each starts after the last one's.
	printed []*event.Event
	mu      sync.Mutex
	// sweep and onAppend, if set before the start, are the sources' sweep, and run as events go to the journal.
	sweep    func(yield func(id, usage uint64)) error
	onAppend func()
	// daemon is nil while none runs.
	*daemon
}

type daemon struct {
	collector *Collector
	journal   *journal.Journal
	disk      *hosttest.Disk
	source    *ringSource
	// end stops the loop, and returns once it has.
	end           func()
	stopFollowing context.CancelFunc
}

func onRig(t *testing.T, name string, test func(*testing.T, *rig)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			r := &rig{t: t, Host: hosttest.New(), ring: &hosttest.Ring{Number: 1}, dir: t.TempDir() + "/host"}
			defer func() {
				if r.daemon != nil {
					r.crash()
				}
			}()
			test(t, r)
		})
	})
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) start() {
	d := &daemon{disk: &hosttest.Disk{}}
	wake := make(chan struct{}, 1)
	j, recovered, err := journal.Open(journal.Options{
		Dir: r.dir + "/state", RuntimeDir: r.dir + "/run", BootID: "boot", Disk: d.disk,
		Released: func() {
			select {
			case wake <- struct{}{}:
			default:
			}
		},
	})
	r.must(err)
	names := workload.NewDirectory(workload.Config{Rootfs: r.dir})
	d.journal = j
	d.collector, err = newOn(r.Host, Options{
		BootID: "boot", Names: names, History: history.NewWriter(history.In(r.t.TempDir())), Stream: watchedStream{j, r.onAppend}, Limits: ledger.Limits{MaxLive: 99, MaxDead: 99, Retention: time.Hour},
	})
	r.must(err)
	d.collector.wake = wake
	cursor, uptime := d.collector.Restore(recovered.Checkpoint, recovered.Events, recovered.Mark)
	d.source = &ringSource{RingReader: probe.ResumeReader([]probe.Ring{r.ring}, cursor, uptime, r.Uptime), ring: r.ring}

	running, cancel := context.WithCancel(context.Background())
	go d.collector.Run(running, Sources{List: []source.Source{d.source}, Sweep: r.sweep})
	d.end = func() {
		cancel()
		<-d.collector.stopped
		names.Close()
	}
	var following context.Context
	following, d.stopFollowing = context.WithCancel(context.Background())
	go r.follow(following, j)
	r.daemon = d
	synctest.Wait()
}

func (r *rig) follow(ctx context.Context, j *journal.Journal) {
	var after uint64
	if seen := r.seen(); len(seen) > 0 {
		after = seen[len(seen)-1].Seq
	}
	// It ends with its context, or with the journal.
	_ = j.Read(ctx, after, true, func(e *event.Event) error {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.printed = append(r.printed, e)
		return nil
	})
}

func (r *rig) seen() []*event.Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.printed)
}

// stop is SIGTERM. A write that hangs is cut off with the process.
func (r *rig) stop() {
	r.end()
	// A disk in trouble makes it fail, and the test looks at what the next run finds.
	_ = r.journal.Close()
	synctest.Wait()
	r.crash()
}

// crash is kill -9: the next run gets the files as they are now, and nothing that this one still does.
func (r *rig) crash() {
	image := r.dir + "-image"
	r.must(os.CopyFS(image, os.DirFS(r.dir)))
	r.stopFollowing()
	r.source.cutOff = true
	synctest.Wait()
	r.disk.Mend()
	r.end()
	// Whatever it writes is thrown away.
	_ = r.journal.Close()
	synctest.Wait()
	r.must(os.RemoveAll(r.dir))
	r.must(os.Rename(image, r.dir))
	r.daemon = nil
}

func (r *rig) pass(span time.Duration) {
	if r.daemon != nil {
		// The race detector sees no order between the test's changes and a loop that a timer wakes.
		r.collector.Wake()
		synctest.Wait()
	}
	time.Sleep(span)
	synctest.Wait()
}

// record has the kernel kill a process in a cgroup at that cgroup's limit, and wakes nobody.
func (r *rig) record(cgroupPath string) { r.recordAtLimitOf(cgroupPath, cgroupPath) }

func (r *rig) recordAtLimitOf(domain, cgroupPath string) {
	r.lastPID++
	r.Counts.Kills++
	var levels []bpf.Level
	for at := cgroupPath; at != "/"; at = filepath.Dir(at) {
		levels = slices.Insert(levels, 0, bpf.Level{ID: r.Make(at).ID, Path: at, Memory: &bpf.Memory{}})
	}
	id := r.Make(cgroupPath).ID
	r.ring.Submit(&bpf.Record{
		Kind: bpf.OOM, Uptime: r.Uptime(), Cause: mem.CauseLimit, DomainID: r.Make(domain).ID, Visits: 1,
		Victims: []bpf.Task{{PID: r.lastPID, CgroupID: id, Levels: levels}},
	})
}

func (r *rig) kill(cgroupPath string) {
	r.record(cgroupPath)
	if r.daemon != nil {
		r.collector.Wake()
	}
	synctest.Wait()
}

func (r *rig) stored() (events []*event.Event) {
	r.must(journal.SearchDir(context.Background(), r.dir+"/state", 0, journal.Sieve{}, func(e *event.Event) error {
		events = append(events, e)
		return nil
	}))
	return events
}

func (r *rig) status() *event.Status {
	status, err := r.collector.Status(context.Background())
	r.must(err)
	synctest.Wait()
	return status
}

func (r *rig) snapshot() *event.Snapshot {
	snapshot, err := r.collector.Snapshot(context.Background())
	r.must(err)
	synctest.Wait()
	return snapshot
}

type watchedStream struct {
	*journal.Journal
	onAppend func()
}

func (s watchedStream) Append(mark json.RawMessage, events ...*event.Event) uint64 {
	if s.onAppend != nil && len(events) > 0 {
		s.onAppend()
	}
	return s.Journal.Append(mark, events...)
}

// ringSource is what probe.Kills is, without the kernel.
type ringSource struct {
	*probe.RingReader
	ring         *hosttest.Ring
	cutOff, down bool
	missed       uint64
	// ticks is atomic because a test reads it while a timer can wake the loop.
	ticks atomic.Uint64
}

func (s *ringSource) Poll(now time.Time, tick bool) ([]source.Observation, time.Time) {
	if tick {
		s.ticks.Add(1)
	}
	return s.RingReader.Poll(now, tick)
}

func (s *ringSource) Role() source.Role         { return source.Role{Kills: event.SourceEBPF} }
func (s *ringSource) Files() []*os.File         { return nil }
func (s *ringSource) Track(source.Cgroup, bool) {}
func (s *ringSource) Forget(uint64)             {}
func (s *ringSource) UnderWay() uint64          { return 0 }
func (s *ringSource) Close()                    {}
func (s *ringSource) Missed(kills uint64)       { s.missed += kills }

func (s *ringSource) Idle() bool { return !s.down && !s.Holding() }

func (s *ringSource) Crowded() bool {
	return s.ring.Room > 0 && s.ring.End()-s.ring.Start() > uint64(s.ring.Room)/4
}

func (s *ringSource) Commit(cursor source.Cursor) {
	if !s.cutOff {
		s.ring.Free(cursor.Offset)
	}
}

func (s *ringSource) Status() source.Status {
	return source.Status{Signals: []event.SourceStatus{{Signal: event.SignalOOMKill, Source: event.SourceEBPF, Up: !s.down}}}
}
