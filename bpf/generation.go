package bpf

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
)

func linkPath(dir string, how Attach, program string) string {
	return filepath.Join(dir, string(how)+"-"+program)
}

// adopt takes over the newest generation if it is whole and is what would be loaded now.
func (p *pinDir) adopt(k *Kills, refusalPrograms []string) bool {
	if len(p.found) == 0 || p.found[len(p.found)-1].fingerprint != p.fingerprint {
		return false
	}
	newest := p.found[len(p.found)-1]
	programs := slices.Concat(oomPrograms, scanPrograms, []string{killsProgSignalSent, killsProgProcessEnding})
	if p.wantCmdlines {
		programs = slices.Concat(programs, cmdlinePrograms)
	}
	for _, how := range []Attach{Fentry, Kprobe} {
		wanted := programs
		if how == Fentry {
			wanted = slices.Concat(programs, refusalPrograms)
		}
		links, err := openLinks(newest.dir, how, wanted)
		if err != nil {
			continue
		}
		var ring *Ring
		jvms, err := ebpf.LoadPinnedMap(filepath.Join(newest.dir, killsMapJvms), nil)
		if err == nil {
			ring, err = openRing(newest)
		}
		if err != nil {
			closeLinks(slices.Collect(maps.Values(links)))
			_ = jvms.Close()
			return false
		}
		k.Ring, k.Attach, k.links, k.jvms = ring, how, links, jvms
		return true
	}
	return false
}

// openLinks opens all of the programs' links, or none. A link that is open stays attached if its pin is removed.
func openLinks(dir string, how Attach, programs []string) (map[string]link.Link, error) {
	links := map[string]link.Link{}
	for _, program := range programs {
		attached, err := link.LoadPinnedLink(linkPath(dir, how, program), nil)
		if err != nil {
			closeLinks(slices.Collect(maps.Values(links)))
			return nil, err
		}
		links[program] = attached
	}
	return links, nil
}

// pinsPresent says whether every file of k's generation is there.
func pinsPresent(k *Kills) bool {
	entries, err := os.ReadDir(k.Ring.dir)
	return err == nil && len(entries) >= len(k.links)+len([]string{killsMapRing, killsMapLosses, killsMapJvms})
}

func openRing(g generation) (*Ring, error) {
	dir := g.dir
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
		err = errors.Join(pinAt(k.Ring.losses, filepath.Join(dir, killsMapLosses)), pinAt(k.jvms, filepath.Join(dir, killsMapJvms)),
			pinAt(k.Ring.ring, filepath.Join(dir, killsMapRing)))
	}
	for _, program := range allPrograms {
		if attached := k.links[program]; attached != nil && err == nil {
			err = pinAt(attached, linkPath(dir, k.Attach, program))
		}
	}
	if err != nil {
		return errors.Join(fmt.Errorf("pin %s programs: %w", k.Attach, err), removeGeneration(dir))
	}
	k.Ring.dir = dir
	return nil
}

type pinnable interface {
	Pin(path string) error
	Unpin() error
}

// pinAt unpins first, since the library would otherwise try to move a pin that is gone.
func pinAt(object pinnable, path string) error {
	if err := object.Unpin(); err != nil {
		return err
	}
	return object.Pin(path)
}

// detachOthers stops every generation but the one in keep, and opens their rings.
func (p *pinDir) detachOthers(keep string) (rings []*Ring, problems error) {
	for _, g := range p.found {
		if g.dir == keep {
			continue
		}
		problems = errors.Join(problems, detach(g.dir))
		switch ring, err := openRing(g); {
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
	for _, program := range allPrograms {
		for _, how := range []Attach{Fentry, Kprobe} {
			if err := os.Remove(linkPath(dir, how, program)); !errors.Is(err, fs.ErrNotExist) {
				problems = errors.Join(problems, err)
			}
		}
	}
	return problems
}

func removeGeneration(dir string) error { return errors.Join(detach(dir), os.RemoveAll(dir)) }
