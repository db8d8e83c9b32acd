package symbols

import (
	"bufio"
	"bytes"
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/ianlancetaylor/demangle"
)

const (
	// maxMangled is how much of a symbol's name is read.
	maxMangled = 16 << 10
	// maxNotes is how much of a segment of notes is searched for the build id.
	maxNotes = 4 << 10
)

var errTruncated = errors.New("it is not a whole ELF file")

// elfNames names offsets into an ELF file. With an error, it still returns what it had found.
func elfNames(file io.ReaderAt, offsets []uint64) (names []string, buildID []byte, err error) {
	f, err := elf.NewFile(file)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, nil, errTruncated
	}
	if err != nil {
		return nil, nil, fmt.Errorf("it is not a whole ELF file: %w", err)
	}
	var addresses []uint64
	for _, offset := range offsets {
		if address, ok := addressOf(f, offset); ok {
			addresses = append(addresses, address)
		}
	}
	wanted := newAddressSet(addresses)
	found := make([]string, len(wanted))
	// Each table fills in what is still empty. Go's comes first, so that stripping a program changes none of its names.
	goErr := goNames(f, wanted, found)
	if stored(f.SectionByType(elf.SHT_SYMTAB)) {
		goErr = nil // A program that is not stripped has the same names there.
	}
	symtabErr := symbolNames(f, elf.SHT_SYMTAB, wanted, found)
	dynsymErr := symbolNames(f, elf.SHT_DYNSYM, wanted, found)
	names = make([]string, len(offsets))
	for i, offset := range offsets {
		if address, ok := addressOf(f, offset); ok {
			names[i] = found[wanted.index(address)]
		}
	}
	return names, gnuBuildID(f), cmp.Or(checkLength(f, file), goErr, symtabErr, dynsymErr)
}

// checkLength tells a file that has lost the end of its tables from one that never had those names.
func checkLength(f *elf.File, file io.ReaderAt) error {
	var end uint64 = 1
	for _, s := range f.Sections {
		if stored(s) && s.Type != elf.SHT_NULL {
			end = max(end, s.Offset+s.FileSize)
		}
	}
	if n, _ := file.ReadAt(make([]byte, 1), int64(end-1)); n == 0 {
		return errTruncated
	}
	return nil
}

// addressOf returns the address that the file's tables use for the code at an offset.
func addressOf(f *elf.File, offset uint64) (uint64, bool) {
	for _, p := range f.Progs {
		if p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0 && offset >= p.Off && offset-p.Off < p.Filesz {
			return offset - p.Off + p.Vaddr, true
		}
	}
	return 0, false
}

// stored reports whether a section's bytes are in the file as they stand. No table that is read here is ever compressed.
func stored(s *elf.Section) bool {
	return s != nil && s.Type != elf.SHT_NOBITS && s.Flags&elf.SHF_COMPRESSED == 0
}

// eachEntry reads a table of fixed-size entries in one pass.
func eachEntry(s *elf.Section, size int, visit func(entry []byte)) error {
	entries, entry := bufio.NewReaderSize(io.NewSectionReader(s, 0, int64(s.Size)), 64<<10), make([]byte, size)
	for range s.Size / uint64(size) {
		if _, err := io.ReadFull(entries, entry); err != nil {
			return fmt.Errorf("read %s: %w", s.Name, err)
		}
		visit(entry)
	}
	return nil
}

// symbol is what is needed of an entry of a symbol table.
type symbol struct {
	name        uint32
	start, size uint64
	info        byte
	section     elf.SectionIndex
}

func decodeSymbol(f *elf.File, entry []byte) symbol {
	order := f.ByteOrder
	if f.Class == elf.ELFCLASS32 {
		return symbol{order.Uint32(entry), uint64(order.Uint32(entry[4:])), uint64(order.Uint32(entry[8:])), entry[12], elf.SectionIndex(order.Uint16(entry[14:]))}
	}
	return symbol{order.Uint32(entry), order.Uint64(entry[8:]), order.Uint64(entry[16:]), entry[4], elf.SectionIndex(order.Uint16(entry[6:]))}
}

// isCode is true of untyped symbols too, which is how assembly often leaves them.
func (s symbol) isCode() bool {
	kind := elf.ST_TYPE(s.info)
	return s.name != 0 && s.section != elf.SHN_UNDEF && (kind == elf.STT_FUNC || kind == elf.STT_GNU_IFUNC || kind == elf.STT_NOTYPE)
}

