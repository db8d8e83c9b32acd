package symbols

import (
	"bufio"
	"debug/elf"
	"encoding/binary"
	"errors"
	"io"
	"sort"
)

// goTable is the table of functions that a Go program keeps for its own stack traces, and
// that stripping leaves. debug/gosym would load all of it, which for a large program is more
// than a child may hold, and would still have to be told where the code starts.
// The layout is that of pcHeader, functab and _func in Go's runtime, for 64 bits and from Go 1.18.
type goTable struct {
	data io.ReaderAt
	// functions is the number of entries in the index, which ends with one more for the end of the code.
	functions uint64
	// names and index are offsets into data.
	names, index uint64
	// text is the address from which the entries count.
	text uint64
}

const (
	goHeaderSize = 72
	// The offsets of the fields of pcHeader, and of moduledata's text.
	goFunctionsField, goTextField, goNamesField, goIndexField = 8, 24, 32, 64
	goModuleTextField                                         = 176
)

var littleEndian = binary.LittleEndian

// goNames names the addresses that are in Go functions. Any other file is left alone.
func goNames(f *elf.File, wanted addressSet, found []string) error {
	if f.Class != elf.ELFCLASS64 || f.Data != elf.ELFDATA2LSB || f.Section(".go.buildinfo") == nil {
		return nil
	}
	table, err := findGoTable(f)
	if err != nil {
		return err
	}
	for i, address := range wanted {
		found[i] = table.name(address)
	}
	return nil
}

func findGoTable(f *elf.File) (*goTable, error) {
	// Before Go 1.26 a PIE has the table among its relocated data, where an external linker leaves it no section of its own.
	for _, name := range []string{".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"} {
		s := f.Section(name)
		if !stored(s) {
			continue
		}
		const step = 8
		r := bufio.NewReaderSize(io.NewSectionReader(s, 0, int64(s.Size)), 64<<10)
		for offset := uint64(0); ; offset += step {
			header, err := r.Peek(goHeaderSize)
			if err != nil {
				break
			}
			if t := goTableAt(s, offset, header); t != nil {
				return t, t.findText(f, s, offset)
			}
			_, _ = r.Discard(step) // Peek has shown that the bytes are there.
		}
	}
	return nil, errors.New("it has no table of functions as Go 1.18 and later write it")
}

// goTableAt returns nil unless the header is that of a table that fits into its section.
func goTableAt(s *elf.Section, offset uint64, header []byte) *goTable {
	const go118, go120 = 0xfffffff0, 0xfffffff1
	if magic := littleEndian.Uint32(header); magic != go118 && magic != go120 || header[4] != 0 || header[5] != 0 || header[7] != 8 {
		return nil
	}
	room := s.Size - offset
	t := &goTable{
		data:      io.NewSectionReader(s, int64(offset), int64(room)),
		functions: littleEndian.Uint64(header[goFunctionsField:]),
		names:     littleEndian.Uint64(header[goNamesField:]),
		index:     littleEndian.Uint64(header[goIndexField:]),
	}
	if t.names < goHeaderSize || t.names >= t.index || t.index >= room || t.functions == 0 || t.functions >= (room-t.index)/8 {
		return nil
	}
	return t
}

// findText finds where Go's code starts. That is not the start of .text if a C linker has put its own code first.
func (t *goTable) findText(f *elf.File, s *elf.Section, offset uint64) error {
	// From Go 1.26 the header no longer has it, and the module's data has a section to be found by.
	if module := f.Section(".go.module"); stored(module) {
		if pointerAt(f, module, 0) != s.Addr+offset {
			return errors.New("its Go module data has an unknown layout")
		}
		s, offset = module, goModuleTextField
	} else {
		offset += goTextField
	}
	t.text = pointerAt(f, s, offset)
	// A wrong start would give every frame a wrong name, so the table must lie within the code.
	end, _, ok := t.entry(t.functions)
	for _, p := range f.Progs {
		if ok && p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0 && t.text != 0 && t.text >= p.Vaddr && t.text-p.Vaddr+end <= p.Memsz {
			return nil
		}
	}
	return errors.New("its table of Go functions does not fit its code")
}

// pointerAt returns the pointer at an offset into a section, or 0. In a PIE some linkers write it only into a relocation.
func pointerAt(f *elf.File, s *elf.Section, offset uint64) (pointer uint64) {
	var word [8]byte
	if _, err := s.ReadAt(word[:], int64(offset)); err != nil {
		return 0
	}
	pointer = littleEndian.Uint64(word[:])
	for _, relocations := range f.Sections {
		if pointer != 0 || relocations.Type != elf.SHT_RELA || !stored(relocations) {
			continue
		}
		// An entry is an address, a type and an addend. A table that is cut short may still have the one that is needed.
		_ = eachEntry(relocations, 24, func(entry []byte) {
			if littleEndian.Uint64(entry) == s.Addr+offset {
				pointer = littleEndian.Uint64(entry[16:])
			}
		})
	}
	return pointer
}

// entry returns where function i starts, counted from text, and where its record is, counted from index.
func (t *goTable) entry(i uint64) (start, record uint64, ok bool) {
	return t.pairAt(t.index + 8*i)
}

func (t *goTable) pairAt(offset uint64) (first, second uint64, ok bool) {
	var pair [8]byte
	_, err := t.data.ReadAt(pair[:], int64(offset))
	return uint64(littleEndian.Uint32(pair[:])), uint64(littleEndian.Uint32(pair[4:])), err == nil
}

// name returns "" for an address outside Go's code.
func (t *goTable) name(address uint64) string {
	if address < t.text {
		return ""
	}
	next := uint64(sort.Search(int(t.functions)+1, func(i int) bool {
		start, _, _ := t.entry(uint64(i))
		return start > address-t.text
	}))
	if next == 0 || next > t.functions {
		return ""
	}
	start, record, _ := t.entry(next - 1)
	// A record begins with the function's start again, and the offset of its name.
	again, name, ok := t.pairAt(t.index + record)
	if !ok || again != start {
		return ""
	}
	return stringAt(t.data, int64(t.names+name), 2*MaxName)
}
