package ledger

import "maps"

// table is a map that gives its memory back as it empties, which Go's do not.
// Read entries directly; change it through the methods.
type table[K comparable, V any] struct {
	entries map[K]V
	peak    int
}

// smallTable is the size below which a rebuild would save next to nothing.
const smallTable = 64

func (t *table[K, V]) put(key K, value V) {
	if t.entries == nil {
		t.entries = map[K]V{}
	}
	t.entries[key] = value
	t.peak = max(t.peak, len(t.entries))
}

func (t *table[K, V]) remove(key K) {
	delete(t.entries, key)
	if t.peak > smallTable && len(t.entries) < t.peak/4 {
		smaller := make(map[K]V, len(t.entries))
		maps.Copy(smaller, t.entries)
		t.entries, t.peak = smaller, len(smaller)
	}
}
