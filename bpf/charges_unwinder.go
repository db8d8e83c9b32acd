package bpf

// This file lets another process take the samples.
//
// The unwinder must be called from a kprobe, which the daemon may lack the privilege to attach. So it loads
// the same sampler itself, on the daemon's maps. The daemon goes on reading one ring, whoever fills it.

import (
	"fmt"
	"hash/crc32"
	"os"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
)

// sharedMaps are all of the sampler's state.
var sharedMaps = []string{chargesMapArmed, chargesMapCacheCallers, chargesMapSamples, chargesMapWatched, ".bss"}

// ChargesVersion is the same in two programs if they can share the sampler's maps.
func ChargesVersion() uint32 { return crc32.ChecksumIEEE(_ChargesBytes) }

// Maps returns the descriptors that Loader.Unwinding needs. They stay the caller's, and are good until the next Attach.
func (c *Charges) Maps() (descriptors []int) {
	for _, name := range sharedMaps {
		descriptors = append(descriptors, c.collection.Maps[name].FD())
	}
	return descriptors
}

// HandOver says whether an Unwinding takes the samples, in place of this program.
func (c *Charges) HandOver(handed bool) {
	var value uint64
	if c.handedOver = handed; handed {
		value = 1
	}
	// It fails only for a wrong size.
	_ = c.collection.Variables[chargesVarHandedOver].Set(value)
}

// Unwinding is the sampler as the unwinder runs it. After each sample it calls another program.
type Unwinding struct {
	collection *ebpf.Collection
	link       link.Link
}

// Unwinding loads the sampler on the maps of a daemon's Charges, and closes those descriptors.
func (l *Loader) Unwinding(descriptors []int) (*Unwinding, error) {
	if len(descriptors) != len(sharedMaps) {
		return nil, fmt.Errorf("the daemon sent %d maps, not %d", len(descriptors), len(sharedMaps))
	}
	shared := map[string]*ebpf.Map{}
	for i, name := range sharedMaps {
		m, err := ebpf.NewMapFromFD(descriptors[i])
		if err != nil {
			return nil, fmt.Errorf("open the daemon's map %s: %w", name, err)
		}
		defer m.Close()
		shared[name] = m
	}
	spec, constants, err := l.chargesSpec(Kprobe)
	if err != nil {
		return nil, err
	}
	constants[chargesVarUnwinderPid] = uint32(os.Getpid())
	collection, err := l.load(spec, []string{chargesProgUnwinding}, constants, shared)
	if err != nil {
		return nil, withFix(err)
	}
	return &Unwinding{collection: collection}, nil
}

// SampleID is a per-CPU array whose one word is the ID of the Charge that the next program is called for.
func (u *Unwinding) SampleID() *ebpf.Map { return u.collection.Maps[chargesMapSampleId] }

// Attach hooks the kernel. The next program must be a kprobe's.
func (u *Unwinding) Attach(next *ebpf.Program) (err error) {
	if err := u.collection.Maps[chargesMapUnwinder].Put(uint32(0), next); err != nil {
		return fmt.Errorf("link the sampler to the unwinder: %w", err)
	}
	if u.link, err = link.Kprobe("page_counter_try_charge", u.collection.Programs[chargesProgUnwinding], nil); err != nil {
		return fmt.Errorf("put a kprobe on page_counter_try_charge: %w", err)
	}
	return nil
}

// Close unhooks the kernel and unloads the program.
func (u *Unwinding) Close() (err error) {
	if u.link != nil {
		err = u.link.Close()
	}
	u.collection.Close()
	return err
}
