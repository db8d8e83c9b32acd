package host

import (
	"cmp"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/collector/cmdline"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/program"
	"github.com/oomwhy/oomwhy/collector/internal/runtimes"
	"github.com/oomwhy/oomwhy/internal/proc"
)

const (
	maxKnown = 512
	// After readPatience the next read starts. A scan gives its slow reads lastPatience more, together.
	readPatience = 5 * time.Millisecond
	lastPatience = 200 * time.Millisecond
	// A command line is the costliest thing to read, and few programs change theirs, so a scan keeps one for this long.
	cmdlinePause = 15 * time.Second
)

// SeenProcess is what a scan saw of a process. A value that could not be read is zero.
type SeenProcess struct {
	// Cmdline is not masked, and has NUL after each argument.
	Comm, Cmdline, Cgroup, ParentComm string
	PPID                              int
	// Started is the time since boot.
	Started time.Duration
	// Program is what a runtime last said of itself.
	Program *event.Program
	Trail
}

type knownProcess struct {
	SeenProcess
	seen, cmdlineAt time.Time
	// runtime is used by one read at a time.
	runtime runtimes.Reader
}

// Known returns what was seen of a process in the past minute, even if it has since ended.
// It has the largest processes of each scan, and those given to AwaitProcesses.
func (s *Scanner) Known(pid int) (SeenProcess, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.known[pid]
	if p == nil || time.Since(p.seen) > keepFor {
		return SeenProcess{}, false
	}
	return p.SeenProcess, true
}

// AwaitProcesses reads live processes so that Known has them, and waits at most limit.
func (s *Scanner) AwaitProcesses(pids []int, limit time.Duration) {
	if len(pids) == 0 || s.ctx.Err() != nil {
		return
	}
	pids = slices.Clone(pids[:min(len(pids), maxKnown)])
	done := s.locked.start(&pids, func() {
		var list []status
		for _, pid := range pids {
			if p, ok := s.status(pid); ok {
				p.Cgroup = s.cgroups.of(pid)
				list = append(list, p)
			}
		}
		s.learn(list, 0)
	})
	if done != nil {
		wait(s.ctx, limit, done)
	}
}

// learn reads the rest of what Known tells. A read that ends late still counts. A command line of less than that age may stand.
func (s *Scanner) learn(list []status, cmdlineAge time.Duration) {
	var slow []<-chan struct{}
	read := func(pid int, file string, do func()) {
		if done := s.locked.start(lockedFile{pid, file}, do); done != nil && !wait(s.ctx, readPatience, done) {
			slow = append(slow, done)
		}
	}
	for _, seen := range list {
		if s.ctx.Err() != nil {
			return
		}
		p := s.remember(seen)
		read(seen.PID, "stat", func() {
			if stat, ok := proc.ReadStat(s.dir, seen.PID); ok {
				s.setStarted(p, stat.Started())
			}
		})
		if program.HasHeap(seen.Comm) {
			read(seen.PID, "runtime", func() {
				// Its size is read first, so that what the heap gains meanwhile is not taken for other memory.
				said := p.runtime.Read(seen.anon())
				s.mu.Lock()
				defer s.mu.Unlock()
				p.Program = cmp.Or(said, p.Program)
			})
		}
		if !s.cmdlines || s.cmdlineStands(p, seen, cmdlineAge) {
			continue
		}
		read(seen.PID, "cmdline", func() {
			raw := proc.ReadCmdline(s.dir, seen.PID, maxCmdline, s.reserveFor(p))
			s.mu.Lock()
			defer s.mu.Unlock()
			// The one from before stands if the process is dying, or the node is short of memory.
			p.Cmdline, p.cmdlineAt = cmp.Or(raw, p.Cmdline), time.Now()
		})
	}
	wait(s.ctx, lastPatience, slow...)
}

// cmdlineStands is false for the servers whose title says what each process is doing now.
func (s *Scanner) cmdlineStands(p *knownProcess, seen status, age time.Duration) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	seen.Cmdline = p.Cmdline
	return p.Cmdline != "" && time.Since(p.cmdlineAt) < age && !cmdline.IsTitle(p.Cmdline) && !program.Forks(seen.ProcessUsage)
}

func (s *Scanner) reserveFor(p *knownProcess) proc.Reserve {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p.Cmdline != "" {
		return proc.Reread
	}
	return proc.FirstRead
}

func (s *Scanner) remember(seen status) *knownProcess {
	parent, _ := s.status(seen.ppid)
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.known[seen.PID]
	if p == nil || p.Comm != seen.Comm || time.Since(p.seen) > keepFor {
		p = &knownProcess{runtime: runtimes.Reader{Procfs: s.dir, PID: seen.PID, Comm: seen.Comm, Options: s.cmdlines}}
		s.known[seen.PID] = p
	}
	p.seen, p.Comm, p.PPID, p.ParentComm = time.Now(), seen.Comm, seen.ppid, parent.Comm
	if seen.hasMemory {
		p.add(seen, p.seen)
	}
	// The check for an exiting process gives up if it is slow, and one without memory is exiting.
	if seen.Cgroup != "/" || seen.hasMemory {
		p.Cgroup = cmp.Or(seen.Cgroup, p.Cgroup)
	}
	prune(s.known, maxKnown, func(p *knownProcess) time.Time { return p.seen })
	return p
}

func (s *Scanner) setStarted(p *knownProcess, started time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p.Started != 0 && p.Started != started {
		// Another process of the same name has the pid now.
		p.Cmdline, p.Program, p.Trail = "", nil, Trail{}
	}
	p.Started = started
}
