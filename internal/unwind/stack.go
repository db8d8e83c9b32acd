// Package unwind is what the daemon and oomwhy-unwinder say to each other.
//
// The daemon connects and sends its sampler's maps. The unwinder answers once, when it is ready or has failed, and then sends
// a Stack for each sample that it could follow. It ends when the daemon hangs up. Since it parses what workloads
// wrote, the daemon trusts its messages no more than it would those files.
package unwind

import (
	"encoding/binary"
	"errors"

	"github.com/oomwhy/oomwhy/internal/symbols"
)

const (
	// MaxFrames is the most frames in a Stack.
	MaxFrames = 64
	// maxText bounds a function's name, and a file's.
	maxText = 160
	// maxMessage has room for the largest Stack.
	maxMessage = 16 + MaxFrames*2*(maxText+binary.MaxVarintLen64)
)

// Stack is the user frames of one sample, innermost first.
type Stack struct {
	// Sample is the ID of the bpf.Charge.
	Sample uint64
	// Whole says that the walk reached the thread's start.
	Whole  bool
	Frames []Frame
}

// Frame is a script's function or, without Function, a place in a binary.
type Frame struct {
	Function string
	// File has no directory. A binary that has been seen under several names has them all, with slashes between.
	File string
	// Place is a script's line, or 0 if that is unknown. In a binary it is the offset of the instruction or of the call.
	Place uint64
	// Standard says that the function is of the runtime's own library.
	Standard bool
}

var errMalformed = errors.New("its message is malformed")

func (s *Stack) appendTo(b []byte) []byte {
	b = appendFlag(binary.AppendUvarint(b, s.Sample), s.Whole)
	for _, f := range s.Frames[:min(len(s.Frames), MaxFrames)] {
		b = appendFlag(binary.AppendUvarint(appendText(appendText(b, f.Function), f.File), f.Place), f.Standard)
	}
	return b
}

func appendText(b []byte, text string) []byte {
	text = symbols.Printable(text, maxText)
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}

func appendFlag(b []byte, flag bool) []byte {
	if flag {
		return append(b, 1)
	}
	return append(b, 0)
}

func parseStack(message []byte) (*Stack, error) {
	r := reader{rest: message}
	s := &Stack{Sample: r.number(), Whole: r.number() != 0}
	for len(r.rest) > 0 && len(s.Frames) < MaxFrames {
		s.Frames = append(s.Frames, Frame{Function: r.text(), File: r.text(), Place: r.number(), Standard: r.number() != 0})
	}
	if r.failed || len(r.rest) > 0 {
		return nil, errMalformed
	}
	return s, nil
}

// reader gives only zeros once it has failed.
type reader struct {
	rest   []byte
	failed bool
}

func (r *reader) number() uint64 {
	n, size := binary.Uvarint(r.rest)
	if size <= 0 {
		*r = reader{failed: true}
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

func (r *reader) text() string {
	size := r.number()
	if size > uint64(len(r.rest)) {
		*r = reader{failed: true}
		return ""
	}
	text := string(r.rest[:size])
	r.rest = r.rest[size:]
	return symbols.Printable(text, maxText)
}
