package bpf

import (
	"fmt"
	"os"

	"github.com/cilium/ebpf"
)

// What list_children returns.
const (
	listingMore = iota
	listingDone
)

// Sweeper reads the usage of all memory cgroups without opening a file.
type Sweeper struct {
	collection *ebpf.Collection
	batch      sweepBatch
	live       *liveCgroups
}

// Sweeper loads the programs and checks that the kernel will run them.
func (l *Loader) Sweeper() (*Sweeper, error) {
	spec, err := loadSweep()
	if err != nil {
		return nil, err
	}
	collection, err := l.load(spec, []string{sweepProgFindRoot, sweepProgReadUsages, sweepProgListChildren}, nil, nil)
	if err != nil {
		return nil, withFix(err)
	}
	s := &Sweeper{collection: collection}
	if _, err := s.run(sweepProgFindRoot); err != nil {
		s.Close()
		return nil, err
	}
	s.live = newLiveCgroups(s, s.batch.Readings[0])
	return s, nil
}

// Sweep yields each live cgroup's id and usage in bytes. Each usage is the one that the
// cgroup's file had. A cgroup that is being made may be left out until the next sweep.
func (s *Sweeper) Sweep(yield func(id, usage uint64)) error {
	page := uint64(os.Getpagesize())
	return s.live.sweep(func(id, pages uint64) { yield(id, pages*page) })
}

func (s *Sweeper) readUsages(cgroups []knownCgroup) ([]sweepReading, error) {
	readings := s.batch.Readings[:min(len(cgroups), len(s.batch.Readings))]
	for i := range readings {
		readings[i].Address = cgroups[i].address
	}
	s.batch.Count = uint64(len(readings))
	_, err := s.run(sweepProgReadUsages)
	return readings, err
}

// listChildren always ends, since the program gives up on a serial number that does not fall.
func (s *Sweeper) listChildren(parent, afterSerial uint64) (children []sweepReading, whole bool, err error) {
	s.batch.Parent, s.batch.After, s.batch.Link = parent, afterSerial, 0
	for {
		s.batch.Count = 0
		state, err := s.run(sweepProgListChildren)
		if err != nil {
			return nil, false, err
		}
		children = append(children, s.batch.Readings[:s.batch.Count]...)
		if state != listingMore {
			return children, state == listingDone, nil
		}
	}
}

// run hands the batch to a program, and takes it back.
func (s *Sweeper) run(program string) (result uint32, err error) {
	batches := s.collection.Maps[sweepMapBatches]
	err = batches.Put(uint32(0), &s.batch)
	if err == nil {
		result, err = s.collection.Programs[program].Run(&ebpf.RunOptions{})
	}
	if err == nil {
		err = batches.Lookup(uint32(0), &s.batch)
	}
	if err != nil {
		return 0, fmt.Errorf("sweep cgroups: %w", err)
	}
	return result, nil
}

// Close unloads the programs.
func (s *Sweeper) Close() { s.collection.Close() }
