package host

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/oomwhy/oomwhy/internal/mem"
)

// Drivers reads the memory that no process holds. A holder that the node lacks, or whose files cannot be read, is left out.
func Drivers(procfs, sysfs string) (held mem.Drivers) {
	page := uint64(os.Getpagesize())
	vmstat := readCounts(filepath.Join(procfs, "vmstat"))
	// Before Linux 6.15 only the pages that went in and came out are counted.
	if pages := max(vmstat["nr_balloon_pages"], mem.Less(vmstat["balloon_inflate"], vmstat["balloon_deflate"])); pages > 0 {
		held.BalloonBytes = new(pages * page)
	}
	if pages := vmstat["nr_gpu_active"]; pages > 0 {
		held.GPUBytes = new(pages * page)
	}
	if size, found := readCounts(filepath.Join(procfs, "spl/kstat/zfs/arcstats"))["size"]; found {
		held.ARCBytes = &size
	}
	// The pattern is valid, so there is no error.
	devices, _ := filepath.Glob(filepath.Join(sysfs, "block/zram*/mm_stat"))
	for _, path := range devices {
		const usedColumn = 2
		text, _ := os.ReadFile(path)
		if columns := strings.Fields(string(text)); len(columns) > usedColumn {
			if used, err := strconv.ParseUint(columns[usedColumn], 10, 62); err == nil {
				held.ZramBytes = mem.Sum(held.ZramBytes, &used)
			}
		}
	}
	return held
}

// readCounts reads lines that start with a name and end in a number.
func readCounts(path string) map[string]uint64 {
	text, _ := os.ReadFile(path)
	counts := map[string]uint64{}
	for line := range strings.Lines(string(text)) {
		if words := strings.Fields(line); len(words) > 1 {
			if n, err := strconv.ParseUint(words[len(words)-1], 10, 50); err == nil {
				counts[words[0]] = n
			}
		}
	}
	return counts
}
