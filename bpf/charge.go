package bpf

import (
	"encoding/binary"
	"os"
	"runtime"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// ChargeFrames is the most frames that a Charge has.
const ChargeFrames = len(chargesCharge{}.UserFrames)

// Charge is one sampled charge.
type Charge struct {
	// ID is what the unwinder knows it by.
	ID uint64
	// Slots has a bit for each slot that it belongs to.
	Slots uint16
	// Bytes is how much it stands for, if all of the kernel's batch was used.
	Bytes   uint64
	Purpose Purpose
	// Huge says that it was for a huge page, which takes no batch.
	Huge bool
	// Space stands for the address space, and Address is the page that faulted in it, or 0 if that is unknown.
	Space, Address uint64
	// InMallocHeap says that the page is in a heap of the C library, which hands freed memory out again.
	InMallocHeap bool

	// PIDs are the process's in each pid namespace, the host's first, and then 0.
	PIDs [4]uint32
	// Started is when the process started, since the boot. StackStart changes when it execs.
	Started    time.Duration
	StackStart uint64
	Comm       string
	ThreadComm string
	TID        uint32
	// Faults counts the thread's minor faults so far.
	Faults uint64

	// Frames are the instruction and then the return addresses that frame pointers lead to.
	Frames []uint64
	Link   Link
}

// Link is what may be the return address of the innermost function. If that function made no frame, Frames lacks it.
type Link struct {
	// Address is 0 unless the instruction before it is a call.
	Address uint64
	// Callee is where that call went, if the instruction says so.
	Callee uint64
	// InRegister says that it is from the link register, which after a call still points into the innermost function.
	InRegister bool
	// AtEntry says that the stack is aligned as C's is on entering a function, and is not once a frame is made.
	AtEntry bool
}

func (c *Charges) decode(record []byte) *Charge {
	var raw chargesCharge
	// encoding/binary would reflect on each of the frames.
	if copy(unsafe.Slice((*byte)(unsafe.Pointer(&raw)), unsafe.Sizeof(raw)), record) != int(unsafe.Sizeof(raw)) {
		return nil
	}
	purpose, caller := c.purposes.of(untilZero(raw.KernelFrames[:]))
	if purpose == ForCache {
		// While the map is full or this fails, such charges go on coming as samples.
		_ = c.collection.Maps[chargesMapCacheCallers].Put(caller, uint8(1))
	}
	name := func(chars [len(raw.Comm)]int8) string {
		var comm [len(chars)]byte
		for i, char := range chars {
			comm[i] = byte(char)
		}
		return unix.ByteSliceToString(comm[:])
	}
	return &Charge{
		ID: raw.Id, Space: raw.Mm, Address: raw.Address, InMallocHeap: raw.InMallocHeap != 0,
		Slots: raw.Slots, Bytes: raw.Pages * uint64(os.Getpagesize()), Purpose: purpose, Huge: raw.Huge != 0,
		PIDs: raw.Pids, Started: time.Duration(raw.StartNs), StackStart: raw.StackStart, Comm: name(raw.Comm), ThreadComm: name(raw.ThreadComm),
		TID: raw.Tid, Faults: raw.Faults, Frames: slices.Clone(untilZero(raw.UserFrames[:])),
		Link: linkOf(runtime.GOARCH, raw.Link, raw.BeforeLink, raw.StackPointer),
	}
}

func untilZero(frames []uint64) []uint64 {
	if end := slices.Index(frames, 0); end >= 0 {
		return frames[:end]
	}
	return frames
}

// linkOf looks for a call in the eight bytes of code before an address.
func linkOf(arch string, address, before, stackPointer uint64) Link {
	last := uint32(before >> 32)
	if arch == "arm64" {
		const branchAndLink, branchAndLinkToRegister = 0x94000000, 0xd63f0000
		if last&0xfc000000 == branchAndLink || last&0xfffffc1f == branchAndLinkToRegister {
			return Link{Address: address, InRegister: true}
		}
		return Link{}
	}
	link := Link{Address: address, AtEntry: stackPointer%16 == 8}
	code := binary.LittleEndian.AppendUint64(nil, before)
	if code[3] == 0xe8 {
		link.Callee = address + uint64(int32(last))
		return link
	}
	// An indirect call is 0xff and a byte with 2 in its middle bits, then an operand of up to five bytes.
	for _, length := range []int{2, 3, 4, 6, 7} {
		if code[8-length] == 0xff && code[9-length]>>3&7 == 2 {
			return link
		}
	}
	return Link{}
}
