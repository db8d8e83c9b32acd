package bpf

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// layout numbers the pinned files and the records in c/record.h.
const layout = 3

// A generation is one set of programs with its ring, pinned in a directory
// named oomwhy-vLAYOUT-FINGERPRINT-RINGID. It holds the maps "ring", "losses"
// and, from layout 3 on, "jvms", and a link ATTACH-PROGRAM for each program.
type generation struct {
	dir         string
	layout      int
	fingerprint uint64
	ringID      uint32
}

const generationName = "oomwhy-v%d-%x-%d"

// pinDir is a locked directory of generations.
type pinDir struct {
	lock         *os.File
	fingerprint  uint64
	wantCmdlines bool
	found        []generation
}

func openPinDir(options KillOptions, fingerprint uint64) (*pinDir, error) {
	dir := options.PinDir
	lock, err := makeAndLock(dir)
	if err != nil {
		return nil, err
	}
	p := &pinDir{lock: lock, fingerprint: fingerprint, wantCmdlines: options.Cmdlines}
	p.found, err = generations(dir)
	if i := slices.IndexFunc(p.found, func(g generation) bool { return g.layout > layout }); i >= 0 {
		err = fmt.Errorf("%s has pinned layout %d and this oomwhy reads %d; run a newer one, or `oomwhy unpin` to discard its records", p.found[i].dir, p.found[i].layout, layout)
	}
	if err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

// ErrPinDirInUse says that a running daemon holds the lock on a pin directory.
var ErrPinDirInUse = errors.New("another daemon uses")

func lockDir(dir string) (*os.File, error) {
	lock, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil {
		lock.Close()
		return nil, fmt.Errorf("%w %s; give each its own pin directory", ErrPinDirInUse, dir)
	}
	return lock, nil
}

func makeAndLock(dir string) (*os.File, error) {
	if err := requireBPFFS(dir); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	return lockDir(dir)
}

// relock makes and locks the directory again if it is no longer the one that is locked.
func (p *pinDir) relock() error {
	locked, lockedErr := p.lock.Stat()
	named, namedErr := os.Stat(p.lock.Name())
	if lockedErr == nil && namedErr == nil && os.SameFile(locked, named) {
		return nil
	}
	lock, err := makeAndLock(p.lock.Name())
	if err == nil {
		p.close()
		p.lock = lock
	}
	return err
}

func (p *pinDir) close() { _ = p.lock.Close() }

// requireBPFFS checks dir or, if it is yet to be made, its nearest ancestor.
func requireBPFFS(dir string) error {
	var stat unix.Statfs_t
	for at := filepath.Clean(dir); unix.Statfs(at, &stat) != nil && at != filepath.Dir(at); {
		at = filepath.Dir(at)
	}
	if stat.Type != unix.BPF_FS_MAGIC {
		return fmt.Errorf("%s is not on a BPF file system; run `mount -t bpf bpf /sys/fs/bpf` and pin below that", dir)
	}
	return nil
}

// fingerprint changes with anything that the pinned programs would do differently.
func fingerprint(options KillOptions, statSlots []int32) (sum uint64) {
	hash := sha256.New()
	hash.Write(_KillsBytes)
	fmt.Fprintf(hash, "%s %d %q %t %v %v", options.Attach, options.RingBytes, options.Killers, options.Cmdlines, options.Container, statSlots)
	for _, b := range hash.Sum(nil)[:8] {
		sum = sum<<8 | uint64(b)
	}
	return sum
}

// generations lists a pin directory, oldest first.
func generations(dir string) ([]generation, error) {
	entries, err := os.ReadDir(dir)
	var found []generation
	for _, entry := range entries {
		g := generation{dir: filepath.Join(dir, entry.Name())}
		// The layout number alone is enough: a later layout may name the rest another way.
		if n, _ := fmt.Sscanf(entry.Name(), generationName, &g.layout, &g.fingerprint, &g.ringID); n > 0 && entry.IsDir() {
			found = append(found, g)
		}
	}
	slices.SortFunc(found, func(a, b generation) int { return cmp.Compare(a.ringID, b.ringID) })
	return found, err
}

// Unpin removes what any release of oomwhy pinned in dir, with the records not
// yet read, and dir itself if nothing else is in it. It returns how many sets
// of programs it removed. It refuses, with ErrPinDirInUse, while a daemon uses dir.
func Unpin(dir string) (int, error) {
	found, err := generations(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err == nil {
		err = requireBPFFS(dir)
	}
	if err != nil {
		return 0, err
	}
	lock, err := lockDir(dir)
	if err != nil {
		return 0, err
	}
	defer lock.Close()
	for _, g := range found {
		err = errors.Join(err, removeGeneration(g.dir))
	}
	// This fails, rightly, on a mount point and on a directory that others use too.
	_ = os.Remove(dir)
	return len(found), err
}