// betterThan prefers the innermost of two symbols that hold an address, and among aliases an exported one.
func (s symbol) betterThan(other symbol) bool {
	if s.size != other.size {
		return other.size == 0 || s.size < other.size
	}
	return elf.ST_BIND(other.info) == elf.STB_LOCAL && elf.ST_BIND(s.info) != elf.STB_LOCAL
}

// symbolNames names the addresses that lie within a symbol. The nearest symbol is no answer: in a stripped
// library it is some exported function that happens to come before. elf.File.Symbols would hold the whole table in memory.
func symbolNames(f *elf.File, kind elf.SectionType, wanted addressSet, found []string) error {
	table := f.SectionByType(kind)
	if !stored(table) {
		return nil
	}
	if uint64(table.Link) >= uint64(len(f.Sections)) || !stored(f.Sections[table.Link]) {
		return fmt.Errorf("%s has no table of names", table.Name)
	}
	size := elf.Sym64Size
	if f.Class == elf.ELFCLASS32 {
		size = elf.Sym32Size
	}
	best := make([]symbol, len(wanted))
	err := eachEntry(table, size, func(entry []byte) {
		s := decodeSymbol(f, entry)
		if !s.isCode() {
			return
		}
		for i, end := wanted.within(s.start, s.size); i < end; i++ {
			if s.betterThan(best[i]) {
				best[i] = s
			}
		}
	})
	for i, s := range best {
		if s.size > 0 && found[i] == "" {
			found[i] = demangled(stringAt(f.Sections[table.Link], int64(s.name), maxMangled))
		}
	}
	return err
}

// stringAt returns up to limit bytes of the string at an offset. One that the end of its table cuts short is no name.
func stringAt(table io.ReaderAt, offset int64, limit int) string {
	buffer := make([]byte, limit)
	n, _ := table.ReadAt(buffer, offset)
	text, _, ended := bytes.Cut(buffer[:n], []byte{0})
	if !ended && n < limit {
		return ""
	}
	return string(text)
}

var emptyBrackets = strings.NewReplacer("::<>", "", "<>", "")

// demangled spells a C++ or Rust name as its source does, without the parameters, which would fill a screen.
func demangled(name string) string {
	// A .symtab spells out the version of a versioned symbol, as in memcpy@@GLIBC_2.14.
	name, _, _ = strings.Cut(name, "@")
	// A short name can refer to itself until it is gigabytes long, so stop at 2^10 bytes.
	name = demangle.Filter(name, demangle.NoParams, demangle.NoEnclosingParams, demangle.NoTemplateParams, demangle.MaxLength(10))
	// Rust's newer scheme leaves the brackets of the parameters.
	name = emptyBrackets.Replace(name)
	return strings.Clone(name[:min(len(name), 2*MaxName)])
}

// gnuBuildID returns the id by which debuginfod and debug packages know the file, or nil.
func gnuBuildID(f *elf.File) []byte {
	for _, p := range f.Progs {
		if p.Type != elf.PT_NOTE {
			continue
		}
		if id := buildIDIn(f, p.Open(), max(4, min(p.Align, 8))); id != nil {
			return id
		}
	}
	// Go's linker leaves this note out of the segment.
	if s := f.Section(".note.gnu.build-id"); stored(s) {
		return buildIDIn(f, s.Open(), 4)
	}
	return nil
}

func buildIDIn(f *elf.File, r io.Reader, align uint64) []byte {
	const headerSize, buildIDNote = 12, 3
	notes, _ := io.ReadAll(io.LimitReader(r, maxNotes))
	padded := func(n uint64) uint64 { return (n + align - 1) / align * align }
	for len(notes) >= headerSize {
		nameEnd := headerSize + uint64(f.ByteOrder.Uint32(notes))
		start := padded(nameEnd)
		end := start + uint64(f.ByteOrder.Uint32(notes[4:]))
		if end > uint64(len(notes)) {
			break
		}
		if f.ByteOrder.Uint32(notes[8:]) == buildIDNote && string(notes[headerSize:nameEnd]) == "GNU\x00" && end-start <= maxBuildID {
			return notes[start:end]
		}
		notes = notes[min(padded(end), uint64(len(notes))):]
	}
	return nil
}
