package profiles

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/collector/event"
)

const (
	// longestLeaf is the most code that a function without a frame is taken to have.
	longestLeaf = 2048
	// A walk that goes astray within this many frames was cut short. A longer one has usually passed main.
	leastWholeStack = 4
	// What is lacking gets a note if it touches this part of the memory.
	noteShare = 10
	maxNotes  = 4
	// With fewer samples than this, a share can be off by more than ten points.
	roughSamples = 50
	// handful is too few samples to narrow a profile to.
	handful = 10
)

// purposeFrames stand innermost in the stacks that took something other than the process's own memory.
var purposeFrames = map[bpf.Purpose]string{bpf.ForKernel: "[kernel memory]", bpf.ForSocket: "[kernel memory]", bpf.ForShared: "[shared memory]"}

// outermost are the functions that a whole stack ends in.
var outermost = []string{"main", "_start", "__libc_start_main", "__libc_start_call_main", "start_thread", "runtime.goexit", "runtime.mstart"}

// cLibraries are the starts of the files that hold malloc and memcpy.
var cLibraries = []string{"libc.so", "libc-2.", "ld-musl-", "libstdc++"}

const noScriptNote = "Some stacks have no function of a script. They ran outside it, or in a runtime or a version that the unwinder does not know."

// lacks holds the bytes that each note applies to.
type lacks map[string]uint64

func (l lacks) notes(totalBytes uint64) []string {
	notes := slices.SortedFunc(maps.Keys(l), func(a, b string) int { return cmp.Or(cmp.Compare(l[b], l[a]), cmp.Compare(a, b)) })
	notes = slices.DeleteFunc(notes, func(note string) bool { return l[note] < totalBytes/noteShare })
	return notes[:min(len(notes), maxNotes)]
}

// namesScript says that the stack has a function of a script, from the unwinder or from a perf map.
func (s *namedStack) namesScript() bool {
	return slices.ContainsFunc(s.frames, func(f frame) bool { return f.script && f.Resolved })
}

// walked returns the frames that can be believed, and whether their callers are missing.
func (s *namedStack) walked() (frames []frame, short bool) {
	frames = s.frames
	switch {
	case s.unwound && s.namesScript():
		// The ways through the runtime to its allocator would make many stacks of one.
		return slices.DeleteFunc(slices.Clone(frames), func(f frame) bool {
			return !f.script && (!f.Resolved || s.heap.runtime.has(f) || hasAnyPrefix(path.Base(f.path), cLibraries))
		}), false
	case s.unwound:
		short = !s.whole
	default:
		// Without frame pointers the walk goes on through whatever the register held.
		astray := slices.IndexFunc(frames, func(f frame) bool { return !f.mapped && !f.Resolved })
		if astray >= 0 && s.err == nil {
			frames = frames[:max(astray, 1)]
		}
		short = len(frames) == 1 || astray >= 0 && len(frames) < leastWholeStack
		if s.linkIsCaller() {
			frames = slices.Concat(frames[:1], []frame{s.linkFrame}, frames[1:])
		}
	}
	return frames, short && s.err == nil && !slices.ContainsFunc(frames, func(f frame) bool { return slices.Contains(outermost, f.Name) })
}

// listed returns the stack as an event has it, and adds what it lacks.
func (s *namedStack) listed(lacking lacks, whyNotUnwound string) event.Stack {
	named, notes := event.Stack{Bytes: s.bytes, PID: s.pid, Comm: s.comm, Frames: []string{}}, map[string]bool{}
	if s.isCollector() {
		named.Frames = []string{event.CollectorFrame}
		return named
	}
	if innermost, has := purposeFrames[s.purpose]; has {
		named.Frames = append(named.Frames, innermost)
	}
	frames, short := s.walked()
	if own := slices.IndexFunc(frames, func(f frame) bool { return f.script && !f.standard }); own > 0 && s.unwound {
		named.OwnFrame = len(named.Frames) + own
	}
	for _, f := range frames {
		named.Frames = append(named.Frames, f.Name)
		notes[f.lack] = true
	}
	named.CutShort = short
	switch unnamed := slices.ContainsFunc(frames, func(f frame) bool { return f.script && !f.Resolved }); {
	case s.unwound && s.whole:
		notes[noScriptNote] = s.heap.runtime != nil && !s.namesScript()
	case short || unnamed || s.heap.runtime != nil && !s.namesScript():
		notes[whyNotUnwound] = true
	}
	if errors.Is(s.err, fs.ErrPermission) {
		notes["Frames have no names, because the daemon may not read the process's mappings. Grant it CAP_SYS_PTRACE, and allow that in any AppArmor or SELinux policy."] = true
	} else if s.err != nil {
		notes[fmt.Sprintf("Frames have no names where a process's mappings are unknown: %v.", s.err)] = true
	}
	for note, applies := range notes {
		if applies && note != "" {
			lacking[note] += s.bytes
		}
	}
	return named
}

// linkIsCaller says whether the innermost function made no frame, so that the walk skipped its caller.
func (s *namedStack) linkIsCaller() bool {
	if !s.linkFrame.mapped || s.linkFrame.Name == s.frames[0].Name {
		return false
	}
	if s.link.InRegister {
		// The register may point into the innermost function itself, and only names can tell.
		return s.linkFrame.Resolved && s.frames[0].Resolved
	}
	// Go does not align its stack as C does.
	return s.nearCallee || s.link.AtEntry && !s.isGo()
}
