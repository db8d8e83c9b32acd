package bpf

import (
	"fmt"
	"math"

	"github.com/cilium/ebpf"

	"github.com/oomwhy/oomwhy/internal/proc"
)

// JVMWords is how many words of a JVM are copied as it exits. It makes a record if the
// lower half of any of the first three is not 0. The last is the address of its counters.
const JVMWords = len(killsJvm{}.Words)

// FollowJVM has those words copied when the process exits. A chain has up to four offsets.
func (k *Kills) FollowJVM(pid int, startTicks uint64, words [JVMWords]proc.Chain) error {
	entry := killsJvm{StartTicks: startTicks}
	for i, chain := range words {
		word := &entry.Words[i]
		word.Address, word.Steps = chain.Address, uint32(copy(word.Offsets[:], chain.Offsets))
		if chain.Fixed {
			word.Steps = math.MaxUint32
		}
	}
	if err := k.jvms.Update(uint32(pid), &entry, ebpf.UpdateAny); err != nil {
		return fmt.Errorf("follow a JVM: %w", err)
	}
	return nil
}

// ForgetJVM is for one that exited just before FollowJVM. The programs forget all others themselves.
func (k *Kills) ForgetJVM(pid int) { _ = k.jvms.Delete(uint32(pid)) }
