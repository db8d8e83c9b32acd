package host

import (
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
	"time"

	prometheus "github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/proc"
)

// This file finds the tmpfs behind a workload's shared memory. It reads names and sizes, and no file's content.

const (
	// A search looks at this many mounts and names, this deep, and then waits for tmpfsPause.
	maxMounts, maxNames, maxDepth = 64, 2000, 6
	// A longer path would crowd the rest out of a sentence.
	longestPath = 120
	tmpfsPause  = 5 * time.Second
)

type foundTmpfs struct {
	tmpfs *event.Tmpfs
	at    time.Time
}

// WantTmpfs starts a search in the mounts of a cgroup that has been scanned, and holds that much shared memory. It never blocks.
func (s *Scanner) WantTmpfs(cgroupPath string, shmem uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	reading := s.readings[cgroupPath]
	if reading == nil || len(reading.Tasks) == 0 || time.Since(s.tmpfs[cgroupPath].at) < tmpfsPause {
		return
	}
	s.tmpfs[cgroupPath] = foundTmpfs{s.tmpfs[cgroupPath].tmpfs, time.Now()}
	prune(s.tmpfs, maxReadings, func(f foundTmpfs) time.Time { return f.at })
	s.locked.start(lockedFile{name: cgroupPath}, func() {
		if found := findTmpfs(s.dir, reading.Tasks[0].PID, shmem); found != nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.tmpfs[cgroupPath] = foundTmpfs{found, time.Now()}
		}
	})
}

// Tmpfs is what a search has found in the past minute, or nil.
func (s *Scanner) Tmpfs(cgroupPath string) *event.Tmpfs {
	s.mu.Lock()
	defer s.mu.Unlock()
	if found := s.tmpfs[cgroupPath]; time.Since(found.at) <= keepFor {
		return found.tmpfs
	}
	return nil
}

// findTmpfs returns the one tmpfs that holds about that much. The kernel does not
// say to whom a file is charged, so with two such mounts it returns neither.
func findTmpfs(procfs string, pid int, shmem uint64) (found *event.Tmpfs) {
	all, err := prometheus.NewFS(procfs)
	if err != nil {
		return nil
	}
	mounts, _ := all.GetProcMounts(pid)
	root, err := os.OpenRoot(proc.Path(procfs, pid, "root"))
	if err != nil {
		return nil
	}
	defer root.Close()
	seen := map[string]bool{}
	for _, mount := range mounts {
		if mount.FSType != "tmpfs" || seen[mount.MajorMinorVer] || len(seen) == maxMounts || len(mount.MountPoint) > longestPath {
			continue
		}
		dir, err := root.OpenFile("."+mount.MountPoint, os.O_RDONLY|unix.O_DIRECTORY, 0)
		if err != nil {
			continue
		}
		seen[mount.MajorMinorVer] = true
		used := usedOfTmpfs(dir)
		_ = dir.Close()
		if used < shmem/3*2 || used > shmem/2*3 {
			continue
		}
		if found != nil {
			return nil
		}
		found = &event.Tmpfs{Mount: mount.MountPoint, Bytes: used}
	}
	if found != nil {
		walk := tmpfsWalk{root: root, left: maxNames}
		walk.measure(found.Mount, 0, found.Bytes/3*2)
		found.Largest = walk.largest
	}
	return found
}

func usedOfTmpfs(dir *os.File) uint64 {
	var stat unix.Statfs_t
	if unix.Fstatfs(int(dir.Fd()), &stat) != nil || stat.Type != unix.TMPFS_MAGIC {
		return 0
	}
	return (stat.Blocks - stat.Bfree) * uint64(stat.Bsize)
}

// tmpfsWalk finds the deepest folder or file that holds most of a mount.
type tmpfsWalk struct {
	root    *os.Root
	left    int
	largest string
}

// measure adds up a folder. It follows no link, and enters no other file system.
func (w *tmpfsWalk) measure(folder string, depth int, most uint64) (total uint64) {
	dir, err := w.root.OpenFile("."+folder, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return 0
	}
	var entries []fs.FileInfo
	self, err := dir.Stat()
	if err == nil && w.left > 0 && usedOfTmpfs(dir) > 0 {
		entries, _ = dir.Readdir(w.left)
	}
	_ = dir.Close()
	w.left -= len(entries)
	for _, entry := range entries {
		stat, name := entry.Sys().(*syscall.Stat_t), path.Join(folder, entry.Name())
		if stat.Dev != self.Sys().(*syscall.Stat_t).Dev {
			continue
		}
		size := uint64(stat.Blocks) * 512
		if entry.IsDir() && depth < maxDepth {
			size = w.measure(name, depth+1, most)
		}
		if total += size; size >= most && w.largest == "" && len(name) <= longestPath {
			w.largest = strings.ToValidUTF8(name, "\uFFFD")
		}
	}
	return total
}
