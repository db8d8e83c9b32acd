package bpf

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
	"github.com/cilium/ebpf/link"
)

// Pressure is the program on vmpressure and its counters.
type Pressure struct {
	// Attach is the way that worked, and Refusals why better ones did not.
	Attach   Attach
	Refusals error

	collection *ebpf.Collection
	links      []link.Link
	changes    *ringBuffer
}

// Windows counts closed windows of reclaim, each at one level only.
type Windows struct{ Low, Medium, Critical uint64 }

// Pressure attaches the program on vmpressure. Linux has no tracepoint for it,
// so Tracepoint fails.
func (l *Loader) Pressure(attach Attach) (*Pressure, error) {
	ways := []Attach{attach}
	switch attach {
	case Auto:
		ways = []Attach{Fentry, Kprobe}
	case Tracepoint:
		return nil, errors.New("vmpressure has no tracepoint")
	}
	p := &Pressure{}
	p.Attach, p.Refusals = firstThatWorks(ways, func(how Attach) error {
		constants, err := l.pressureArguments(how)
		if err != nil {
			return err
		}
		spec, err := loadPressure()
		if err != nil {
			return err
		}
		p.collection, p.links, err = l.attachAll(spec, how, []string{pressureProgReclaimed}, constants, nil)
		return err
	})
	if p.Attach == "" {
		return nil, fmt.Errorf("hook vmpressure: %w", p.Refusals)
	}
	var err error
	if p.changes, err = mapRing(p.collection.Maps[pressureMapChanges]); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// pressureArguments finds the arguments by name, since 7.3 puts a new one second.
func (l *Loader) pressureArguments(how Attach) (map[string]any, error) {
	var function *btf.Func
	if err := l.types.TypeByName("vmpressure", &function); err != nil {
		return nil, fmt.Errorf("find vmpressure in BTF: %w", err)
	}
	params := function.Type.(*btf.FuncProto).Params
	constants := map[string]any{}
	for _, name := range []string{"gfp", "memcg", "tree", "scanned", "reclaimed"} {
		n := slices.IndexFunc(params, func(p btf.FuncParam) bool { return p.Name == name })
		if n < 0 || n > 5 {
			return nil, fmt.Errorf("this kernel's vmpressure has no argument %q in a register; try a newer oomwhy", name)
		}
		constants[name+"_argument"] = argumentWord(how, n)
	}
	return constants, nil
}

// Changes yields the cgroups whose level changed since the last call. A cgroup's
// first window after a second without one is a change.
func (p *Pressure) Changes(yield func(id uint64)) { p.changes.drainIDs(yield) }

// All yields every cgroup that has counters.
func (p *Pressure) All(yield func(id uint64)) error {
	var id uint64
	var counters pressurePressure
	entries := p.collection.Maps[pressureMapPressures].Iterate()
	for entries.Next(&id, &counters) {
		yield(id)
	}
	return entries.Err()
}

// Windows reads a cgroup's counters, which are 0 if it never reclaimed.
func (p *Pressure) Windows(id uint64) (Windows, error) {
	var counters pressurePressure
	err := p.collection.Maps[pressureMapPressures].Lookup(&id, &counters)
	if errors.Is(err, ebpf.ErrKeyNotExist) {
		err = nil
	}
	return Windows{counters.Windows[0], counters.Windows[1], counters.Windows[2]}, err
}

// Forget frees a cgroup's counters, if it has any.
func (p *Pressure) Forget(id uint64) { _ = p.collection.Maps[pressureMapPressures].Delete(&id) }

// Drops counts the calls lost to a full map, and the changes lost to a full ring.
func (p *Pressure) Drops() (fullMap, fullRing uint64, err error) {
	variables := p.collection.Variables
	err = errors.Join(variables[pressureVarMapDrops].Get(&fullMap), variables[pressureVarRingDrops].Get(&fullRing))
	return fullMap, fullRing, err
}

// Close detaches the program.
func (p *Pressure) Close() {
	closeLinks(p.links)
	if p.changes != nil {
		p.changes.close()
	}
	p.collection.Close()
}
