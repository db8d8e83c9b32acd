package profiles

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/internal/proc"
)

var errGone = errors.New("it ended too soon")

// identity tells a process from one that reuses its pid, and from what it was before an exec.
type identity struct {
	// pids are the process's in each pid namespace, the host's first, and then 0.
	pids       [4]uint32
	started    time.Duration
	stackStart uint64
}

func (id identity) innermostPID() (pid uint32) {
	for _, inner := range id.pids {
		if inner != 0 {
			pid = inner
		}
	}
	return pid
}

// maxOpenFiles bounds the files that one inspection opens. The others wait for the next.
const maxOpenFiles = 64

// fileVersion tells a file from an earlier one whose inode number it reuses. It is zero for one that could not be opened.
type fileVersion struct{ size, modified int64 }

// inspection is what /proc told of a live process.
type inspection struct {
	// procPID is the pid in that mount of proc, which is not the host's where the node is a container.
	procPID  uint32
	mappings mappings
	// heap is what those say of the way that it manages memory.
	heap heap
	// versions has the files that were looked for. The zero fileID stands for the perf map.
	versions map[fileID]fileVersion
	err      error
}

// inspect reads a process's mappings, and opens the files that name some addresses, which the caller closes. It can
// block for as long as the process holds its memory lock, or its filesystem takes to answer.
func inspect(procfs string, id identity, addresses []uint64) (inspection, map[fileID]*os.File) {
	pid, dir, err := id.find(procfs)
	if err != nil {
		return inspection{err: err}, nil
	}
	maps, err := os.Open(dir + "/maps")
	if err != nil {
		return inspection{err: err}, nil
	}
	defer maps.Close()
	all, err := readMappings(maps)
	if err != nil || len(all) == 0 {
		return inspection{err: errGone}, nil
	}
	found, files := inspection{procPID: pid, mappings: all, heap: heapOf(all), versions: map[fileID]fileVersion{}}, map[fileID]*os.File{}
	for _, address := range addresses {
		m := all.at(address)
		if m == nil || !m.hasFile() || len(files) == maxOpenFiles {
			continue
		}
		if _, tried := files[m.file]; tried {
			continue
		}
		if m.compiled() {
			files[m.file] = openPerfMap(dir, id.innermostPID())
		} else {
			files[m.file] = openMapped(dir, m)
		}
		found.versions[m.file] = versionOf(files[m.file])
	}
	if !id.isAt(procfs, pid) {
		// All of it may be of the program that the process has become.
		closeFiles(files)
		return inspection{err: errGone}, nil
	}
	return found, files
}

func versionOf(file *os.File) fileVersion {
	info, err := file.Stat()
	if err != nil {
		return fileVersion{}
	}
	return fileVersion{info.Size(), info.ModTime().UnixNano()}
}

// find returns the process's pid and directory. The mount of proc may be of any of its pid namespaces.
func (id identity) find(procfs string) (uint32, string, error) {
	for _, pid := range id.pids {
		if pid != 0 && id.isAt(procfs, pid) {
			return pid, proc.Path(procfs, int(pid), ""), nil
		}
	}
	return 0, "", errGone
}

func (id identity) isAt(procfs string, pid uint32) bool {
	stat, ok := proc.ReadStat(procfs, int(pid))
	return ok && id.matches(stat)
}

// lives is false from the moment that the process begins to exit, or becomes another program.
func (id identity) lives(procfs string, pid uint32) bool {
	stat, ok := proc.ReadStat(procfs, int(pid))
	return ok && id.matches(stat) && !stat.Exiting
}

func (id identity) matches(stat proc.Stat) bool {
	return stat.Started() == id.started.Truncate(proc.ClockTick) && (stat.StackStart == 0 || stat.StackStart == id.stackStart)
}

// openMapped returns nil unless it finds the very file that is mapped: another of the same name would give false names.
func openMapped(dir string, m *mapping) *os.File {
	// This way needs CAP_CHECKPOINT_RESTORE, and is the only one to a library that has been deleted.
	if file := proc.ReopenFile(os.OpenFile(fmt.Sprintf("%s/map_files/%x-%x", dir, m.start, m.end), unix.O_PATH, 0)); file != nil {
		return file
	}
	if program, _ := os.Readlink(dir + "/exe"); program == m.path {
		return proc.ReopenFile(os.OpenFile(dir+"/exe", unix.O_PATH, 0))
	}
	// The paths of a process in a chroot begin with that directory.
	root, _ := os.Readlink(dir + "/root")
	file := proc.OpenInRoot(dir, strings.TrimPrefix(m.path, strings.TrimSuffix(root, "/")+"/"))
	// Overlayfs can put a layer's number in an inode's high bits.
	return keepIf(file, func(stat *syscall.Stat_t) bool { return uint32(stat.Ino) == uint32(m.file.inode) })
}

// openPerfMap returns nil for a map that another user put in a shared /tmp.
func openPerfMap(dir string, pid uint32) *os.File {
	var process syscall.Stat_t
	if syscall.Stat(dir, &process) != nil {
		return nil
	}
	return keepIf(proc.OpenInRoot(dir, fmt.Sprintf("tmp/perf-%d.map", pid)), func(stat *syscall.Stat_t) bool { return stat.Uid == process.Uid || stat.Uid == 0 })
}

func keepIf(file *os.File, wanted func(*syscall.Stat_t) bool) *os.File {
	if file == nil {
		return nil
	}
	if info, err := file.Stat(); err == nil && wanted(info.Sys().(*syscall.Stat_t)) {
		return file
	}
	_ = file.Close()
	return nil
}

func closeFiles(files map[fileID]*os.File) {
	for _, file := range files {
		if file != nil {
			_ = file.Close()
		}
	}
}
