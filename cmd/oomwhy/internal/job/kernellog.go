package job

import (
	"github.com/oomwhy/oomwhy/collector/source/oomlog"
	"github.com/oomwhy/oomwhy/internal/proc"
)

// kernelLog is the kernel's log from the job's start on. It holds nothing where exec may not read that.
type kernelLog struct{ log *proc.KernelLog }

func openKernelLog() kernelLog {
	log, _ := proc.OpenKernelLog()
	return kernelLog{log}
}

func (l kernelLog) close() {
	if l.log != nil {
		l.log.Close()
	}
}

// find returns the first of the OOM killer's decisions that matches, or nil.
func (l kernelLog) find(matches func(*oomlog.Decision) bool) *oomlog.Decision {
	if l.log == nil {
		return nil
	}
	var parser oomlog.Parser
	var latest *oomlog.Decision
	for line := range l.log.Lines {
		if line.Lost {
			parser.LostLines()
			continue
		}
		// A decision is whole once the next begins.
		if begun, _ := parser.Line(line.Text, line.Stamp); begun != nil {
			if latest != nil && matches(latest) {
				return latest
			}
			latest = begun
		}
	}
	if latest != nil && matches(latest) {
		return latest
	}
	return nil
}
