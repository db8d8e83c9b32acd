package profiles

import (
	"strings"
	"testing"

	"github.com/oomwhy/oomwhy/internal/symbols"
)

func TestPythonGetsItsOwnAdvice(t *testing.T) {
	// A stack is FILE=FUNCTION for each frame, and one of a single frame is cut short.
	for stack, want := range map[string]string{
		"/usr/bin/python3.13=bytes_repeat":                                   pythonNote,
		"/lib/libpython3.12.so.1.0=bytes_repeat":                             pythonNote,
		"/bin/python=_PyEval_EvalFrameDefault /bin/python=main":              pythonNote,
		"/bin/python=_PyEval_EvalFrameDefault =py::f:/a.py /bin/python=main": "",
		"/bin/python=Py_Initialize /bin/python=main":                         "",
		"/python3/site-packages/fast.so=grow":                                cutShortNote,
		"/bin/python-launcher=grow":                                          cutShortNote,
	} {
		s, lacking := namedStack{bytes: 1}, lacks{}
		for text := range strings.FieldsSeq(stack) {
			file, name, _ := strings.Cut(text, "=")
			s.frames = append(s.frames, frame{Frame: symbols.Frame{Name: name, Resolved: true}, path: file, mapped: true})
		}
		s.listed(lacking)
		if got := strings.Join(lacking.notes(1), " "); got != want {
			t.Errorf("%s gets %q, want %q", stack, got, want)
		}
	}
}
