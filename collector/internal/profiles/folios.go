package profiles

import (
	"bytes"
	"fmt"
	"io/fs"
)

const hugePageSettings = "/sys/kernel/mm/transparent_hugepage"

// largestFault returns the most bytes that one page fault can take out of a batch. That is more than a page
// where multi-size huge pages are turned on, which Linux has from 6.8. Larger sizes are charged without a batch.
func largestFault(settings fs.FS, page uint64) uint64 {
	for size := largestBatch * page; size > page; size /= 2 {
		choice, err := fs.ReadFile(settings, fmt.Sprintf("hugepages-%dkB/enabled", size>>10))
		if bytes.Contains(choice, []byte("[inherit]")) {
			choice, err = fs.ReadFile(settings, "enabled")
		}
		if err == nil && !bytes.Contains(choice, []byte("[never]")) {
			return size
		}
	}
	return page
}
