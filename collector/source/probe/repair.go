package probe

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
)

// repairPause is the least time between two attempts to attach again, each of which parses the kernel's BTF.
const repairPause = 20 * time.Second

// repair is the state of a hook that has missed kills. No interface of the kernel
// says that a hook is lost, so the only sign is a kill that the hook did not see.
type repair struct {
	// missed counts the kills since the hook last saw one.
	missed uint64
	// wanted says that kills were missed since the programs were last attached.
	wanted bool
	// attaching yields the result of the attempt that is under way.
	attaching chan attempt
	triedAt   time.Time
	err       error
}

type attempt struct {
	programs *bpf.Kills
	err      error
}

// Missed implements source.KillSource.
func (k *Kills) Missed(kills uint64) {
	k.repair.missed += kills
	k.repair.wanted = true
}

// note takes a kill that was seen for proof that the hook works.
func (r *repair) note(seen []source.Observation) {
	isKill := func(o source.Observation) bool {
		_, ok := o.(*source.Kill)
		return ok
	}
	if r.missed > 0 && slices.ContainsFunc(seen, isKill) {
		r.missed, r.wanted, r.err = 0, false, nil
	}
}

func (r *repair) describe(signal *event.SourceStatus) {
	switch {
	case r.wanted:
		signal.Up = false
		signal.Cause = source.OneLine(errors.Join(fmt.Errorf("the hook missed %d of the kernel's kills; attaching again", r.missed), r.err))
	case r.missed > 0:
		signal.Cause = fmt.Sprintf("the hook missed %d of the kernel's kills and was attached again; it has seen none since", r.missed)
	}
}

// mendHook attaches new programs off the loop, and takes them on when they are ready.
func (k *Kills) mendHook(now time.Time) {
	r := &k.repair
	select {
	case result := <-r.attaching:
		r.attaching, r.err = nil, result.err
		if r.err == nil {
			r.err = k.replacePrograms(result.programs)
		}
		r.wanted = r.wanted && r.err != nil
	default:
	}
	if !r.wanted || r.attaching != nil || (!r.triedAt.IsZero() && now.Sub(r.triedAt) < repairPause) {
		return
	}
	r.attaching, r.triedAt = make(chan attempt, 1), now
	go func(result chan<- attempt, options bpf.KillOptions) {
		result <- attachUnpinned(options)
		debug.FreeOSMemory()
	}(r.attaching, k.options)
}

func attachUnpinned(options bpf.KillOptions) attempt {
	loader, err := bpf.NewLoader()
	if err != nil {
		return attempt{err: err}
	}
	options.PinDir = ""
	programs, err := loader.Kills(options)
	if err == nil && programs.Attach == bpf.Tracepoint {
		// Its records need the fallback's counters, which only a start sets up.
		programs.Close()
		return attempt{err: programs.Refusals}
	}
	return attempt{programs, err}
}

func (k *Kills) replacePrograms(fresh *bpf.Kills) error {
	file, err := fresh.Ring.File()
	if err != nil {
		fresh.Close()
		return err
	}
	_ = k.file.Close()
	k.file = file
	k.programs.Replace(fresh)
	k.reader.Add(k.programs.Ring)
	k.SeedCmdlines(k.seeding.procfs)
	return nil
}

// abandon detaches whatever an attempt that is under way comes up with.
func (r *repair) abandon() {
	if r.attaching == nil {
		return
	}
	go func() {
		if result := <-r.attaching; result.programs != nil {
			result.programs.Close()
		}
	}()
}
