package symbols

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strconv"
)

const (
	// maxPerfMap is how much of a map's end is read. Node only ever appends, and later entries replace earlier ones.
	maxPerfMap = 64 << 20
	// maxPerfLine is how much of a line is read.
	maxPerfLine = 64 << 10
)

// perfMapNames reads lines of "START SIZE name", with both numbers in hexadecimal.
// A runtime reuses the space of code that it has dropped, so the last entry for an address wins.
func perfMapNames(file *io.SectionReader, addresses []uint64) ([]string, error) {
	wanted := newAddressSet(addresses)
	found := make([]string, len(wanted))
	// A read that starts within the file starts a byte early, so that a first line that is whole is not lost.
	from := max(0, file.Size()-maxPerfMap-1)
	lines := bufio.NewReaderSize(io.NewSectionReader(file, from, file.Size()-from), maxPerfLine)
	for midLine := from > 0; ; {
		line, err := lines.ReadSlice('\n')
		if errors.Is(err, io.EOF) {
			break // A last line without its newline was cut by the kill, perhaps within the name.
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return nil, err
		}
		if start, size, name := perfMapEntry(line); !midLine && len(name) > 0 {
			if first, end := wanted.within(start, size); first < end {
				text := string(name[:min(len(name), 2*MaxName)])
				for i := first; i < end; i++ {
					found[i] = text
				}
			}
		}
		midLine = err != nil
	}
	names := make([]string, len(addresses))
	for i, address := range addresses {
		names[i] = found[wanted.index(address)]
	}
	return names, nil
}

// perfMapEntry returns no name for a line that is not an entry.
func perfMapEntry(line []byte) (start, size uint64, name []byte) {
	var numbers [2]uint64
	for i := range numbers {
		var field []byte
		field, line, _ = bytes.Cut(bytes.TrimLeft(line, " "), []byte(" "))
		// The JVM writes the prefix, and Node and Python do not.
		number, err := strconv.ParseUint(string(bytes.TrimPrefix(field, []byte("0x"))), 16, 64)
		if err != nil {
			return 0, 0, nil
		}
		numbers[i] = number
	}
	return numbers[0], numbers[1], bytes.TrimSpace(line)
}
