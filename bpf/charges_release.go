package bpf

import (
	"encoding/binary"
	"errors"
	"os"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"
)

// Release says that the pages from Start up to End have left their addresses. It comes for the ranges that may hold a sample.
type Release struct {
	// Space is as in a Charge.
	Space, Start, End uint64
	// MovedTo is where Start is now. It is 0 if the pages were given back.
	MovedTo uint64
	// Exited says that the process ended, or became another program.
	Exited bool
}

func decodeRelease(record []byte) (Release, bool) {
	const words = 5
	if len(record) != 8*words {
		return Release{}, false
	}
	word := func(i int) uint64 { return binary.NativeEndian.Uint64(record[8*i:]) }
	return Release{Space: word(0), Start: word(1), End: word(2), MovedTo: word(3), Exited: word(4) != 0}, true
}

// findReleaseHooks goes by the names of the functions and of their arguments, which have both changed.
func (l *Loader) findReleaseHooks(spec *ebpf.CollectionSpec, constants map[string]any, how Attach) error {
	unmapping := spec.Programs[chargesProgUnmapping]
	err := l.findArguments(constants, how, unmapping.AttachTo, "unmap_", "vma", "addr", "end")
	if err == nil {
		constants[chargesVarUnmapStartArgument] = constants["unmap_addr_argument"]
	} else {
		unmapping.AttachTo = "__zap_vma_range"
		err = l.findArguments(constants, how, unmapping.AttachTo, "unmap_", "vma", "start", "end")
	}
	delete(constants, "unmap_addr_argument")
	moving := spec.Programs[chargesProgMoving].AttachTo
	if l.findArguments(constants, how, moving, "move_", "pmc") == nil {
		return err
	}
	return errors.Join(err, l.findArguments(constants, how, moving, "move_", "vma", "old_addr", "new_addr", "len"))
}

// hookReleases attaches the two programs, and says whether they work.
func (c *Charges) hookReleases() bool {
	for _, program := range []string{chargesProgMoving, chargesProgUnmapping} {
		if c.hooks[program] == nil {
			return false
		}
		attached, err := c.hook(program)
		if err != nil {
			return false
		}
		c.links = append(c.links, attached)
	}
	page, err := unix.Mmap(-1, 0, os.Getpagesize(), unix.PROT_READ, unix.MAP_PRIVATE|unix.MAP_ANON)
	var ran uint64
	return err == nil && unix.Munmap(page) == nil && c.collection.Variables[chargesVarSawUnmapping].Get(&ran) == nil && ran != 0
}

// MissedReleases says whether memory may have been given back without a Release, since the last call.
func (c *Charges) MissedReleases() bool {
	before := c.lostReleases
	return c.collection.Variables[chargesVarLostReleases].Get(&c.lostReleases) != nil || c.lostReleases != before || !c.seesReleases
}
