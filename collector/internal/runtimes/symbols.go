package runtimes

import (
	"bufio"
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"io"
	"slices"
)

// The tables of a libjvm.so take a few MiB each. They are streamed, since debug/elf would hold them whole.
const mostSections, largestTable = 256, 32 << 20

var errNoSymbols = errors.New("its libjvm.so has no symbol table")

// findSymbols returns the addresses of those of the names that a 64-bit library has, relative to its start.
func findSymbols(file io.ReaderAt, names []string) (map[string]uint64, error) {
	var header elf.Header64
	if binary.Read(io.NewSectionReader(file, 0, largestTable), binary.NativeEndian, &header) != nil ||
		!bytes.HasPrefix(header.Ident[:], []byte(elf.ELFMAG)) || elf.Class(header.Ident[elf.EI_CLASS]) != elf.ELFCLASS64 {
		return nil, errors.New("its libjvm.so is no 64-bit library")
	}
	table := func(offset, size uint64) *bufio.Reader {
		return bufio.NewReaderSize(io.NewSectionReader(file, int64(offset), int64(min(size, largestTable))), 32<<10)
	}
	sections := make([]elf.Section64, min(header.Shnum, mostSections))
	if binary.Read(table(header.Shoff, largestTable), binary.NativeEndian, sections) != nil {
		return nil, errNoSymbols
	}
	i := slices.IndexFunc(sections, func(s elf.Section64) bool { return elf.SectionType(s.Type) == elf.SHT_SYMTAB })
	if i < 0 || int(sections[i].Link) >= len(sections) {
		return nil, errNoSymbols
	}
	texts := sections[sections[i].Link]
	places, found := placesOf(table(texts.Off, texts.Size), names), map[string]uint64{}
	var symbol [elf.Sym64Size]byte
	for symbols := table(sections[i].Off, sections[i].Size); ; {
		if n, _ := io.ReadFull(symbols, symbol[:]); n < len(symbol) {
			return found, nil
		}
		if name, wanted := places[binary.NativeEndian.Uint32(symbol[:])]; wanted {
			found[name] = binary.NativeEndian.Uint64(symbol[8:])
		}
	}
}

// placesOf finds names in a table of texts. A linker lets a name share the end of a longer one.
func placesOf(texts *bufio.Reader, names []string) map[uint32]string {
	const mostPlaces = 1024
	places := map[uint32]string{}
	for end := 0; len(places) < mostPlaces; {
		text, err := texts.ReadSlice(0)
		if end += len(text); errors.Is(err, bufio.ErrBufferFull) {
			continue
		} else if err != nil {
			break
		}
		for _, name := range names {
			if from := len(text) - 1 - len(name); from >= 0 && string(text[from:len(text)-1]) == name {
				places[uint32(end-1-len(name))] = name
			}
		}
	}
	return places
}
