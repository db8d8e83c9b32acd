package profiles

import (
	"encoding/binary"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"
	"unique"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/internal/symbols"
	"github.com/oomwhy/oomwhy/internal/unwind"
)

// answerTime is how long after a sample its stack is looked for.
const answerTime = 10 * time.Second

// unwoundStack is the unwinder's answer for a sample.
type unwoundStack struct {
	// frames has a kind for each, and then an address, or a text that ends in NUL.
	frames        string
	whole, script bool
}

// The kinds of frame. A place in a binary is kept as an address, so that it is named like any other.
const (
	atAddress byte = iota
	unplaced
	inScript
	inStandardLibrary
)

// takeUnwound gives a sample the stack that the unwinder found for it.
func (t *target) takeUnwound(found *unwind.Stack, now time.Duration) {
	for i := len(t.samples) - 1; i >= 0 && now-t.samples[i].at < answerTime; i-- {
		if s := &t.samples[i]; s.id == found.Sample && s.id != 0 {
			if stack, better := t.names.pack(s.process, found, now); better {
				s.id, s.unwound, s.frames, s.link = 0, unique.Make(stack), packFrames(nil), bpf.Link{}
			}
			return
		}
	}
}

// pack has the addresses looked up. A walk that broke off at once is no better than that by frame pointers.
func (n names) pack(p *process, found *unwind.Stack, now time.Duration) (stack unwoundStack, better bool) {
	stack = unwoundStack{whole: found.Whole, script: slices.ContainsFunc(found.Frames, func(f unwind.Frame) bool { return f.Function != "" })}
	if !stack.script && (p.mappings == nil || !stack.whole && len(found.Frames) < leastWholeStack) {
		return stack, false
	}
	var packed []byte
	for _, f := range found.Frames {
		kind, text := inScript, scriptFrame(f)
		if f.Function == "" {
			if address, known := p.mappings.addressOf(f.File, f.Place); known {
				n.note(p, address, now)
				packed = binary.NativeEndian.AppendUint64(append(packed, atAddress), address)
				continue
			}
			kind, text = unplaced, symbols.Unresolved(f.File, f.Place).Name
		} else if f.Standard {
			kind = inStandardLibrary
		}
		packed = append(append(append(packed, kind), text...), 0)
	}
	stack.frames = string(packed)
	return stack, true
}

func scriptFrame(f unwind.Frame) string {
	if f.Place == 0 {
		return fmt.Sprintf("%s (%s:?)", f.Function, f.File)
	}
	return fmt.Sprintf("%s (%s:%d)", f.Function, f.File, f.Place)
}

func (n names) unpack(p *process, packed string) (frames []frame) {
	for packed != "" {
		kind, rest := packed[0], packed[1:]
		if kind == atAddress {
			frames, packed = append(frames, n.frameAt(p, binary.NativeEndian.Uint64([]byte(rest[:8])))), rest[8:]
			continue
		}
		f := frame{mapped: true, script: kind != unplaced, standard: kind == inStandardLibrary}
		f.Name, packed, _ = strings.Cut(rest, "\x00")
		f.Resolved = f.script
		frames = append(frames, f)
	}
	return frames
}

// addressOf finds an offset into the file that has one of some names. Of two such files neither is taken, since the wrong one would give a false name.
func (all mappings) addressOf(names string, offset uint64) (address uint64, known bool) {
	for _, m := range all {
		if offset-m.offset < m.end-m.start && m.path != "" && slices.Contains(strings.Split(names, "/"), m.base()) {
			if known {
				return 0, false
			}
			address, known = m.start+offset-m.offset, true
		}
	}
	return address, known
}

func (m *mapping) base() string { return path.Base(strings.TrimSuffix(m.path, deletedSuffix)) }

func (s stack) isUnwound() bool { return s.unwound != unique.Handle[unwoundStack]{} }

// sinceUnwound returns the samples from the first that the unwinder followed to its end in a process, and
// when that was. It returns none if it followed only a handful.
func (w *window) sinceUnwound(samples []sample, p *process) ([]sample, time.Duration) {
	first, count := 0, 0
	for i, s := range slices.Backward(samples) {
		if s.process == p && s.isUnwound() && (s.unwound.Value().whole || s.unwound.Value().script) {
			first = i
			if w.mayCount(s) {
				count++
			}
		}
	}
	if count < handful {
		return nil, 0
	}
	return samples[first:], samples[first].at - drainPause
}

// withoutUnanswered drops the last moment's samples, if the unwinder followed others and came too late for those.
func withoutUnanswered(samples []sample, end time.Duration) []sample {
	last := len(samples)
	for last > 0 && samples[last-1].id != 0 && end-samples[last-1].at < time.Second {
		last--
	}
	if !slices.ContainsFunc(samples[:last], sample.isUnwound) {
		return samples
	}
	return samples[:last]
}
