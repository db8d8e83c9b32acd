package bpf

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

// plainRing is a ring in ordinary memory, with the test as its producer.
func plainRing(size int) *ringBuffer {
	return &ringBuffer{consumerPage: make([]byte, 8), producerPages: make([]byte, 8), data: make([]byte, size)}
}

// produce appends a record as the kernel does, and returns where it begins.
func (r *ringBuffer) produce(record []byte, flags uint32) (at uint64) {
	at = r.produced()
	header := binary.NativeEndian.AppendUint32(nil, uint32(len(record))|flags)
	whole := slices.Concat(header, make([]byte, 4), record, make([]byte, -len(record)&7))
	for i, b := range whole {
		r.data[(at+uint64(i))%uint64(len(r.data))] = b
	}
	position(r.producerPages).Store(at + uint64(len(whole)))
	return at
}

func TestRecordsAreWholeAcrossTheWrap(t *testing.T) {
	ring, random := plainRing(128), rand.NewChaCha8([32]byte{})
	for start := uint64(1 << 32); start < 1<<32+128; start += 8 {
		for size := range 121 {
			position(ring.producerPages).Store(start)
			want := make([]byte, size)
			_, _ = random.Read(want)
			got, next, ok := ring.read(ring.produce(want, 0))
			clear(ring.data)
			if !ok || !bytes.Equal(got, want) || next != ring.produced() {
				t.Fatalf("%d bytes at %d: got %x up to %d, want %x", size, start, got, next, want)
			}
		}
	}
}

func TestReadingSkipsTheDiscardedAndWaitsForTheBusy(t *testing.T) {
	ring := plainRing(128)
	ring.produce([]byte("discarded"), unix.BPF_RINGBUF_DISCARD_BIT)
	busy := ring.produce([]byte("busy"), unix.BPF_RINGBUF_BUSY_BIT)
	ring.produce([]byte("later"), 0)
	if got, next, ok := ring.read(0); ok || next != busy {
		t.Fatalf("got %q and position %d, want to wait at %d", got, next, busy)
	}
	binary.NativeEndian.PutUint32(ring.data[busy:], 4)
	if got, _, _ := ring.read(0); string(got) != "busy" {
		t.Errorf("got %q", got)
	}
}

func TestOnlyFreeGivesSpaceBack(t *testing.T) {
	ring := &Ring{buffer: plainRing(1024)}
	ring.buffer.produce([]byte("damaged"), 0)
	second := ring.buffer.produce(groupKill(t), 0)
	if _, next, err := ring.Read(0); err == nil || next != second {
		t.Fatalf("a damaged record gives %v and leads to %d", err, next)
	}
	if record, next, err := ring.Read(second); record == nil || err != nil || next != ring.End() {
		t.Fatalf("got %+v, %d, %v", record, next, err)
	}
	if record, next, err := ring.Read(ring.End()); record != nil || err != nil || next != ring.End() || ring.Start() != 0 {
		t.Fatalf("at the end: %+v, %d, %v, and freed up to %d", record, next, err, ring.Start())
	}
	for _, upTo := range []uint64{second, 0, ring.End() + 8} {
		if ring.Free(upTo); ring.Start() != second {
			t.Errorf("after Free(%d) the ring starts at %d, want %d", upTo, ring.Start(), second)
		}
	}
}

func TestDrainIDsConsumesTheRing(t *testing.T) {
	ring := plainRing(64)
	for first := uint64(0); first < 30; first += 3 {
		want := []uint64{first, first + 1, first + 2}
		for _, id := range want {
			ring.produce(binary.NativeEndian.AppendUint64(nil, id), 0)
		}
		var got []uint64
		if ring.drainIDs(func(id uint64) { got = append(got, id) }); !slices.Equal(got, want) || ring.freed() != ring.produced() {
			t.Fatalf("got %v, want %v; freed %d of %d", got, want, ring.freed(), ring.produced())
		}
	}
}
