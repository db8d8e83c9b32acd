package profiles

import (
	"path"
	"slices"
	"strings"
)

// pythonNote stands in for the note on frame pointers, whose flags are of no use to one who only runs an interpreter.
const pythonNote = "Python's functions are missing. They need Python 3.12 or later, run with -X perf and built with frame pointers, as 3.15 is."

// lacksPython says whether a stack ran in Python's interpreter and names no function of the script.
func lacksPython(frames []frame, cutShort bool) bool {
	named := func(prefix string) bool {
		return slices.ContainsFunc(frames, func(f frame) bool { return strings.HasPrefix(f.Name, prefix) })
	}
	inInterpreter := slices.ContainsFunc(frames, func(f frame) bool {
		version, found := strings.CutPrefix(strings.TrimPrefix(path.Base(f.path), "lib"), "python")
		return found && (version == "" || version[0] == '3')
	})
	return !named("py::") && (cutShort && inInterpreter || named("_PyEval_EvalFrameDefault"))
}
