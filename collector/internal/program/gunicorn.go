package program

import (
	"path"
	"slices"
	"strings"

	"github.com/oomwhy/oomwhy/collector/event"
)

type gunicorn struct{}

// Runs also knows it as a module or a script that was given to Python.
func (gunicorn) Runs(p event.ProcessUsage) bool {
	if !named(p.Comm, "python") {
		return named(p.Comm, "gunicorn")
	}
	words := strings.Fields(p.Cmdline)
	return slices.ContainsFunc(words[:min(len(words), 3)], func(word string) bool { return named(path.Base(word), "gunicorn") })
}

func (gunicorn) Advise(in Incident) Advice {
	return adviseOnPool(in, "--workers", "--max-requests", "")
}
