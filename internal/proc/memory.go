package proc

import (
	"encoding/binary"
	"io"
)

// Chain leads from an address in a process to a word. Each offset is added to the pointer that was read before it.
type Chain struct {
	Address uint64
	Offsets []uint32
	// Fixed says that the word is known already, and that Address is it.
	Fixed bool
}

// Word follows the chain in /proc/PID/mem. It is 0 where that leads nowhere.
func (c Chain) Word(memory io.ReaderAt) uint64 {
	if c.Fixed {
		return c.Address
	}
	word := wordAt(memory, c.Address)
	for _, offset := range c.Offsets {
		if word == 0 {
			break
		}
		word = wordAt(memory, word+uint64(offset))
	}
	return word
}

func wordAt(memory io.ReaderAt, address uint64) uint64 {
	var raw [8]byte
	if address == 0 {
		return 0
	}
	if _, err := memory.ReadAt(raw[:], int64(address)); err != nil {
		return 0
	}
	return binary.NativeEndian.Uint64(raw[:])
}
