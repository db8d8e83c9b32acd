package runtimes

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/program"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// This file reads the counters that HotSpot publishes in /tmp/hsperfdata_USER/PID. The workload
// writes that file, so every offset is checked, and nothing but numbers leaves here.

const (
	countersMagic          = "\xca\xfe\xc0\xc0"
	prologueSize, headSize = 32, 20
	// No heap is this large, and sums of such figures cannot overflow.
	largestCounter = 1 << 50
)

type counters struct {
	numbers map[string]uint64
	texts   map[string]string
}

// wantedCounters gives each name as itself, so that a reading makes no strings but the few texts. A JVM has ten times as many.
var wantedCounters = sync.OnceValue(func() map[string]string {
	names := []string{"java.rt.vmArgs", "sun.gc.lastCause", "sun.gc.policy.name", "sun.gc.metaspace.used", "sun.gc.metaspace.capacity"}
	for n := range 3 {
		names = append(names, fmt.Sprintf("sun.gc.collector.%d.invocations", n))
	}
	wanted := map[string]string{}
	for _, name := range slices.Concat(names, generationCounters[0][:], generationCounters[1][:]) {
		wanted[name] = name
	}
	return wanted
})

var generationCounters = [2][5]string{
	{"sun.gc.generation.0.maxCapacity", "sun.gc.generation.0.capacity", "sun.gc.generation.0.space.0.used", "sun.gc.generation.0.space.1.used", "sun.gc.generation.0.space.2.used"},
	{"sun.gc.generation.1.maxCapacity", "sun.gc.generation.1.capacity", "sun.gc.generation.1.space.0.used", "sun.gc.generation.1.space.1.used", "sun.gc.generation.1.space.2.used"},
}

// parseCounters reads version 2 of the format, and stops at the first entry that is damaged.
func parseCounters(data []byte) (c counters) {
	c = counters{map[string]uint64{}, map[string]string{}}
	if len(data) < prologueSize || string(data[:4]) != countersMagic || data[5] != 2 {
		return c
	}
	order := binary.ByteOrder(binary.LittleEndian)
	if data[4] == 0 {
		order = binary.BigEndian
	}
	from := func(b []byte, offset []byte) []byte { return b[min(uint64(order.Uint32(offset)), uint64(len(b))):] }
	text := func(b []byte) []byte { b, _, _ = bytes.Cut(b, []byte{0}); return b }
	wanted := wantedCounters()
	for rest := from(data, data[24:]); len(rest) >= headSize; {
		next := from(rest, rest)
		entry := rest[:len(rest)-len(next)]
		if len(entry) < headSize {
			break
		}
		switch name, value := wanted[string(text(from(entry, entry[4:])))], from(entry, entry[16:]); {
		case name == "":
		case entry[12] == 'J' && len(value) >= 8 && order.Uint64(value) < largestCounter:
			c.numbers[name] = order.Uint64(value)
		case entry[12] == 'B':
			c.texts[name] = string(text(value))
		}
		rest = next
	}
	return c
}

// updated returns the counters with those of a later reading, which may be partial, in their place.
func (c counters) updated(later counters) counters {
	all := parseCounters(nil)
	for _, reading := range []counters{c, later} {
		maps.Copy(all.numbers, reading.numbers)
		maps.Copy(all.texts, reading.texts)
	}
	return all
}

// generation is the young or the old one. A collector that has none keeps all in the old.
type generation struct{ largest, committed, used, firstSpace uint64 }

func (c counters) generation(n int) generation {
	names := &generationCounters[n]
	g := generation{largest: c.numbers[names[0]], committed: c.numbers[names[1]], firstSpace: c.numbers[names[2]]}
	g.used = g.firstSpace + c.numbers[names[3]] + c.numbers[names[4]]
	return g
}

// survived is all of the heap but its newest objects.
func (c counters) survived() uint64 {
	young := c.generation(0)
	return c.generation(1).used + young.used - young.firstSpace
}

func (c counters) youngCollections() uint64 { return c.numbers["sun.gc.collector.0.invocations"] }
func (c counters) fullCollections() uint64  { return c.numbers["sun.gc.collector.1.invocations"] }

// oldCollections are the full ones and the concurrent cycles, for each of which G1 counts two pauses.
func (c counters) oldCollections() uint64 {
	return c.fullCollections() + c.numbers["sun.gc.collector.2.invocations"]/2
}

// divided is true of Serial and Parallel, which name two collectors and give each generation a part of the heap. G1, Z and Shenandoah let either have all.
func (c counters) divided() bool { return strings.Contains(c.texts["sun.gc.policy.name"], ":") }

// keeper follows what a heap keeps. The old generation is full of garbage until it is collected, and
// no counter says what the last such collection left, so that takes a reading from just after one.
type keeper struct {
	read        bool
	collections uint64
	kept        *uint64
}

func (k *keeper) follow(c counters) *uint64 {
	survived, collections := c.survived(), c.oldCollections()
	if c.generation(0).largest > 0 && (k.read && collections != k.collections || k.kept != nil && survived < *k.kept) {
		k.kept = &survived
	}
	k.read, k.collections = true, collections
	return k.kept
}

// heap is nil until the JVM has set its heap up. anon is the process's anonymous memory at the time.
func (c counters) heap(anon uint64) *event.Program {
	young, old := c.generation(0), c.generation(1)
	if old.largest == 0 {
		return nil
	}
	largest := max(young.largest, old.largest)
	if c.divided() {
		largest = young.largest + old.largest
	}
	p := &event.Program{Name: "java", HeapMaxBytes: &largest, HeapCommittedBytes: new(young.committed + old.committed), HeapUsedBytes: new(young.used + old.used)}
	if metaspace, ok := c.numbers["sun.gc.metaspace.used"]; ok {
		p.MetaspaceBytes = &metaspace
	}
	p.HeapOptions = program.JavaHeapOptions(c.texts["java.rt.vmArgs"])

	// Committed pages take memory only once they are touched, and then keep it after a collection.
	touched := *p.HeapCommittedBytes
	switch {
	case !c.divided(), c.fullCollections() > 0, strings.Contains(c.texts["java.rt.vmArgs"], "+AlwaysPreTouch"):
	case c.youngCollections() > 0:
		touched = young.committed + old.used
	case young.firstSpace > 0:
		// A JVM that does not sample its use of eden shows 0 until the first collection.
		touched = *p.HeapUsedBytes
	}
	p.OutsideHeapBytes = new(mem.Less(anon, touched))
	return p
}
