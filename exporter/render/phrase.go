package render

import (
	"fmt"
	"strings"

	"github.com/oomwhy/oomwhy/collector/event"
)

// None stands in a table for what is unknown or unlimited.
const None = "-"

// Name is a workload's safe display name.
func Name(w *event.Workload) string {
	if w == nil || w.DisplayName() == "" {
		return "an unknown workload"
	}
	name := w.DisplayName()
	return Path(name, w.CgroupCut && name == w.Cgroup)
}

// Path is a safe cgroup path, marked if it is only the start of the real one.
func Path(path string, cut bool) string {
	if cut {
		return Text(path) + "…[cut]"
	}
	return Text(path)
}

// Process is a safe description of a task, from whichever parts are known.
func Process(p event.Process) string {
	switch {
	case p.Comm != "" && p.PID != 0:
		return fmt.Sprintf("%s (pid %d)", Text(p.Comm), p.PID)
	case p.PID != 0:
		return fmt.Sprintf("pid %d", p.PID)
	case p.Comm != "":
		return Text(p.Comm)
	}
	return "an unidentified process"
}

// Bytes writes a size, or None.
func Bytes(n *uint64) string {
	if n == nil {
		return None
	}
	return event.FormatBytes(*n)
}

// Request writes an exact request, the top of an estimated one after a tilde, or None.
func Request(r event.Request) string {
	if r.RequestBytes == nil && r.RequestMaxBytes != nil {
		return "~" + Bytes(r.RequestMaxBytes)
	}
	return Bytes(r.RequestBytes)
}

// Choices lists the valid values of a flag: "a, b or c".
func Choices[S ~string](values []S) string {
	var list strings.Builder
	for i, value := range values {
		switch {
		case i > 0 && i == len(values)-1:
			list.WriteString(" or ")
		case i > 0:
			list.WriteString(", ")
		}
		list.WriteString(string(value))
	}
	return list.String()
}
