package probe

import (
	"context"

	"github.com/oomwhy/oomwhy/collector/internal/host"
)

// seeding is the reading of the command lines that the programs did not see at exec.
type seeding struct {
	procfs string
	cancel context.CancelFunc
}

func (s *seeding) stop() {
	if s.cancel != nil {
		s.cancel()
	}
}

// SeedCmdlines gives new programs, in the background, the command lines of the processes that were there before them.
func (k *Kills) SeedCmdlines(procfs string) {
	k.seeding.stop()
	k.seeding.procfs = procfs
	seeder := k.programs.TakeSeeder()
	if seeder == nil {
		return
	}
	var ctx context.Context
	ctx, k.seeding.cancel = context.WithCancel(context.Background())
	go func() {
		defer seeder.Close()
		host.EachCmdline(ctx, procfs, func(pid int, startTicks uint64, raw string) {
			// A failure costs that one command line.
			_ = seeder.Seed(pid, startTicks, raw)
		})
	}()
}
