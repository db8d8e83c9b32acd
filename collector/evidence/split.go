package evidence

import (
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/optional"
)

func partsOf(s *event.Split) []**uint64 {
	return []**uint64{
		&s.AnonBytes, &s.FileBytes, &s.ShmemBytes, &s.KernelBytes, &s.SocketBytes, &s.DirtyBytes, &s.SwapBytes,
		&s.WritebackBytes, &s.LockedBytes, &s.PageTableBytes, &s.SlabBytes, &s.ZswapBytes, &s.HugePageBytes,
	}
}

// plus leaves a part unknown only if both splits do.
func plus(a, b event.Split) event.Split {
	sums := partsOf(&a)
	for i, part := range partsOf(&b) {
		if *part != nil {
			*sums[i] = new(optional.OrZero(*sums[i]) + **part)
		}
	}
	return a
}

// addsUp says whether a split that was read at another time still describes a usage, to within a quarter.
func addsUp(split event.Split, usage uint64) bool {
	sum := optional.OrZero(split.AnonBytes) + optional.OrZero(split.FileBytes) + optional.OrZero(split.KernelBytes) +
		optional.OrZero(split.SocketBytes) + optional.OrZero(split.HugePageBytes)
	return split.AnonBytes != nil && max(sum, usage)-min(sum, usage) <= usage/4
}
