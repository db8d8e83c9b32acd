package oomlog

import (
	"slices"
	"strconv"
	"strings"

	"github.com/oomwhy/oomwhy/internal/mem"
)

// largestFigure is above any real count of pages or kilobytes, and keeps damaged text from overflowing a product.
const largestFigure = 1 << 44

// number reads a count of pages, kilobytes or objects.
func number(text string) (uint64, bool) {
	n, err := strconv.ParseUint(text, 10, 64)
	return n, err == nil && n < largestFigure
}

// kilobytes reads "12kB" or "12KB" as bytes.
func kilobytes(text string) (uint64, bool) {
	digits, found := strings.CutSuffix(text, "kB")
	if !found {
		digits, found = strings.CutSuffix(text, "KB")
	}
	n, ok := number(digits)
	return n << 10, found && ok
}

// nextWord returns the first word, and what follows the space after it.
func nextWord(text string) (word, rest string) {
	word, rest, _ = strings.Cut(strings.TrimLeft(text, " "), " ")
	return word, rest
}

// valueAfter returns what follows a key up to a comma or a space, or "" if the key is not there.
func valueAfter(text, key string) string {
	_, rest, _ := strings.Cut(text, key)
	rest = strings.TrimLeft(rest, " ")
	if end := strings.IndexAny(rest, ", "); end >= 0 {
		return rest[:end]
	}
	return rest
}

// sizeAfter returns the kilobytes that follow a key, as bytes, or nil.
func sizeAfter(text, key string) *uint64 {
	if n, ok := kilobytes(valueAfter(text, key)); ok {
		return &n
	}
	return nil
}

// listAfter returns the list of NUMA nodes that follows a key, such as "0,2-3".
func listAfter(text, key string) string {
	at := strings.LastIndex(text, key)
	if at < 0 {
		return ""
	}
	rest := text[at+len(key):]
	return strings.TrimRight(rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789,-"))], ",")
}

// inList says whether a list such as "0,2-3" holds a number.
func inList(list string, n uint64) bool {
	for part := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, firstOK := number(from)
		last, lastOK := number(to)
		if firstOK && lastOK && first <= n && n <= last {
			return true
		}
	}
	return false
}

// figures are counts under the kernel's names for them.
type figures map[string]uint64

// maxFigures is more than any kernel prints in one place.
const maxFigures = 256

func (f *figures) add(key string, n uint64) {
	if *f == nil {
		*f = figures{}
	}
	if _, known := (*f)[key]; known || len(*f) < maxFigures && len(key) < 40 {
		(*f)[strings.Clone(key)] += n
	}
}

func (f figures) hasAll(keys ...string) bool {
	return !slices.ContainsFunc(keys, func(key string) bool { return f.sum(key) == nil })
}

// sum adds up those of the keys that are there, and is nil if none is.
func (f figures) sum(keys ...string) (total *uint64) {
	for _, key := range keys {
		if n, found := f[key]; found {
			total = new(mem.OrZero(total) + n)
		}
	}
	return total
}
