package profiles

import (
	"strings"
	"testing"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/symbols"
)

// stackOf reads FILE=FUNCTION for each frame, with no file for a script's. The process maps those files and no others.
func stackOf(text string) *namedStack {
	s := &namedStack{bytes: 1}
	var mapped mappings
	for word := range strings.FieldsSeq(text) {
		file, name, _ := strings.Cut(word, "=")
		s.frames = append(s.frames, frame{Frame: symbols.Frame{Name: name, Resolved: true}, path: file, mapped: true, script: file == ""})
		mapped = append(mapped, mapping{path: file})
	}
	s.heap = heapOf(mapped)
	return s
}

func TestDoubts(t *testing.T) {
	for _, test := range []struct {
		stack    string
		inMalloc bool
		want     string
	}{
		{"/bin/python3.13=_PyObject_Malloc =f", false, "tracemalloc"},
		{"/libc.so.6=memset /lib/libpython3.12.so.1.0=bytes_repeat =f", true, "tracemalloc"},
		{"/libc.so.6=memset /bin/python3.13=bytes_repeat =f", false, ""},
		{"=python3+0x10 /bin/python3.13=bytes_repeat =f", false, "tracemalloc"},
		{"/bin/renamed=alloc =f", false, "may be innocent"},
		{"/ld-musl-x86_64.so.1=memset /bin/python3=bytes_repeat =f", false, "tracemalloc"},
		{"/libnode.so.115=v8::internal::Factory::New =f", false, "--heapsnapshot-signal"},
		{"/libjvm.so=MemAllocator::allocate =f", false, "jcmd"},
		{"/libc.so.6=malloc /libjvm.so=Arena::grow", true, "heaptrack"},
		{"/sbin/php-fpm8.4=zend_mm_alloc =f", false, "memory_get_usage"},
		{"/libruby-3.3.so.3.3=rb_gc", false, "ObjectSpace"},
		{"/api=main.add /api=runtime.goexit", false, "pprof"},
		{"/libc.so.6=malloc /api=main", true, "heaptrack"},
		{"/libjemalloc.so.2=malloc /redis=main", false, "heaptrack"},
		{"/api=fill /api=main", false, ""},
		{"/bin/python-launcher=main /bin/node_exporter=main /bin/phpunit=main", false, ""},
	} {
		s := stackOf(test.stack)
		s.inMallocHeap = test.inMalloc
		if got := s.doubt(); !strings.Contains(got, test.want) || test.want == "" && got != "" {
			t.Errorf("%s gets %q, want %q", test.stack, got, test.want)
		}
		if s.purpose = bpf.ForShared; s.doubt() != "" {
			t.Errorf("%s is in doubt for shared memory", test.stack)
		}
	}
}

func TestWhatARuntimesStackIsListedAs(t *testing.T) {
	const why = "No unwinder."
	for _, test := range []struct {
		stack      string
		unwound    bool
		want, note string
	}{
		{"/libc.so.6=memcpy /bin/node=v8::internal::Scavenger::Process /bin/node=v8::internal::Heap::CollectGarbage =f", true, event.CollectorFrame, ""},
		{"/bin/node=v8::internal::Heap::AllocateRaw =f", true, "f", ""},
		{"/bin/node=v8::internal::Heap::AllocateRaw =v8::internal::Scavenger", true, "v8::internal::Scavenger", ""},
		{"/api=grow /api=v8::internal::Scavenger /api=main", true, "grow v8::internal::Scavenger main", ""},
		{"/libc.so.6=malloc /fast.so=grow /bin/python3=cfunction_call =f =g", true, "grow f g", ""},
		{"/bin/python3=Py_Initialize /bin/python3=main", true, "Py_Initialize main", noScriptNote},
		{"/bin/python3=_PyEval_EvalFrameDefault /bin/python3=main", false, "_PyEval_EvalFrameDefault main", why},
		{"/bin/python3=_PyEval_EvalFrameDefault =py::f:/a.py /bin/python3=main", false, "_PyEval_EvalFrameDefault py::f:/a.py main", ""},
	} {
		s, lacking := stackOf(test.stack), lacks{}
		s.unwound, s.whole = test.unwound, test.unwound
		got := strings.Join(s.listed(lacking, why).Frames, " ")
		if notes := strings.Join(lacking.notes(1), " "); got != test.want || notes != test.note {
			t.Errorf("%s is listed as %q with the notes %q", test.stack, got, notes)
		}
	}
}

func TestAJVMsCollectorNeedsNoNames(t *testing.T) {
	for _, test := range []struct {
		file, thread string
		want         bool
	}{{"/libjvm.so", "VM Thread", true}, {"/libjvm.so", "GC Thread#3", true}, {"/libjvm.so", "C2 CompilerThre", false}, {"/bin/python3", "GC Thread#3", false}} {
		target := newTarget(1, false, 0)
		target.record(&bpf.Charge{ThreadComm: test.thread, Frames: []uint64{programAt}}, 0, false)
		sample := target.samples[0]
		sample.process.heap = heapOf(mappings{{path: test.file}})
		if s := target.names.stack(sample.stack, 1); s.isCollector() != test.want {
			t.Errorf("%+v gives the opposite", test)
		}
	}
}
