package symbols

import (
	"bytes"
	"debug/elf"
	"debug/gosym"
	"runtime"
	"slices"
	"strings"
	"testing"
)

const go118Magic, go120Magic, tableAddress uint32 = 0xfffffff0, 0xfffffff1, 0x500000

var goFunctionNames = map[uint64]string{0x100: "main.first", 0x11f: "main.first", 0x120: "main.(*T).second", 0x13f: "main.(*T).second", 0x140: ""}

// goFunctions is a table of two functions of 32 bytes each, the first of them at the address text.
func goFunctions(magic uint32, text uint64) []byte {
	names := []byte("main.first\x00main.(*T).second\x00")
	return encode(magic, [4]byte{0, 0, 1, 8}, []uint64{2, 0, text, goHeaderSize, 0, 0, 0, uint64(goHeaderSize + len(names))},
		names, []uint32{0, 24, 0x20, 32, 0x40, 0}, []uint32{0, 0, 0x20, 11})
}

var buildInfo = section{name: ".go.buildinfo", kind: elf.SHT_PROGBITS}

func goProgram(table []byte, more ...section) []byte {
	return elfFile(slices.Concat([]section{buildInfo, {name: ".gopclntab", kind: elf.SHT_PROGBITS, address: uint64(tableAddress), data: table}}, more)...)
}

// relocatedGoProgram is a PIE from an external linker: its table is among other data, and only a relocation says where its code starts.
func relocatedGoProgram() []byte {
	const before = 128
	return elfFile(buildInfo,
		section{name: ".data.rel.ro", kind: elf.SHT_PROGBITS, address: uint64(tableAddress), data: encode(go120Magic, make([]byte, before-4), goFunctions(go120Magic, 0))},
		section{name: ".rela.dyn", kind: elf.SHT_RELA, data: encode([]elf.Rela64{{Off: 8, Addend: 1}, {Off: uint64(tableAddress) + before + goTextField, Addend: loadedAt + codeStart}})})
}

func goModule(table uint32) section {
	return section{name: ".go.module", kind: elf.SHT_PROGBITS, data: encode(uint64(table), make([]byte, goModuleTextField-8), uint64(loadedAt+codeStart))}
}

func TestGoTableOfEachLayout(t *testing.T) {
	for name, file := range map[string][]byte{
		"Go 1.18":   goProgram(goFunctions(go118Magic, loadedAt+codeStart)),
		"Go 1.20":   goProgram(goFunctions(go120Magic, loadedAt+codeStart)),
		"Go 1.26":   goProgram(goFunctions(go120Magic, 0), goModule(tableAddress)),
		"relocated": relocatedGoProgram(),
	} {
		t.Run(name, func(t *testing.T) { expectNames(t, file, goFunctionNames) })
	}
}

func TestAGoTableThatCannotBeTrustedGivesNoNames(t *testing.T) {
	for want, file := range map[string][]byte{
		"Go 1.18 and later": goProgram(goFunctions(0xfffffffa, loadedAt+codeStart)),
		"does not fit":      goProgram(goFunctions(go120Magic, loadedAt+codeEnd-1)),
		"unknown layout":    goProgram(goFunctions(go120Magic, 0), goModule(tableAddress+8)),
	} {
		if names, _, err := elfNames(bytes.NewReader(file), []uint64{0x100, 0x1ff}); err == nil || !strings.Contains(err.Error(), want) || names[0]+names[1] != "" {
			t.Errorf("got %q and %v, want an error with %q", names, err, want)
		}
	}
}

func TestAnOldGoProgramWithSymbolsLacksNothing(t *testing.T) {
	symbols := symbolTable(elf.SHT_SYMTAB, function{name: "main.old", offset: codeStart, size: 1})
	expectNames(t, goProgram(goFunctions(0xfffffffa, 0), symbols...), map[uint64]string{codeStart: "main.old"})
}

// This is what notices that a new release of Go has changed its table.
func TestThisProgramsNamesAreThoseOfGosym(t *testing.T) {
	file := openFile(t, self)
	f, err := elf.NewFile(file)
	if err != nil {
		t.Fatal(err)
	}
	data, err := f.Section(".gopclntab").Data()
	if err != nil {
		t.Fatal(err)
	}
	table, err := gosym.NewTable(nil, gosym.NewLineTable(data, 0))
	if err != nil {
		t.Fatal(err)
	}
	// gosym is not told where the code starts, so a function whose address is known says it.
	here, _, _, _ := runtime.Caller(0)
	known := runtime.FuncForPC(here)
	text := uint64(known.Entry()) - table.LookupFunc(known.Name()).Entry
	var offsets []uint64
	var want []string
	for i := 0; i < len(table.Funcs); i += 7 {
		for _, pc := range []uint64{table.Funcs[i].Entry, table.Funcs[i].End - 1} {
			// The race detector's C code has aliases, whose entries are empty, so gosym is asked about the address too.
			name := table.PCToFunc(pc).Name
			offsets, want = append(offsets, offsetOf(t, f, text+pc)), append(want, name[:min(len(name), 2*MaxName)])
		}
	}
	names, _, err := elfNames(file, offsets)
	if err != nil || len(want) < 500 {
		t.Fatal(err, len(want))
	}
	for i := range want {
		if names[i] != want[i] {
			t.Fatalf("%#x is %q, want %q", offsets[i], names[i], want[i])
		}
	}
}

func FuzzGoTable(f *testing.F) {
	f.Add(goFunctions(go120Magic, loadedAt+codeStart), uint64(0x121))
	f.Fuzz(func(t *testing.T, table []byte, offset uint64) {
		expectSafeAnswer(t, goProgram(table), question{Addresses: []uint64{offset, 0x100, 0x13f}})
	})
}
