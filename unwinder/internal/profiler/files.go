package profiler

import (
	"slices"
	"strings"
	"sync"

	"go.opentelemetry.io/ebpf-profiler/libpf"
	"go.opentelemetry.io/ebpf-profiler/reporter"
)

const maxFiles, maxNamesOfFile = 4096, 4

// fileNames knows what each binary's copies are called. The library tells binaries apart by their
// content, so a frame can come with the name that its binary has in another container.
type fileNames struct {
	mutex sync.Mutex
	names map[libpf.FileID][]string
}

// ReportExecutable is called by the library for each new file.
func (n *fileNames) ReportExecutable(executable *reporter.ExecutableMetadata) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.names == nil || len(n.names) == maxFiles {
		n.names = map[libpf.FileID][]string{}
	}
	file := executable.MappingFile.Value()
	if known := n.names[file.FileID]; !slices.Contains(known, file.FileName.String()) {
		n.names[file.FileID] = append(known[max(len(known)+1-maxNamesOfFile, 0):], file.FileName.String())
	}
}

// of returns the names as an unwind.Frame has them.
func (n *fileNames) of(file libpf.FrameMappingFileData) string {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	names := n.names[file.FileID]
	if !slices.Contains(names, file.FileName.String()) {
		names = append(slices.Clip(names), file.FileName.String())
	}
	return strings.Join(names, "/")
}
