package diagnose

import (
	"fmt"
	"slices"

	"github.com/oomwhy/oomwhy/collector/event"
)

// causesOfTheHost hold whoever's processes were the largest.
var causesOfTheHost = []event.Cause{
	event.CauseFragmentation, event.CauseHugePages, event.CausePageTables, event.CauseSocketBuffers, event.CauseKernelMemory,
	event.CauseDriverMemory, event.CauseCompressedSwap,
}

// heldOutside is for a node that is a container and shares the domain with others. The event
// lists none of their workloads, so any one of them may have held all that lay outside the node.
func (v *evidence) heldOutside(cause event.Cause) bool {
	outside := known(v.account.OutsideBytes)
	if outside == 0 || outside < v.total()*notableShare || slices.Contains(causesOfTheHost, cause) {
		return false
	}
	return v.firstHolder(func(h *holder) bool { return h.held > outside }) == nil
}

func (f *finding) describeOutside() string {
	return fmt.Sprintf("The host's other containers and processes held %s, more than any workload on this node", f.share(known(f.account.OutsideBytes)))
}

const fixOutside = "Look on the host for what held it, or leave more memory there for this node."
