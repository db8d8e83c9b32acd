package profiles

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/internal/proc"
	"github.com/oomwhy/oomwhy/internal/symbols"
)

const (
	// maxInspections bounds the threads that stuck processes can hold.
	maxInspections = 8
	// namingTime bounds one lookup, with its wait for its turn.
	namingTime = 45 * time.Second
	// exitPause is how long the end of a process can go unnoticed while its files are open.
	exitPause = 50 * time.Millisecond
	// Lookups may take namingBurst at once, and after that one part in namingShare of the time,
	// so that workloads with ever new code cost the node about a tenth of a core at most.
	namingBurst, namingShare = 10 * time.Second, 10
	// A workload's first lookups do not wait for what other workloads have used up. They give most of its names.
	firstLookups = 4
)

// resolver looks up names in a child process, which tests replace.
type resolver func(context.Context, []symbols.File) ([]symbols.Result, error)

// The runtimes' default AppArmor profiles let a container read only the processes under the same profile.
// The node's init is under none, so it shows whether a policy overrides the capability.
var errConfined = errors.New("a security policy keeps the daemon from reading some processes, whose frames will have no names and whose " +
	"JVMs' errors can go unseen; under AppArmor, those are privileged pods and the node's own services, unless the daemon runs unconfined")

// CheckNames finds out whether frames can be named, for Cause.
func (s *Sampler) CheckNames(ctx context.Context) {
	err := errors.New("the files of other processes cannot be opened; grant CAP_SYS_PTRACE")
	if proc.HasCapability(unix.CAP_SYS_PTRACE) {
		err = symbols.Check(ctx)
	}
	if err != nil {
		s.namesErr.Store(new(fmt.Errorf("frames will have no names: %w", err)))
	} else if _, err := os.ReadFile(filepath.Join(s.procfs, "1/maps")); errors.Is(err, fs.ErrPermission) {
		s.namesErr.Store(&errConfined)
	}
}

// mayName says that lookups are within their share of the time. One that is asked for does not wait.
func (s *Sampler) mayName(t *target) bool {
	return t.asked || t.lookups < firstLookups || s.now() >= s.namingAfter
}

func (s *Sampler) startInspections(t *target) {
	for _, p := range t.processes {
		if s.inspections < maxInspections && p.needsInspection(s.now()) && (p.mappings == nil || s.mayName(t)) {
			s.inspections++
			p.inspecting = true
			go s.nameAddresses(t, p, p.takeUnnamed())
		}
	}
}

// nameAddresses opens a live process's files, looks up names in them and closes them again.
// Only the names are kept, so they outlast the process, and no deleted file stays charged and no volume busy.
func (s *Sampler) nameAddresses(t *target, p *process, addresses []uint64) {
	found, files := inspect(s.procfs, p.identity, addresses)
	var l lookup
	var alive, putOff bool
	s.do(func() {
		alive, putOff = p.learn(found), !s.mayName(t)
		if alive {
			l = t.names.lookupOf(p, addresses, files, s.now())
		}
		if len(l.files) > 0 {
			t.lookups++
		}
	})
	var results []symbols.Result
	var took time.Duration
	if len(l.files) > 0 && !putOff {
		results, took, putOff = s.lookUp(p.identity, found.procPID, l.files)
	}
	closeFiles(files)
	s.do(func() {
		now := s.now()
		s.inspections, s.namingAfter = s.inspections-1, max(s.namingAfter, now-namingBurst*namingShare)+took*namingShare
		p.inspecting, p.inspectedAt = false, now
		if t.names.keep(l, results, putOff, now) {
			p.pause = shortestPause
		}
		if !putOff {
			addresses = nil
		}
		if alive && !p.released {
			// Others came meanwhile, and most of those have names now.
			for _, address := range append(addresses, p.takeUnnamed()...) {
				t.names.note(p, address, now)
			}
		}
	})
}

// lookUp waits for its turn to run the child, and gives up as soon as the process ends.
func (s *Sampler) lookUp(id identity, pid uint32, files []symbols.File) (results []symbols.Result, took time.Duration, cutShort bool) {
	ctx, cancel := context.WithTimeout(s.ctx, namingTime)
	defer cancel()
	go func() {
		defer cancel()
		for ctx.Err() == nil && id.lives(s.procfs, pid) {
			select {
			case <-ctx.Done():
			case <-time.After(exitPause):
			}
		}
	}()
	select {
	case s.naming <- struct{}{}:
		defer func() { <-s.naming }()
	case <-ctx.Done():
		return nil, 0, true
	}
	// The child's memory must not be what runs the node dry.
	if proc.FirstRead.Missing(s.procfs) {
		return nil, 0, true
	}
	began := time.Now()
	results, err := s.resolve(ctx, files)
	for i := range results {
		results[i].Err = cmp.Or(results[i].Err, err)
	}
	return results, time.Since(began), ctx.Err() != nil
}
