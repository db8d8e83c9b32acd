package bpf

import (
	"errors"
	"fmt"
	"os"

	"github.com/cilium/ebpf"
)

// maxSweepRuns ends a walk that has strayed into freed memory. It allows for 250,000 cgroups.
const maxSweepRuns = 1000

// Sweeper reads the usage of all memory cgroups without opening a file.
type Sweeper struct {
	collection *ebpf.Collection
	walk       sweepWalk
}

// Sweeper loads the program and checks that the kernel will run it.
func (l *Loader) Sweeper() (*Sweeper, error) {
	spec, err := loadSweep()
	if err != nil {
		return nil, err
	}
	collection, err := l.load(spec, []string{sweepProgSweep}, nil, nil)
	if err != nil {
		return nil, withFix(err)
	}
	s := &Sweeper{collection: collection}
	if err := s.run(true); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Sweep yields each cgroup's id and usage in bytes. It takes no lock, so a
// removal at the same moment can make it skip cgroups or yield unknown ids.
func (s *Sweeper) Sweep(yield func(id, usage uint64)) error {
	page := uint64(os.Getpagesize())
	for run := range maxSweepRuns {
		if err := s.run(run == 0); err != nil {
			return err
		}
		for _, usage := range s.walk.Usages[:s.walk.Count] {
			yield(usage.Id, usage.Pages*page)
		}
		if s.walk.Done != 0 {
			return nil
		}
	}
	return errors.New("sweep cgroups: the walk did not end")
}

func (s *Sweeper) run(restart bool) error {
	var context uint64
	if restart {
		context = 1
	}
	_, err := s.collection.Programs[sweepProgSweep].Run(&ebpf.RunOptions{Context: context})
	if err == nil {
		err = s.collection.Maps[sweepMapWalks].Lookup(uint32(0), &s.walk)
	}
	if err != nil {
		return fmt.Errorf("sweep cgroups: %w", err)
	}
	return nil
}

// Close unloads the program.
func (s *Sweeper) Close() { s.collection.Close() }
