package program

import (
	"slices"

	"github.com/oomwhy/oomwhy/collector/event"
)

// build is the compilers and linkers that make or ninja runs.
type build struct{}

func (build) Runs(p event.ProcessUsage) bool {
	return named(p.Comm, "cc", "cc1plus", "lto", "clang", "clang++", "rustc", "ld", "ld.lld", "ld.gold", "nvcc", "cicc")
}

func isBuildTool(comm string) bool { return named(comm, "make", "gmake", "ninja") }

// Advise gives no count. Compilers grow until they end, so those that are killed together are a fraction of their size.
func (build) Advise(in Incident) Advice {
	if in.Count < 2 {
		return Advice{}
	}
	lower := "Run fewer jobs at once."
	if slices.ContainsFunc(in.Beside, isBuildTool) {
		lower = "Lower -j."
	}
	return Advice{Fix: lower + " The jobs had not finished growing, so their size gives no count: build with one job at a time under oomwhy exec, and divide the memory by its peak."}
}
