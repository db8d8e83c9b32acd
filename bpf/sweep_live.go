package bpf

import "slices"

// cgroupMemory is the kernel's tree of memory cgroups, as the programs of c/sweep.c read it.
type cgroupMemory interface {
	// readUsages reads as many of the first cgroups as one run can. The next call overwrites its answer.
	readUsages([]knownCgroup) ([]sweepReading, error)
	// listChildren lists, newest first, the children made after a serial number. A removal can keep it from being whole.
	listChildren(parent, afterSerial uint64) (children []sweepReading, whole bool, err error)
}

// liveCgroups remembers where the kernel keeps each live cgroup. A node can have
// tens of thousands of removed ones, which a walk of the tree would step over every time.
type liveCgroups struct {
	kernel cgroupMemory
	known  []knownCgroup
}

type knownCgroup struct {
	address, serial, id uint64
	// listedSerial is that of the newest child that has been listed, and newestSerial of the newest that was seen.
	listedSerial, newestSerial uint64
	// isNew keeps a cgroup that is not online yet until the next sweep.
	isNew, gone bool
}

func newLiveCgroups(kernel cgroupMemory, root sweepReading) *liveCgroups {
	l := &liveCgroups{kernel: kernel}
	l.add(root)
	return l
}

func (l *liveCgroups) add(found sweepReading) {
	l.known = append(l.known, knownCgroup{address: found.Address, serial: found.Serial, id: found.Id, isNew: true})
}

// sweep also reads the cgroups that it finds on its way, since they join the end of the list.
func (l *liveCgroups) sweep(yield func(id, pages uint64)) error {
	for first := 0; first < len(l.known); {
		readings, err := l.kernel.readUsages(l.known[first:])
		if err != nil {
			return err
		}
		for i, reading := range readings {
			c := &l.known[first+i]
			if reading.Serial == c.serial {
				c.newestSerial = reading.NewestChildSerial
				yield(c.id, reading.Pages)
			}
			c.gone, c.isNew = reading.Serial != c.serial && !c.isNew, false
		}
		for range readings {
			if err := l.addChildren(first); err != nil {
				return err
			}
			first++
		}
	}
	l.known = slices.DeleteFunc(l.known, func(c knownCgroup) bool { return c.gone })
	return nil
}

// addChildren leaves a listing that was disturbed to the next sweep.
func (l *liveCgroups) addChildren(index int) error {
	parent := &l.known[index]
	if parent.gone || parent.newestSerial <= parent.listedSerial {
		return nil
	}
	children, whole, err := l.kernel.listChildren(parent.address, parent.listedSerial)
	if err != nil || !whole || len(children) == 0 {
		return err
	}
	parent.listedSerial = children[0].Serial
	for _, child := range children {
		l.add(child)
	}
	return nil
}
