package host

import (
	"context"
	"time"

	"github.com/oomwhy/oomwhy/internal/proc"
)

// seedPatience is long, because a busy node is slow and a process that is passed over is not read again.
const seedPatience = time.Second

// EachCmdline yields every user process, with its start in clock ticks since boot
// and its unmasked command line. It passes over a process whose lock is held,
// and waits while the node is too short of memory for the read.
func EachCmdline(ctx context.Context, procfs string, yield func(pid int, startTicks uint64, raw string)) {
	var locked lockedReads
	pids, _ := proc.PIDs(procfs)
	for len(pids) > 0 && ctx.Err() == nil {
		pid := pids[0]
		var raw string
		var stat proc.Stat
		var ok bool
		done := locked.start(pid, func() {
			raw = proc.ReadCmdline(procfs, pid, maxCmdline, proc.FirstRead)
			if raw != "" {
				stat, ok = proc.ReadStat(procfs, pid)
			}
		})
		switch {
		case done == nil || !wait(ctx, seedPatience, done):
		case ok:
			yield(pid, stat.StartTicks, raw)
		case proc.FirstRead.Missing(procfs):
			// The read was refused. Asking only now spares most processes a second reading of the node's memory.
			wait(ctx, seedPatience, ctx.Done())
			continue
		}
		pids = pids[1:]
	}
}
