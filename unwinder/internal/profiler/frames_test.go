package profiler

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/ebpf-profiler/libpf"
	"go.opentelemetry.io/ebpf-profiler/reporter"

	"github.com/oomwhy/oomwhy/internal/unwind"
)

func script(kind libpf.FrameType, function, source string) libpf.Frame {
	return libpf.Frame{Type: kind, FunctionName: libpf.Intern(function), SourceFile: libpf.Intern(source), SourceLine: 8}
}

var (
	kernel = libpf.Frame{Type: libpf.KernelFrame, FunctionName: libpf.Intern("handle_mm_fault")}
	// The file's code is at other addresses than its offsets, as in a binary that is not position-independent.
	native = libpf.Frame{Type: libpf.NativeFrame, AddressOrLineno: 0x401234, Mapping: libpf.NewFrameMapping(libpf.FrameMappingData{
		File: libpf.NewFrameMappingFile(libpf.FrameMappingFileData{FileName: libpf.Intern("app")}), Start: 0x401000, End: 0x402000, FileOffset: 0x1000,
	})}
	inApp = unwind.Frame{File: "app", Place: 0x1234}

	remember   = script(libpf.PythonFrame, "remember", "/app/orders.py")
	remembered = unwind.Frame{Function: "remember", File: "orders.py", Place: 8}
)

func framesOf(frames ...libpf.Frame) (all libpf.Frames) {
	for _, f := range frames {
		all.Append(&f)
	}
	return all
}

func converted(frames ...libpf.Frame) *unwind.Stack {
	return convert(7, framesOf(frames...), 0, &fileNames{})
}

func TestCompiledJavaIsNotBlamedOnWhatItInlined(t *testing.T) {
	method := func(name string) libpf.Frame { return script(libpf.HotSpotFrame, "void Shop."+name+"()", "Shop.java") }
	// These are what each of the machine's frames stands for.
	const inRuntime, inStub, inCompiled, inInterpreter = 0, 1, 2, 3
	named := [][]libpf.Frame{{native}, {script(libpf.HotSpotFrame, "StubRoutines", "")}, {method("check"), method("handle")}, {method("main")}}
	name := func(trace *libpf.EbpfTrace) (frames libpf.Frames) {
		for _, word := range trace.FrameData[trace.NumKernelFrames:] {
			frames = append(frames, framesOf(named[libpf.EbpfFrame{word}.Data()]...)...)
		}
		return frames
	}
	for want, places := range map[string][]uint64{
		"Shop.handle:0 Shop.main:8":                {inCompiled, inInterpreter},
		"Shop.handle:0 Shop.check:8 Shop.handle:8": {inStub, inCompiled, inCompiled},
		":4660 Shop.check:8 Shop.handle:8":         {inRuntime, inCompiled},
		"Shop.main:8 Shop.check:8 Shop.handle:8":   {inInterpreter, inCompiled},
	} {
		trace := &libpf.EbpfTrace{NumKernelFrames: 1, FrameData: []uint64{0xffff << 48}}
		for _, place := range places {
			kind := libpf.HotSpotFrame
			if place == inRuntime {
				kind = libpf.NativeFrame
			}
			trace.FrameData = append(trace.FrameData, libpf.NewEbpfFrame(kind, 0, 1, place)...)
		}
		var got []string
		for _, f := range convert(7, name(trace), guessedFrames(trace, name), &fileNames{}).Frames {
			got = append(got, fmt.Sprint(f.Function, ":", f.Place))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("got %q, want %s", got, want)
		}
	}
}

func TestStacks(t *testing.T) {
	stack := func(whole bool, frames ...unwind.Frame) *unwind.Stack {
		return &unwind.Stack{Sample: 7, Whole: whole, Frames: frames}
	}
	for name, test := range map[string]struct{ got, want *unwind.Stack }{
		"compiled code":          {converted(kernel, native, native), stack(true, inApp, inApp)},
		"a walk that broke off":  {converted(native, libpf.Frame{Type: libpf.UnknownFrame.Error()}), stack(false, inApp)},
		"an unknown mapping":     {converted(native, libpf.Frame{Type: libpf.NativeFrame}, native), stack(false, inApp)},
		"nothing but the kernel": {converted(kernel), nil},
		"a script": {
			converted(native, script(libpf.PHPFrame, "str_repeat", ""), remember, native, script(libpf.PythonFrame, "<trampoline>", "<shim>"), remember, native),
			stack(true, inApp, remembered, remembered),
		},
		"a function whose name could not be read": {converted(native, libpf.Frame{Type: libpf.PythonFrame}, remember), stack(false, inApp)},
		"a deep recursion in the runtime": {
			converted(append(slices.Repeat([]libpf.Frame{native}, 100), remember)...),
			stack(true, append(slices.Repeat([]unwind.Frame{inApp}, maxUnderScript), remembered)...),
		},
		"a stub of the JVM": {converted(script(libpf.HotSpotFrame, "StubRoutines (final stubs)", ""), remember), stack(true, remembered)},
	} {
		if !reflect.DeepEqual(test.got, test.want) {
			t.Errorf("%s: got %+v, want %+v", name, test.got, test.want)
		}
	}
}

func TestARuntimesOwnLibraryIsMarked(t *testing.T) {
	for _, test := range []struct {
		frame    libpf.Frame
		function string
		standard bool
	}{
		{script(libpf.PythonFrame, "loads", "/usr/local/lib/python3.13/json/__init__.py"), "loads", true},
		{script(libpf.PythonFrame, "get", "/usr/local/lib/python3.13/site-packages/shop/cache.py"), "get", false},
		{script(libpf.V8Frame, "listOnTimeout", "node:internal/timers"), "listOnTimeout", true},
		{script(libpf.V8Frame, "get", "/app/node_modules/cache.js"), "get", false},
		{script(libpf.HotSpotFrame, "java.lang.Object[] java.util.Arrays.copyOf(java.lang.Object[], int)", "java/util/Arrays.java"), "Arrays.copyOf", true},
		{script(libpf.HotSpotFrame, "void javalin.Cart.<init>()", ""), "Cart.<init>", false},
	} {
		if got := converted(test.frame).Frames[0]; got.Function != test.function || got.Standard != test.standard {
			t.Errorf("%s gives %+v", test.frame.FunctionName, got)
		}
	}
}

func TestRuntimesAreChecked(t *testing.T) {
	for list, valid := range map[string]bool{"": true, "python,java": true, "python,ruby": false} {
		if _, err := ParseRuntimes(list); (err == nil) != valid {
			t.Errorf("%q gives %v", list, err)
		}
	}
}

func TestABinaryHasTheNamesOfItsCopies(t *testing.T) {
	var files fileNames
	file := func(id uint64, name string) libpf.FrameMappingFileData {
		return libpf.FrameMappingFileData{FileID: libpf.NewFileID(id, 0), FileName: libpf.Intern(name)}
	}
	for _, f := range []libpf.FrameMappingFileData{file(1, "python3"), file(1, "python3.13"), file(1, "python3.13"), file(2, "node")} {
		files.ReportExecutable(&reporter.ExecutableMetadata{MappingFile: libpf.NewFrameMappingFile(f)})
	}
	if got := files.of(file(1, "python3")) + " " + files.of(file(3, "php")); got != "python3/python3.13 php" {
		t.Error(got)
	}
}
