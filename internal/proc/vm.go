package proc

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/oomwhy/oomwhy/internal/mem"
)

// ReadPromises leaves 0 what it cannot read.
func ReadPromises(procfs string) mem.Promises {
	setting := func(name string) uint64 {
		text, _ := os.ReadFile(filepath.Join(procfs, "sys/vm", name))
		n, _ := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
		return n
	}
	node, _ := Meminfo(procfs)
	return mem.Promises{
		Overcommit: setting("overcommit_memory"), MaxMappings: setting("max_map_count"),
		RAMBytes: mem.OrZero(node.MemTotalBytes), SwapBytes: mem.OrZero(node.SwapTotalBytes),
		CommitLimitBytes: mem.OrZero(node.CommitLimitBytes), CommittedBytes: mem.OrZero(node.CommittedASBytes),
	}
}
