package bpf

import (
	"errors"
	"fmt"

	"github.com/cilium/ebpf"
)

// cmdlineRoom is how many live processes have their command lines kept. A larger node runs more of them.
func cmdlineRoom(cpus int) uint32 { return uint32(min(max(4096, 64*cpus), 16384)) }

// CmdlineSeeder tells new programs the command lines of the processes that were there before them.
type CmdlineSeeder struct{ cmdlines *ebpf.Map }

// TakeSeeder returns nil if the programs need no seeding, or if it was called before. The caller closes it.
func (k *Kills) TakeSeeder() *CmdlineSeeder {
	if k.cmdlines == nil {
		return nil
	}
	seeder := &CmdlineSeeder{k.cmdlines}
	k.cmdlines = nil
	return seeder
}

// Seed takes a process's start time and command line as /proc has them. What the programs have seen since stands.
func (s *CmdlineSeeder) Seed(pid int, startTicks uint64, raw string) error {
	entry := killsCmdline{StartTicks: startTicks}
	entry.Size = uint64(copy(entry.Text[:], raw))
	if err := s.cmdlines.Update(uint32(pid), &entry, ebpf.UpdateNoExist); err != nil && !errors.Is(err, ebpf.ErrKeyExist) {
		return fmt.Errorf("seed a command line: %w", err)
	}
	return nil
}

// Close leaves the programs running.
func (s *CmdlineSeeder) Close() { _ = s.cmdlines.Close() }
