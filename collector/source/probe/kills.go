// Package probe attaches the eBPF programs, keeps them attached, and offers what they record as sources.
package probe

import (
	"os"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/internal/proc"
)

// ticksPerPinCheck is how often the pins are looked for.
const ticksPerPinCheck = 5

// Resume is how far an earlier run in this boot had got. The zero value is none.
type Resume struct {
	Cursor source.Cursor
	// Uptime is when that was. It is used if the run read none of the rings that are there now.
	Uptime time.Duration
}

// Kills reads the kill ring, after any rings that it replaced.
type Kills struct {
	options  bpf.KillOptions
	programs *bpf.Kills
	file     *os.File
	reader   *RingReader
	repair   repair
	ticks    uint64
	seeding  seeding
	// retireErr is why a replaced ring could not be removed.
	retireErr error
}

// NewKills attaches the programs. With the tracepoint it observes only marked
// victims, which another source has to confirm.
func NewKills(loader *bpf.Loader, options bpf.KillOptions) (*Kills, error) {
	programs, err := loader.Kills(options)
	if err != nil {
		return nil, err
	}
	file, err := programs.Ring.File()
	if err != nil {
		programs.Close()
		return nil, err
	}
	return &Kills{options: options, programs: programs, file: file}, nil
}

// Resume says where to go on, which is known only after the programs are attached. Call it before any other method of a source.
func (k *Kills) Resume(from Resume) {
	var rings []Ring
	for _, ring := range append(slices.Clone(k.programs.Replaced), k.programs.Ring) {
		rings = append(rings, ring)
	}
	k.reader = ResumeReader(rings, from.Cursor, from.Uptime, source.Uptime)
	k.reader.Root = k.options.Container.CgroupID
}

// Confirmed says whether the programs see kills, and not only marked victims.
func (k *Kills) Confirmed() bool { return k.programs.Attach != bpf.Tracepoint }

// Role implements source.Source.
func (k *Kills) Role() source.Role { return source.Role{Kills: event.SourceEBPF} }

// Files implements source.Source.
func (k *Kills) Files() []*os.File { return []*os.File{k.file} }

// Track implements source.Source. Records carry their own cgroups.
func (k *Kills) Track(source.Cgroup, bool) {}

// Forget implements source.Source.
func (k *Kills) Forget(uint64) {}

// Poll implements source.Source.
func (k *Kills) Poll(now time.Time, tick bool) ([]source.Observation, time.Time) {
	if tick {
		k.ticks++
		k.mendHook(now)
		if k.ticks%ticksPerPinCheck == 0 {
			k.programs.KeepPinned()
		}
	}
	seen, again := k.reader.Poll(now, tick)
	k.repair.note(seen)
	return seen, again
}

// Holding implements source.KillSource.
func (k *Kills) Holding() bool { return k.reader.Holding() }

// UnderWay implements source.KillSource.
func (k *Kills) UnderWay() uint64 { return k.programs.Ring.UnderWay() }

// Idle says that there is nothing to do until the ring's file is readable.
func (k *Kills) Idle() bool { return !k.Holding() && !k.repair.wanted && k.repair.attaching == nil }

// Crowded implements source.KillSource. Signals stop being recorded at half of the ring, so it is true well before.
func (k *Kills) Crowded() bool {
	ring := k.programs.Ring
	return ring.End()-ring.Start() > uint64(k.options.RingBytes)/4
}

// Commit implements source.KillSource.
func (k *Kills) Commit(cursor source.Cursor) {
	for len(k.programs.Replaced) > 0 && k.programs.Replaced[0].ID() < cursor.Ring {
		k.retireErr = k.programs.Retire()
	}
	if cursor.Ring == k.programs.Ring.ID() {
		k.programs.Ring.Free(cursor.Offset)
	}
}

// FollowJVM implements runtimes.Exits.
func (k *Kills) FollowJVM(pid int, startTicks uint64, words [bpf.JVMWords]proc.Chain) error {
	return k.programs.FollowJVM(pid, startTicks, words)
}

// ForgetJVM implements runtimes.Exits.
func (k *Kills) ForgetJVM(pid int) { k.programs.ForgetJVM(pid) }

// AnnouncesJVMs implements runtimes.Exits.
func (k *Kills) AnnouncesJVMs() bool { return k.programs.RefusalErr == nil }

// Status implements source.Source.
func (k *Kills) Status() source.Status {
	programs := k.programs
	status := source.Status{
		Signals: []event.SourceStatus{attached(event.SignalOOMKill, programs.Attach, programs.Refusals)},
		Drops:   map[string]uint64{"undecodable_record": k.reader.Undecodable, "ring_share": programs.Ring.Shed()},
	}
	k.repair.describe(&status.Signals[0])
	if len(k.options.Killers) > 0 {
		signals := attached(event.SignalUserspaceKill, bpf.Tracepoint, programs.SignalErr)
		signals.Up = programs.SignalErr == nil
		status.Signals = append(status.Signals, signals)
	}
	unseen := func(what string, why error) {
		if why != nil {
			status.Unseen = append(status.Unseen, what+": "+source.OneLine(why))
		}
	}
	unseen("who sent a SIGKILL", programs.SignalErr)
	unseen("a JVM or Node that ends for lack of heap", programs.ExitErr)
	unseen("memory that the kernel refuses, and the first minute of a JVM", programs.RefusalErr)
	if programs.PinErr != nil {
		status.Warnings = append(status.Warnings, "pinning failed: "+source.OneLine(programs.PinErr))
	}
	if programs.ScanErr != nil {
		status.Warnings = append(status.Warnings, "kills list the domain's processes from /proc, afterwards: "+source.OneLine(programs.ScanErr))
	}
	if programs.StatsErr != nil {
		status.Warnings = append(status.Warnings, "a cgroup's kinds of memory are read before or after a kill, not at it: "+source.OneLine(programs.StatsErr))
	}
	if programs.CmdlineErr != nil {
		status.Warnings = append(status.Warnings, "victims may have no command lines: "+source.OneLine(programs.CmdlineErr))
	}
	for _, err := range []error{k.reader.Err, k.retireErr} {
		if err != nil {
			status.Warnings = append(status.Warnings, "kill ring: "+source.OneLine(err))
		}
	}
	return status
}

func attached(signal event.Signal, how bpf.Attach, refusals error) event.SourceStatus {
	return event.SourceStatus{Signal: signal, Source: event.SourceEBPF, Up: true, Detail: string(how), Cause: source.OneLine(refusals)}
}

// Close implements source.Source. Pinned programs go on recording.
func (k *Kills) Close() {
	k.repair.abandon()
	k.seeding.stop()
	_ = k.file.Close()
	k.programs.Close()
}
