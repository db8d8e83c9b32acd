package bpf

import (
	"fmt"
	"os"

	"github.com/cilium/ebpf"
)

// Ring is a ring of kill records. Reading does not free them: Free does, once
// the caller has stored them. Positions count bytes since the ring was made.
type Ring struct {
	id     uint32
	ring   *ebpf.Map
	losses *ebpf.Map
	buffer *ringBuffer
	// dir is where the ring is pinned, if it is.
	dir string
}

// Losses is what did not fit in a ring since it was made.
type Losses struct {
	Records uint64
	// Visits is by how much those records raised the kernel's oom_kill counters.
	Visits uint64
}

// The entries of the map of losses.
const lostKey, underWayKey, shedKey = uint32(0), uint32(1), uint32(2)

// newRing takes over both maps.
func newRing(ring, losses *ebpf.Map) (*Ring, error) {
	r := &Ring{ring: ring, losses: losses}
	info, err := ring.Info()
	if err == nil {
		id, _ := info.ID()
		r.id = uint32(id)
		r.buffer, err = mapRing(ring)
	}
	if err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

// ID is unique among the rings of one boot.
func (r *Ring) ID() uint32 { return r.id }

// Start is the position of the oldest record that has not been freed.
func (r *Ring) Start() uint64 { return r.buffer.freed() }

// End is the position of the next record to be made.
func (r *Ring) End() uint64 { return r.buffer.produced() }

// Read returns the record at a position and the position after it. With no
// record yet, both record and error are nil. After an error, next still leads on.
func (r *Ring) Read(at uint64) (record *Record, next uint64, err error) {
	raw, next, ok := r.buffer.read(at)
	if !ok {
		return nil, next, nil
	}
	record, err = decode(raw)
	return record, next, err
}

// Free gives the space before a position back to the kernel.
func (r *Ring) Free(upTo uint64) {
	if upTo > r.Start() && upTo <= r.End() {
		r.buffer.free(upTo)
	}
}

// Losses reads what a full ring has cost.
func (r *Ring) Losses() (Losses, error) {
	var lost killsLosses
	if err := r.losses.Lookup(lostKey, &lost); err != nil {
		return Losses{}, fmt.Errorf("read losses: %w", err)
	}
	return Losses{lost.Records, lost.Visits}, nil
}

// UnderWay is by how much the decision that the kernel is carrying out has raised its oom_kill counters so far, or 0.
func (r *Ring) UnderWay() uint64 {
	var underWay killsLosses
	// A failure leaves it 0.
	_ = r.losses.Lookup(underWayKey, &underWay)
	return underWay.Visits
}

// Shed is how many records that were no kills found their share of the ring full.
func (r *Ring) Shed() uint64 {
	var shed killsLosses
	// A failure leaves it 0.
	_ = r.losses.Lookup(shedKey, &shed)
	return shed.Records
}

// File returns a new file that Go's poller finds readable at each new record.
func (r *Ring) File() (*os.File, error) { return fileOf(r.ring) }

func (r *Ring) close() {
	if r.buffer != nil {
		r.buffer.close()
	}
	_ = r.ring.Close()
	_ = r.losses.Close()
}
