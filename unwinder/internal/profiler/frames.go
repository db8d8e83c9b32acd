package profiler

import (
	"cmp"
	"path"
	"regexp"
	"strings"

	"go.opentelemetry.io/ebpf-profiler/libpf"

	"github.com/oomwhy/oomwhy/internal/unwind"
)

// maxUnderScript leaves a script's frames room behind a deep recursion in its runtime.
const maxUnderScript = unwind.MaxFrames - 16

// convert returns the frames that a profile needs, or nil if they would mislead.
// Of a script those are its functions and the code below the innermost one, but not the interpreter between them.
// The first guessed of its functions are left out, and then the line of the next is unknown.
func convert(sample uint64, frames libpf.Frames, guessed int, files *fileNames) *unwind.Stack {
	stack, inScript, skipped := &unwind.Stack{Sample: sample, Whole: true}, false, 0
walk:
	for _, handle := range frames {
		switch f := handle.Value(); {
		case f.Type == libpf.KernelFrame:
		case f.Type == libpf.NativeFrame && inScript:
		case f.Type == libpf.NativeFrame && f.Mapping.Valid():
			stack.Frames = append(stack.Frames, nativeFrame(f, files))
		case f.Type.IsError() || f.Type == libpf.NativeFrame || f.FunctionName.String() == "":
			// Going on past a frame without a name would blame its caller.
			stack.Whole = false
			break walk
		case isPlumbing(f):
		case skipped < guessed:
			skipped++
		default:
			if !inScript && guessed > 0 {
				f.SourceLine = 0
			}
			if !inScript {
				stack.Frames, inScript = stack.Frames[:min(len(stack.Frames), maxUnderScript)], true
			}
			stack.Frames = append(stack.Frames, scriptFrame(f))
		}
	}
	if len(stack.Frames) == 0 {
		return nil
	}
	return stack
}

// guessedFrames counts the inlined methods that the library will put innermost in a stack that was stopped in compiled Java.
//
// The JVM records which inlined method an instruction belongs to only at calls, and the library takes the last record before
// the instruction. That is often of an innocent method that ran just before. Only the method that was compiled is certain.
func guessedFrames(trace *libpf.EbpfTrace, name func(*libpf.EbpfTrace) libpf.Frames) int {
	for rest := libpf.EbpfFrame(trace.FrameData[trace.NumKernelFrames:]); len(rest) > 0 && rest.Type() == libpf.HotSpotFrame; {
		length := int(rest.Length())
		if length == 0 || length > len(rest) {
			break
		}
		methods := 0
		for _, f := range name(&libpf.EbpfTrace{PID: trace.PID, TID: trace.TID, Origin: trace.Origin, FrameData: rest[:length]}) {
			if !isPlumbing(f.Value()) {
				methods++
			}
		}
		if methods > 0 {
			return methods - 1
		}
		rest = rest[length:]
	}
	return 0
}

func nativeFrame(f libpf.Frame, files *fileNames) unwind.Frame {
	mapping := f.Mapping.Value()
	return unwind.Frame{File: files.of(mapping.File.Value()), Place: uint64(f.AddressOrLineno) - uint64(mapping.Start) + mapping.FileOffset}
}

// isPlumbing knows a runtime's stubs and built-in functions, which have no source.
func isPlumbing(f libpf.Frame) bool {
	if f.Type == libpf.HotSpotFrame {
		// A class may have been compiled without the name of its file.
		return !javaMethod.MatchString(f.FunctionName.String())
	}
	return f.SourceFile.String() == "" || f.SourceFile.String() == "<shim>"
}

var (
	// javaMethod reads "void shop.Orders.remember(int, java.lang.String)".
	javaMethod     = regexp.MustCompile(`^(?:\S+ )?(\S+\.\S+)\(.*\)$`)
	standardJava   = regexp.MustCompile(`^(java|javax|jdk|sun|com\.sun)\.`)
	standardPython = regexp.MustCompile(`^<frozen |/lib(64)?/python3\.\d+t?/`)
)

func scriptFrame(f libpf.Frame) unwind.Frame {
	function, source := f.FunctionName.String(), f.SourceFile.String()
	frame := unwind.Frame{Function: function, File: path.Base(cmp.Or(source, "?")), Place: uint64(f.SourceLine)}
	switch f.Type {
	case libpf.HotSpotFrame:
		frame.Function = javaMethod.FindStringSubmatch(function)[1]
		frame.Standard = standardJava.MatchString(frame.Function)
		// The file names the class again, and a line of the screen has no room for the package.
		if parts := strings.Split(frame.Function, "."); len(parts) > 2 {
			frame.Function = strings.Join(parts[len(parts)-2:], ".")
		}
	case libpf.PythonFrame:
		frame.Standard = standardPython.MatchString(source) && !strings.Contains(source, "-packages/")
	case libpf.V8Frame:
		frame.Standard = strings.HasPrefix(source, "node:")
	}
	return frame
}
