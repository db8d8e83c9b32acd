package profiles

import (
	"os"

	"github.com/oomwhy/oomwhy/bpf"
)

// A batch has at most largestBatch pages, and page tables can take batchSlack of them without a fault.
const largestBatch, batchSlack = 64, 2

// weigh returns the bytes that each sample stands for.
//
// A sample stands for a whole batch, but the kernel takes back the rest of a batch when another cgroup
// uses the CPU. On a busy node, a thread's first page after each sleep therefore draws a new batch, however
// little follows. The thread's count of page faults shows where that happened, and how much was really taken.
// Each fault counts as faultBytes, the most that it can have taken, or as a page if that is 0.
// That weakens the correction for a program that gets no huge pages where they are turned on.
//
// A limit remains: if a thread takes less than a batch each time it wakes, all of that goes to the stack of its
// first page. If it takes only two or three, always in the same order, the shares among its functions can be far off.
func weigh(samples []sample, faultBytes uint64) []uint64 {
	type thread struct {
		process *process
		id      uint32
	}
	weights, threads := make([]uint64, len(samples)), map[thread][]int{}
	for i, s := range samples {
		if s.purpose == bpf.ForHeap && !s.huge {
			threads[thread{s.process, s.thread}] = append(threads[thread{s.process, s.thread}], i)
		} else {
			weights[i] = s.bytes
		}
	}
	page := uint64(os.Getpagesize())
	for _, indexes := range threads {
		own := make([]sample, len(indexes))
		for i, index := range indexes {
			own[i] = samples[index]
		}
		for i, bytes := range weighThread(own, page, max(faultBytes, page)) {
			weights[indexes[i]] = max(uint64(bytes+0.5), page)
		}
	}
	return weights
}

// weighThread returns the bytes that each of one thread's samples stands for.
func weighThread(samples []sample, page, faultBytes uint64) []float64 {
	// faulted is what the thread touched from each sample until the next. The last is taken to be like the one before.
	faulted := make([]uint64, len(samples))
	var allFaulted uint64
	for i, s := range samples {
		switch {
		case i+1 < len(samples):
			faulted[i] = (samples[i+1].faults - min(s.faults, samples[i+1].faults)) * faultBytes
		case i > 0:
			faulted[i] = faulted[i-1]
		default:
			faulted[i] = s.bytes
		}
		allFaulted += faulted[i]
	}
	// An early sample came before the last batch was used up.
	early := func(i int) bool {
		return i > 0 && faulted[i-1]+batchSlack*page < min(samples[i].bytes, largestBatch*page)
	}

	// A run lasts from one early sample to the next. Its memory goes to the later samples, which fell where
	// a batch ran out and so favour no code. The early one gets it only if there is no other.
	weights := make([]float64, len(samples))
	var total float64
	for start, end := 0, 0; start < len(samples); start = end {
		touched := faulted[start]
		for end = start + 1; end < len(samples) && !early(end); end++ {
			touched += faulted[end]
		}
		taken, first := float64(min(touched, bytesOf(samples[start:end]))), start
		if early(start) && end > start+1 {
			first++
		}
		scale := taken / float64(bytesOf(samples[first:end]))
		for i := first; i < end; i++ {
			weights[i] = scale * float64(samples[i].bytes)
		}
		total += taken
	}
	// Where the kernel samples at random, the lesser of two figures for each run adds up to too little.
	scale := float64(min(allFaulted, bytesOf(samples))) / max(total, 1)
	for i := range weights {
		weights[i] *= scale
	}
	return weights
}
