package runtimes

import (
	"bytes"
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/program"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// This file says what a runtime ran out of. It is pure.

const (
	// Metaspace is taken in pieces, so a full one is a little under its limit.
	fullMetaspace = 0.9
	// Direct buffers are zeroed, and so are in memory. This share of their limit outside the heap is a sign of them.
	fullDirect = 0.75
)

// thrown is how many errors the JVM itself has thrown, and built rises with each that Java code makes.
func (w words) thrown() uint64 {
	return w.count(wordHeapErrors) + w.count(wordMetaspaceErrors) + w.count(wordClassSpaceErrors)
}

func (w words) built() uint64 { return w.count(wordBuilt) + w.count(wordBuiltToo) }

// size is a limit, or nil if it is not set.
func (w words) size(word int) *uint64 {
	if w[word] == 0 || w[word] >= largestCounter {
		return nil
	}
	return new(w[word])
}

// javaError is what a JVM has run out of since its words were as in before, or nil. anon is its anonymous memory.
func javaError(now, before words, c counters, anon uint64) *event.OOMError {
	thrown, cause := mem.Less(now.thrown(), before.thrown()), c.texts["sun.gc.lastCause"]
	heap := mem.OrZero(c.heap(anon))
	if now.count(wordReported) != 0 && (thrown > 0 || before.count(wordReported) == 0) {
		committed, limit := c.numbers["sun.gc.metaspace.capacity"], now.size(wordMaxMetaspace)
		full := limit != nil && float64(committed) >= float64(*limit)*fullMetaspace
		counted := now.thrown()-now.count(wordHeapErrors) > before.thrown()-before.count(wordHeapErrors)
		heapIsFull := mem.OrZero(heap.HeapUsedBytes) > mem.OrZero(heap.HeapMaxBytes)/4*3
		if counted || strings.HasPrefix(cause, "Metadata GC Clear") || cause == "Last ditch collection" || full && !heapIsFull {
			if !full && committed > 0 {
				// It was the space for classes, which has a limit of its own.
				limit = nil
			}
			return &event.OOMError{Limit: event.LimitJavaMetaspace, LimitBytes: limit, UsedBytes: heap.MetaspaceBytes, Count: thrown}
		}
		return &event.OOMError{Limit: event.LimitJavaHeap, LimitBytes: now.size(wordMaxHeap), Count: thrown}
	}
	// Java code also makes such errors for other reasons, and so does the JVM for a thread that it cannot start.
	limit := cmp.Or(now.size(wordMaxDirect), now.size(wordMaxHeap))
	if now.built() > before.built() && thrown == 0 && limit != nil &&
		(cause == "System.gc()" || float64(mem.OrZero(heap.OutsideHeapBytes)) >= float64(*limit)*fullDirect) {
		return &event.OOMError{Limit: event.LimitJavaDirect, LimitBytes: limit}
	}
	return nil
}

// lastWords reads what -XX:+ExitOnOutOfMemoryError has just printed, from the buffer on the stack. It is for a JVM whose words are not known.
func lastWords(stack []byte) *event.OOMError {
	_, what, _ := bytes.Cut(stack, []byte("Terminating due to java.lang.OutOfMemoryError: "))
	for text, limit := range map[string]event.Limit{
		"Java heap space": event.LimitJavaHeap, "GC overhead limit": event.LimitJavaHeap, "Requested array size": event.LimitJavaHeap,
		"Metaspace": event.LimitJavaMetaspace, "Compressed class space": event.LimitJavaMetaspace,
	} {
		if bytes.HasPrefix(what, []byte(text)) {
			return &event.OOMError{Limit: limit}
		}
	}
	return nil
}

// V8 copies its last few collections to the stack when it gives up, each with "USED (COMMITTED) -> USED (COMMITTED) MB".
var v8Collection = regexp.MustCompile(`-> \d{1,7}\.\d \((\d{1,7}\.\d)\) MB`)

// v8Error has the size of the heap after the last of those, if there was one, and the limit if an option set it.
func v8Error(pid int, ending *bpf.Ending) *Finding {
	e, node := &event.OOMError{Limit: event.LimitV8Heap}, &event.Program{Name: "node", PID: pid}
	if all := v8Collection.FindAllSubmatch(ending.Excerpt, -1); all != nil {
		mebibytes, _ := strconv.ParseFloat(string(all[len(all)-1][1]), 64)
		e.UsedBytes = new(uint64(mebibytes * (1 << 20)))
	}
	node.HeapOptions, e.LimitBytes = program.NodeHeap(ending.NodeOptions, strings.Split(ending.StartedAs, "\x00")[1:])
	node.HeapCommittedBytes = e.UsedBytes
	return &Finding{Error: e, Program: node}
}
