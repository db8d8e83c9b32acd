package symbols

import (
	"bytes"
	"debug/elf"
	"io"
	"maps"
	"slices"
	"testing"
)

// expectNames asks for the offsets in descending order, since a caller need not sort them.
func expectNames(t *testing.T, file []byte, want map[uint64]string) {
	t.Helper()
	offsets := slices.Sorted(maps.Keys(want))
	slices.Reverse(offsets)
	names, _, err := elfNames(bytes.NewReader(file), offsets)
	if err != nil {
		t.Fatal(err)
	}
	for i, offset := range offsets {
		if names[i] != want[offset] {
			t.Errorf("%#x is %q, want %q", offset, names[i], want[offset])
		}
	}
}

func library() []byte {
	exported := elf.ST_INFO(elf.STB_GLOBAL, elf.STT_FUNC)
	return elfFile(slices.Concat([]section{notes(note("GNU", 3, []byte{0x5a, 0x1f}))}, symbolTable(elf.SHT_SYMTAB,
		function{name: "first", offset: 0x100, size: 0x10},
		function{name: "__libc_malloc_local", offset: 0x120, size: 0x10},
		function{name: "malloc@@GLIBC_2.2.5", offset: 0x120, size: 0x10, info: exported},
		function{name: "inner", offset: 0x148, size: 4},
		function{name: "outer", offset: 0x140, size: 0x20, info: exported},
		function{name: "label", offset: 0x160},
		function{name: "data", offset: 0x170, size: 8, info: elf.ST_INFO(elf.STB_GLOBAL, elf.STT_OBJECT)},
		function{name: "assembly", offset: 0x180, size: 8, info: elf.ST_INFO(elf.STB_GLOBAL, elf.STT_NOTYPE)},
		function{name: "beyond", offset: 0x200, size: 8},
	), symbolTable(elf.SHT_DYNSYM,
		function{name: "first_again", offset: 0x100, size: 0x10, info: exported},
		function{name: "_ZN4shop5Cache3addEi", offset: 0x190, size: 8, info: exported},
	))...)
}

var libraryNames = map[uint64]string{
	0xff: "", 0x100: "first", 0x10f: "first", 0x110: "", 0x121: "malloc", 0x147: "outer", 0x148: "inner", 0x14c: "outer",
	0x160: "", 0x170: "", 0x180: "assembly", 0x190: "shop::Cache::add", 0x200: "", 1<<64 - 1: "",
}

func TestOnlyASymbolThatHoldsAnAddressNamesIt(t *testing.T) { expectNames(t, library(), libraryNames) }

func TestAFileThatIsCutShortGivesNoWrongName(t *testing.T) {
	// One table, so that no name can come from another when the first is cut.
	symbols := elfFile(symbolTable(elf.SHT_SYMTAB, function{name: "first", offset: 0x100, size: 8}, function{name: "second", offset: 0x120, size: 8})...)
	for _, whole := range [][]byte{symbols, goProgram(goFunctions(go120Magic, loadedAt+codeStart))} {
		offsets := []uint64{0x100, 0x120}
		want, _, _ := elfNames(bytes.NewReader(whole), offsets)
		for size := range len(whole) {
			names, _, err := elfNames(bytes.NewReader(whole[:size]), offsets)
			for i, name := range names {
				if name != "" && name != want[i] {
					t.Fatalf("%d bytes give %q, want %q or nothing", size, name, want[i])
				}
			}
			if err == nil && !slices.Equal(names, want) {
				t.Fatalf("%d of %d bytes lose names without an error: %q", size, len(whole), names)
			}
		}
	}
}

func TestDemangled(t *testing.T) {
	for mangled, want := range map[string]string{
		"cache_image": "cache_image", "_Znwm": "operator new", "_Znot a name": "_Znot a name",
		"_ZNSt6vectorIiSaIiEE9push_backERKi":                    "std::vector::push_back",
		"_ZN4shop5Cache3addEi.cold":                             "shop::Cache::add",
		"_ZN4shop5cache3add17h0123456789abcdefE":                "shop::cache::add",
		"_ZN4shop5cache3add17h0123456789abcdefE.llvm.123456789": "shop::cache::add",
		"_RINvNtCs6xxl1lAjzDf_1a5cache3addhEB4_":                "a::cache::add",
		"_RNvNtCs1234_4shop5cache3add":                          "shop::cache::add",
	} {
		if got := demangled(mangled); got != want {
			t.Errorf("%s is %q, want %q", mangled, got, want)
		}
	}
}

func TestBuildID(t *testing.T) {
	id := []byte{1, 2, 3, 4, 5}
	for name, c := range map[string]struct {
		notes section
		want  []byte
	}{
		"after other notes": {notes(note("Go", 3, []byte("abc")), note("GNU", 1, []byte("abcd")), note("GNU", 3, id)), id},
		"too long":          {notes(note("GNU", 3, make([]byte, maxBuildID+1))), nil},
		"cut short":         {notes(note("GNU", 3, id)[:18]), nil},
	} {
		if _, got, err := elfNames(bytes.NewReader(elfFile(c.notes)), nil); err != nil || !bytes.Equal(got, c.want) {
			t.Errorf("%s: got %x, %v", name, got, err)
		}
	}
}

// expectSafeAnswer checks what holds for any file.
func expectSafeAnswer(t *testing.T, content []byte, q question) {
	a := lookUp(io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content))), q)
	if len(a.Names) != len(q.Addresses) && a.Problem == "" || len(a.BuildID) > maxBuildID {
		t.Fatalf("got %+v", a)
	}
	for _, text := range append(a.Names, a.Problem) {
		expectPrintable(t, text)
	}
}

func FuzzELF(f *testing.F) {
	for _, seed := range [][]byte{library(), program(hostileName), goProgram(goFunctions(go120Magic, loadedAt+codeStart)), relocatedGoProgram()} {
		f.Add(seed, uint64(0x121))
	}
	f.Fuzz(func(t *testing.T, file []byte, offset uint64) {
		expectSafeAnswer(t, file, question{Addresses: []uint64{offset, 0x100, 0x190}})
	})
}
