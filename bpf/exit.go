package bpf

import (
	"cmp"
	"errors"
	"math"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/internal/mem"
)

// Sigterm is the last SIGTERM that a process was sent before a SIGKILL.
type Sigterm struct {
	Before     time.Duration
	SenderComm string
	// Ignored says that the kernel dropped it, as it does for a container's init that has no handler.
	Ignored bool
}

// Ending is how a process ended that may have run out of memory. It has a refusal, a copy of its memory, or both.
type Ending struct {
	Status  unix.WaitStatus
	Threads int
	// PeakRSSBytes may be below the RSS at the end, since the kernel updates it only when memory is given back.
	PeakRSSBytes uint64
	// JVMWords are the values at the chains that Kills.FollowJVM was given.
	JVMWords [JVMWords]uint64
	// Refusal is one that the process had no time to go on from.
	Refusal *mem.Refusal
	// StartedAs is the command line at exec, and NodeOptions the value of NODE_OPTIONS. They come with a V8Stack, and are not masked.
	StartedAs, NodeOptions string
	// Excerpt is a copy of a little of its memory, which can hold anything. Of says which part that is.
	Excerpt []byte
	Of      Part
}

// Part is a part of a process's memory.
type Part uint32

// The parts, as in record.h.
const (
	V8Stack Part = iota + 1
	JVMStack
	JVMCounters
)

// An excerpt begins after the whole draft of its record.
const excerptOffset = 8 << 10

// Memory returns the excerpt if it is of that part, or nil.
func (e *Ending) Memory(part Part) []byte {
	if e.Of != part {
		return nil
	}
	return e.Excerpt
}

func decodeSigterm(raw *[]byte, into *Record) error {
	entry, err := take[killsSigtermEntry](raw)
	into.Sigterm = &Sigterm{time.Duration(entry.AfterNs), unix.ByteSliceToString(entry.SenderComm[:]), entry.Ignored != 0}
	return err
}

func decodeExit(raw *[]byte, into *Record) error {
	entry, err := take[killsExitEntry](raw)
	into.Ending = &Ending{Status: unix.WaitStatus(entry.Code), Threads: int(entry.Threads), PeakRSSBytes: inBytes(entry.PeakRssPages), JVMWords: entry.JvmWords}
	into.Ending.Of = Part(entry.Excerpt)
	return err
}

var errNoExit = errors.New("an entry comes before the exit that it belongs to")

func decodeOptions(raw *[]byte, into *Record) error {
	entry, err := take[killsTextEntry](raw)
	if err != nil || into.Ending == nil {
		return cmp.Or(err, errNoExit)
	}
	text, err := takeText(raw, entry.Size)
	if entry.Tag == entryStartedAs {
		into.Ending.StartedAs = text
	} else {
		into.Ending.NodeOptions = strings.TrimPrefix(text, "NODE_OPTIONS=")
	}
	return err
}

func decodeRefusal(raw *[]byte, into *Record) error {
	entry, err := take[killsRefusalEntry](raw)
	if into.Ending == nil {
		return errNoExit
	}
	finite := func(limit uint64) *uint64 {
		if limit >= math.MaxInt64 {
			return nil
		}
		return &limit
	}
	into.Ending.Refusal = &mem.Refusal{
		Call: mem.Call(entry.Call), Bytes: entry.Size, Writable: entry.Protection&unix.PROT_WRITE != 0, Shared: entry.Flags&unix.MAP_SHARED != 0,
		MappedBytes: inBytes(entry.MappedPages), DataBytes: inBytes(entry.DataPages), Mappings: entry.Mappings,
		AddressLimit: finite(entry.AddressLimit), DataLimit: finite(entry.DataLimit),
		StoreBytes: entry.StoreBytes, StoreFreeBytes: entry.StoreFreeBytes, HugePageBytes: entry.HugePageBytes, Mount: unix.ByteSliceToString(entry.Mount[:]),
	}
	return err
}
