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
	for _, pid := range pids {
		for ctx.Err() == nil && proc.FirstRead.Missing(procfs) {
			wait(ctx, seedPatience, ctx.Done())
		}
		if ctx.Err() != nil {
			return
		}
		var raw string
		var stat proc.Stat
		var ok bool
		done := locked.start(pid, func() {
			raw = proc.ReadCmdline(procfs, pid, maxCmdline, proc.FirstRead)
			if raw != "" {
				stat, ok = proc.ReadStat(procfs, pid)
			}
		})
		if done != nil && wait(ctx, seedPatience, done) && ok {
			yield(pid, stat.StartTicks, raw)
		}
	}
}
