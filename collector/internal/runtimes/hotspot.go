package runtimes

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"io"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/internal/proc"
)

// This file finds where HotSpot keeps count of its OutOfMemoryErrors. It publishes none of that, but the
// symbol table of libjvm.so names the variables, and the JVM describes its own structures for debuggers.

// The words that are read of a JVM, in the order that bpf.JVMWords asks for.
const (
	// wordReported is set once the heap or metaspace has run out, before any -XX:+ExitOnOutOfMemoryError acts.
	wordReported = iota
	// The next two count the calls of OutOfMemoryError's constructors. Java code makes the error for direct buffers, and the JVM's own are made in advance.
	wordBuilt
	wordBuiltToo
	// wordHeapErrors also counts the first few errors of metaspace, and those for threads that could not be started.
	wordHeapErrors
	wordMetaspaceErrors
	wordClassSpaceErrors
	wordMaxHeap
	wordMaxMetaspace
	wordMaxDirect
	wordCounters
)

type (
	words  [bpf.JVMWords]uint64
	chains = [bpf.JVMWords]proc.Chain
)

var wordSymbols = [bpf.JVMWords]string{
	wordReported:         "_ZZ25report_java_out_of_memoryPKcE22out_of_memory_reported",
	wordHeapErrors:       "_ZN10Exceptions37_out_of_memory_error_java_heap_errorsE",
	wordMetaspaceErrors:  "_ZN10Exceptions37_out_of_memory_error_metaspace_errorsE",
	wordClassSpaceErrors: "_ZN10Exceptions43_out_of_memory_error_class_metaspace_errorsE",
	wordMaxHeap:          "MaxHeapSize",
	wordMaxMetaspace:     "MaxMetaspaceSize",
	wordMaxDirect:        "MaxDirectMemorySize",
	wordCounters:         "_ZN10PerfMemory6_startE",
}

// The array of the classes that the JVM loads first has one name up to Java 16, and another since.
const (
	symbolStructs    = "gHotSpotVMStructs"
	symbolClasses    = "_ZN9vmClasses8_klassesE"
	symbolOldClasses = "_ZN16SystemDictionary19_well_known_klassesE"
)

// count is a word that holds a 32-bit number.
func (w words) count(word int) uint64 { return w[word] & (1<<32 - 1) }

// hotspot is what is the same for every process that runs one libjvm.so. It does not change once it is handed out.
type hotspot struct {
	symbols map[string]uint64
	// built leads from the library's start to the two counts of calls. It is nil until a JVM that had started up was looked at.
	built []proc.Chain
}

func readHotspot(library io.ReaderAt) (hotspot, error) {
	names := []string{symbolStructs, symbolClasses, symbolOldClasses}
	for _, name := range wordSymbols {
		if name != "" {
			names = append(names, name)
		}
	}
	symbols, err := findSymbols(library, names)
	if err == nil && symbols[wordSymbols[wordReported]] == 0 {
		err = errNoSymbols
	}
	return hotspot{symbols: symbols}, err
}

// chainsAt is for a process that has the library at base.
func (h hotspot) chainsAt(base uint64) (all chains) {
	for i, name := range wordSymbols {
		if address := h.symbols[name]; address != 0 {
			all[i].Address = base + address
		}
	}
	for i, chain := range h.built {
		all[wordBuilt+i] = proc.Chain{Address: base + chain.Address, Offsets: chain.Offsets}
	}
	return all
}

// shorten leaves of the chains only what can change. At an exit the kernel can read no page that is in swap, or that
// NUMA balancing has put aside, so it should need only those that an error has just touched.
func shorten(all chains, memory io.ReaderAt) chains {
	for _, word := range []int{wordMaxHeap, wordMaxMetaspace, wordMaxDirect, wordCounters} {
		all[word] = proc.Chain{Address: all[word].Word(memory), Fixed: true}
	}
	for _, word := range []int{wordBuilt, wordBuiltToo} {
		if c := all[word]; c.Offsets != nil {
			method := proc.Chain{Address: c.Address, Offsets: c.Offsets[:2]}.Word(memory)
			all[word] = proc.Chain{Address: method + uint64(c.Offsets[2]), Offsets: c.Offsets[3:]}
		}
	}
	return all
}

// findConstructors returns nil until the JVM has loaded its first classes.
func (h hotspot) findConstructors(memory io.ReaderAt, base uint64) []proc.Chain {
	const wanted, mostClasses = "java/lang/OutOfMemoryError", 80
	classes := cmp.Or(h.symbols[symbolClasses], h.symbols[symbolOldClasses])
	if classes == 0 || (proc.Chain{Address: base + classes + 8}).Word(memory) == 0 {
		return nil
	}
	fields := readFields(memory, proc.Chain{Address: base + h.symbols[symbolStructs]}.Word(memory))
	if len(fields) < len(wantedFields) {
		return nil
	}
	for place := classes; place < classes+8*mostClasses; place += 8 {
		name := proc.Chain{Address: base + place, Offsets: []uint32{fields["Klass._name"]}}.Word(memory)
		if name == 0 || !bytes.HasPrefix(readAt(memory, name+uint64(fields["Symbol._body"]), len(wanted)), []byte(wanted)) {
			continue
		}
		// The class has no other methods, and an array of them begins with its length.
		method := func(n uint32) proc.Chain {
			return proc.Chain{Address: place, Offsets: []uint32{
				fields["InstanceKlass._methods"], 8 + 8*n, fields["Method._method_counters"], fields["MethodCounters._invocation_counter"],
			}}
		}
		return []proc.Chain{method(0), method(1)}
	}
	return nil
}

var wantedFields = map[string]bool{
	"Klass._name": true, "Symbol._body": true, "InstanceKlass._methods": true, "Method._method_counters": true, "MethodCounters._invocation_counter": true,
}

// readFields reads offsets from the JVM's table of its structures. An entry has the type's name, the field's, two more words, and the offset.
func readFields(memory io.ReaderAt, table uint64) map[string]uint32 {
	const entrySize, offsetAt, mostEntries, longestName = 48, 32, 600, 32
	fields, entries := map[string]uint32{}, bytes.NewReader(readAt(memory, table, entrySize*mostEntries+8))
	texts := map[uint64]string{}
	text := func(address uint64) string {
		if _, known := texts[address]; !known {
			name, _, _ := bytes.Cut(readAt(memory, address, longestName), []byte{0})
			texts[address] = string(name)
		}
		return texts[address]
	}
	word := func(at uint64) (n uint64) {
		_ = binary.Read(io.NewSectionReader(entries, int64(at), 8), binary.NativeEndian, &n)
		return n
	}
	for at := uint64(0); word(at) != 0 && len(fields) < len(wantedFields); at += entrySize {
		if name := text(word(at)) + "." + text(word(at+8)); wantedFields[name] {
			fields[name] = uint32(word(at + offsetAt))
		}
	}
	return fields
}

// readAt returns as much as could be read.
func readAt(memory io.ReaderAt, address uint64, size int) []byte {
	data := make([]byte, size)
	n, _ := memory.ReadAt(data, int64(address))
	return data[:n]
}
