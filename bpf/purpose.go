package bpf

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"
)

// Purpose is what a charge was for. The hook is not told, so the kernel's stack has to say.
type Purpose uint8

// The purposes. Of two on one stack the later counts, so that the page cache's own index is page cache.
const (
	// ForHeap is a process's own memory.
	ForHeap Purpose = iota
	// ForKernel is page tables, slab and pipes.
	ForKernel
	// ForSocket is the buffers of TCP and UDP sockets.
	ForSocket
	// ForShared is tmpfs and other shared memory.
	ForShared
	// ForSwapIn is memory that comes back from swap.
	ForSwapIn
	// ForCache is the page cache, whether it is read, written or mapped.
	ForCache
)

// purposeOf knows functions by the start of their names, since compilers add suffixes.
func purposeOf(function string) Purpose {
	is := func(prefixes ...string) bool {
		for _, prefix := range prefixes {
			if strings.HasPrefix(strings.TrimLeft(function, "_"), prefix) {
				return true
			}
		}
		return false
	}
	switch {
	case is("filemap_add_folio", "add_to_page_cache_l"):
		return ForCache
	case is("mem_cgroup_swapin_charge", "read_swap_cache_async", "do_swap_page"):
		return ForSwapIn
	case is("shmem_add_to_page_cache", "shmem_alloc_and_add_folio", "shmem_getpage_gfp", "shmem_get_folio_gfp"):
		return ForShared
	case is("obj_cgroup_charge", "memcg_kmem_charge", "memcg_slab_post_alloc"):
		return ForKernel
	case is("mem_cgroup_charge_skmem", "mem_cgroup_sk_charge"):
		return ForSocket
	}
	return ForHeap
}

// maxKnownCallers bounds the memo. Charges come from a few hundred places.
const maxKnownCallers = 2048

// purposes tells the purpose of a kernel stack, by asking the kernel for names or, before Linux 5.13, from /proc/kallsyms.
type purposes struct {
	namer     *ebpf.Collection
	known     map[uint64]Purpose
	functions []function
}

// function is the code of one that has a purpose.
type function struct {
	start, end uint64
	purpose    Purpose
}

func (l *Loader) newPurposes() (*purposes, error) {
	spec, err := loadFunction()
	if err != nil {
		return nil, err
	}
	if namer, err := l.load(spec, []string{functionProgNameFunction}, nil, nil); err == nil {
		return &purposes{namer: namer, known: map[uint64]Purpose{}}, nil
	}
	kallsyms, err := os.Open("/proc/kallsyms")
	if err != nil {
		return nil, fmt.Errorf("page cache cannot be told from other memory: %w", err)
	}
	defer kallsyms.Close()
	functions, err := readFunctions(kallsyms)
	return &purposes{functions: functions}, err
}

// readFunctions reads /proc/kallsyms, which lists the kernel's own symbols in order of address.
func readFunctions(kallsyms io.Reader) (functions []function, err error) {
	var open *function
	fillsCache := false
	lines := bufio.NewScanner(kallsyms)
	for lines.Scan() {
		hex, rest, _ := strings.Cut(lines.Text(), " ")
		_, name, _ := strings.Cut(rest, " ")
		address, _ := strconv.ParseUint(hex, 16, 64)
		if open != nil && address > open.start {
			open.end, fillsCache = address, fillsCache || open.purpose == ForCache
			functions, open = append(functions, *open), nil
		}
		if name == "_etext" {
			break
		}
		if purpose := purposeOf(name); purpose != ForHeap {
			open = &function{start: address, purpose: purpose}
		}
	}
	if lines.Err() == nil && !fillsCache {
		return nil, errors.New("/proc/kallsyms hides the addresses that tell page cache from other memory; grant CAP_SYSLOG and set kernel.kptr_restrict below 2, or use Linux 5.13 or later")
	}
	return functions, lines.Err()
}

// of returns a stack's purpose, and the frame that decided it.
func (p *purposes) of(frames []uint64) (purpose Purpose, caller uint64) {
	for _, frame := range frames {
		if found := p.ofFrame(frame); found > purpose {
			purpose, caller = found, frame
		}
	}
	return purpose, caller
}

func (p *purposes) ofFrame(address uint64) Purpose {
	if p.namer == nil {
		for _, f := range p.functions {
			if address > f.start && address <= f.end {
				return f.purpose
			}
		}
		return ForHeap
	}
	if purpose, found := p.known[address]; found {
		return purpose
	}
	var name [64]byte
	// A return address can be just past the end of its function.
	status, err := p.namer.Programs[functionProgNameFunction].Run(&ebpf.RunOptions{Context: address - 1})
	if err != nil || status != 0 || p.namer.Variables[functionVarName].Get(&name) != nil {
		return ForHeap
	}
	if len(p.known) == maxKnownCallers {
		clear(p.known)
	}
	p.known[address] = purposeOf(unix.ByteSliceToString(name[:]))
	return p.known[address]
}

func (p *purposes) close() {
	if p.namer != nil {
		p.namer.Close()
	}
}
