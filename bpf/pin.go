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

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"
)

// layout numbers the pinned files and the records in c/record.h.
const layout = 1

// A generation is one set of programs with its ring, pinned in a directory
// named oomwhy-vLAYOUT-FINGERPRINT-RINGID. It holds the maps "ring" and
// "losses", and a link ATTACH-PROGRAM for each program.
type generation struct {
	dir         string
	layout      int
	fingerprint uint64
	ringID      uint32
}

const generationName = "oomwhy-v%d-%x-%d"

// pinDir is a locked directory of generations.
type pinDir struct {
	lock        *os.File
	fingerprint uint64
	wantSignals bool
	found       []generation
}

func openPinDir(options KillOptions) (*pinDir, error) {
	dir := options.PinDir
	if err := requireBPFFS(dir); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	p := &pinDir{lock: lock, fingerprint: fingerprint(options), wantSignals: len(options.Killers) > 0}
	if unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil {
		err = fmt.Errorf("another daemon uses %s; give each its own --pin-dir", dir)
	} else if p.found, err = generations(dir); err == nil {
		if i := slices.IndexFunc(p.found, func(g generation) bool { return g.layout > layout }); i >= 0 {
			err = fmt.Errorf("%s has pinned layout %d and this oomwhy reads %d; run a newer one, or `oomwhy unpin` to discard its records", p.found[i].dir, p.found[i].layout, layout)
		}
	}
	if err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

// requireBPFFS checks dir or, if it is yet to be made, its nearest ancestor.
func requireBPFFS(dir string) error {
	var stat unix.Statfs_t
	for at := filepath.Clean(dir); unix.Statfs(at, &stat) != nil && at != filepath.Dir(at); {
		at = filepath.Dir(at)
	}
	if stat.Type != unix.BPF_FS_MAGIC {
		return fmt.Errorf("%s is not on a BPF file system; run `mount -t bpf bpf /sys/fs/bpf` and use a --pin-dir below it", dir)
	}
	return nil
}

// fingerprint changes with anything that the pinned programs would do differently.
func fingerprint(options KillOptions) (sum uint64) {
	hash := sha256.New()
	hash.Write(_KillsBytes)
	fmt.Fprintf(hash, "%s %d %q", options.Attach, options.RingBytes, options.Killers)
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

func linkPath(dir string, how Attach, program string) string {
	return filepath.Join(dir, string(how)+"-"+program)
}

// adopt takes over the newest generation if it is whole and is what would be loaded now.
func (p *pinDir) adopt(k *Kills) bool {
	if len(p.found) == 0 || p.found[len(p.found)-1].fingerprint != p.fingerprint {
		return false
	}
	dir := p.found[len(p.found)-1].dir
	programs := oomPrograms
	if p.wantSignals {
		programs = append(slices.Clone(programs), killsProgSignalSent)
	}
	for _, how := range []Attach{Fentry, Kprobe} {
		missing := func(program string) bool {
			_, err := os.Stat(linkPath(dir, how, program))
			return err != nil
		}
		if slices.ContainsFunc(programs, missing) {
			continue
		}
		ring, err := openRing(dir)
		if err == nil {
			k.Ring, k.Attach = ring, how
		}
		return err == nil
	}
	return false
}

func openRing(dir string) (*Ring, error) {
	ringMap, err := ebpf.LoadPinnedMap(filepath.Join(dir, killsMapRing), nil)
	if err != nil {
		return nil, err
	}
	losses, err := ebpf.LoadPinnedMap(filepath.Join(dir, killsMapLosses), nil)
	if err != nil {
		return nil, errors.Join(err, ringMap.Close())
	}
	ring, err := newRing(ringMap, losses)
	if err == nil {
		ring.dir = dir
	}
	return ring, err
}

// pin makes a generation. A crash leaves part of one, which the next start drains and replaces.
func (p *pinDir) pin(k *Kills) error {
	if k.Attach == Tracepoint {
		return errors.New("marks from the tracepoint are confirmed by counters that only a running daemon can read, so they are not pinned")
	}
	dir := filepath.Join(p.lock.Name(), fmt.Sprintf(generationName, layout, p.fingerprint, k.Ring.id))
	err := os.Mkdir(dir, 0o700)
	if err == nil {
		err = errors.Join(k.Ring.losses.Pin(filepath.Join(dir, killsMapLosses)), k.Ring.ring.Pin(filepath.Join(dir, killsMapRing)))
	}
	for _, program := range append(slices.Clone(oomPrograms), killsProgSignalSent) {
		if attached := k.links[program]; attached != nil && err == nil {
			err = attached.Pin(linkPath(dir, k.Attach, program))
		}
	}
	if err != nil {
		return errors.Join(fmt.Errorf("pin %s programs: %w", k.Attach, err), removeGeneration(dir))
	}
	k.Ring.dir = dir
	return nil
}

// detachOthers stops every generation but the one in keep, and opens their rings.
func (p *pinDir) detachOthers(keep string) (rings []*Ring, problems error) {
	for _, g := range p.found {
		if g.dir == keep {
			continue
		}
		problems = errors.Join(problems, detach(g.dir))
		switch ring, err := openRing(g.dir); {
		case err == nil:
			rings = append(rings, ring)
		case errors.Is(err, fs.ErrNotExist):
			problems = errors.Join(problems, removeGeneration(g.dir))
		default:
			problems = errors.Join(problems, fmt.Errorf("open the ring in %s: %w", g.dir, err))
		}
	}
	return rings, problems
}

// detach removes the links. The one that submits goes first, so no half-made record follows.
func detach(dir string) (problems error) {
	for _, program := range append(slices.Clone(oomPrograms), killsProgSignalSent) {
		for _, how := range []Attach{Fentry, Kprobe} {
			if err := os.Remove(linkPath(dir, how, program)); !errors.Is(err, fs.ErrNotExist) {
				problems = errors.Join(problems, err)
			}
		}
	}
	return problems
}

func removeGeneration(dir string) error { return errors.Join(detach(dir), os.RemoveAll(dir)) }

func (p *pinDir) close() { _ = p.lock.Close() }

// Unpin removes what any release of oomwhy pinned in dir, with the records not
// yet read, and dir itself if nothing else is in it. It returns how many sets
// of programs it removed.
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
	for _, g := range found {
		err = errors.Join(err, removeGeneration(g.dir))
	}
	// This fails, rightly, on a mount point and on a directory that others use too.
	_ = os.Remove(dir)
	return len(found), err
}
