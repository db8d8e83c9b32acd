// SPDX-License-Identifier: MIT OR GPL-2.0
// Follows the pages of the samples, and reports those that are given back. It is a part of charges.c.
//
// A hook on every page fault would cost a workload far more than the sampling does. So the address
// of a sampled fault is read from the kernel's stack, and only unmapping and moving are hooked.
#pragma once

// A chunk has one bit for each 4 KiB.
#define BIT_SHIFT 12
#define CHUNK_SHIFT 18
// A longer range is reported without a look at its chunks.
#define MAX_CHUNKS 64
// This chunk number marks an address space that has been sampled.
#define ANY_CHUNK (~0ULL)
#define FAULT_SEARCH_WORDS 256
// glibc aligns the heaps of its threads to this, and begins each with the address of an arena, which follows such a header.
#define THREAD_HEAP (64ULL << 20)
#define LONGEST_HEAP_HEADER 64

// These are the words of the context that hold the arguments of the two hooks.
const volatile u32 unmap_vma_argument, unmap_start_argument, unmap_end_argument;
const volatile u32 move_vma_argument, move_old_addr_argument, move_new_addr_argument, move_len_argument, move_pmc_argument;

struct chunk { u64 mm, number; };

// The sampled pages that are still mapped. Userspace sets the size.
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, struct chunk);
	__type(value, u64);
} watched SEC(".maps");

// A compiler may inline the function that unmaps and keep an unused copy, so userspace checks that the hook runs.
u64 saw_unmapping, lost_releases;

static __always_inline void watch_bits(u64 mm, u64 number, u64 bits)
{
	struct chunk chunk = {mm, number};
	u64 *known = bpf_map_lookup_elem(&watched, &chunk);
	if (known)
		*known |= bits;
	else
		bpf_map_update_elem(&watched, &chunk, &bits, BPF_ANY);
}

static __always_inline void watch(u64 mm, u64 address)
{
	watch_bits(mm, ANY_CHUNK, 0);
	watch_bits(mm, address >> CHUNK_SHIFT, 1ULL << (address >> BIT_SHIFT & 63));
}

// fault_at returns the page of the vm_fault that is at a place on the stack, or 0 if that is something else.
__noinline u64 fault_at(u64 place, u64 mm)
{
	struct vm_fault *fault = (void *)place;
	u64 address = BPF_CORE_READ(fault, address);
	if (!address || address & ((1 << BIT_SHIFT) - 1) || address >> 56)
		return 0;
	struct vm_area_struct *vma = BPF_CORE_READ(fault, vma);
	if ((s64)vma >= 0 || (u64)BPF_CORE_READ(vma, vm_mm) != mm)
		return 0;
	return address >= BPF_CORE_READ(vma, vm_start) && address < BPF_CORE_READ(vma, vm_end) ? address : 0;
}

__noinline u64 in_malloc_heap(u64 address, u64 space)
{
	struct mm_struct___charges *mm = (void *)space;
	if (address >= BPF_CORE_READ(mm, start_brk) && address < BPF_CORE_READ(mm, brk))
		return 1;
	u64 arena = 0;
	bpf_probe_read_user(&arena, sizeof(arena), (void *)(address & -THREAD_HEAP));
	return arena > THREAD_HEAP && (arena & (THREAD_HEAP - 1)) - 1 < LONGEST_HEAP_HEADER;
}

// locate searches outwards from the hook, since what is left of earlier faults lies further out.
static __always_inline void locate(struct charge *charge, void *ctx, struct task_struct *task)
{
	u64 place, address = 0, mm = (u64)BPF_CORE_READ(task, mm);
	bpf_probe_read_kernel(&place, sizeof(place), &ctx);
	u64 top = (u64)BPF_CORE_READ((struct task_struct___charges *)task, stack) + registers_offset;
	for (u32 i = 0; i < FAULT_SEARCH_WORDS && !address && place < top; i++, place += 8)
		address = fault_at(place, mm);
	charge->mm = mm;
	charge->address = address;
	charge->in_malloc_heap = address && in_malloc_heap(address, mm);
	if (address)
		watch(mm, address);
}

// unwatch_chunk clears the bits from an address up to the end or to that of its chunk, and returns those that were set.
__noinline u64 unwatch_chunk(u64 mm, u64 from, u64 end)
{
	struct chunk chunk = {mm, from >> CHUNK_SHIFT};
	u64 *known = bpf_map_lookup_elem(&watched, &chunk);
	if (!known)
		return 0;
	u64 bits = *known & ~0ULL << (from >> BIT_SHIFT & 63);
	if (end >> CHUNK_SHIFT == chunk.number)
		bits &= (1ULL << (end >> BIT_SHIFT & 63)) - 1;
	*known &= ~bits;
	return bits;
}

// unwatch is not 0 if the range may hold a sampled page.
__noinline u64 unwatch(u64 mm, u64 from, u64 end)
{
	u64 found = 0;
	for (u32 i = 0; i < MAX_CHUNKS; i++) {
		found |= unwatch_chunk(mm, from, end);
		from = ((from >> CHUNK_SHIFT) + 1) << CHUNK_SHIFT;
		if (from >= end)
			return found;
	}
	return 1;
}

// report leaves half of the ring to the samples.
static __always_inline void report(struct release *release)
{
	if (bpf_ringbuf_query(&samples, BPF_RB_AVAIL_DATA) > bpf_ringbuf_query(&samples, BPF_RB_RING_SIZE) / 2 ||
	    bpf_ringbuf_output(&samples, release, sizeof(*release), BPF_RB_NO_WAKEUP))
		__sync_fetch_and_add(&lost_releases, 1);
}

// It runs for each mapping that munmap, brk, madvise or an exit empties. The loader finds the function's name.
SEC("fentry/unmap_page_range")
int unmapping(void *ctx)
{
	if (!saw_unmapping)
		saw_unmapping = 1;
	struct vm_area_struct *vma = (void *)argument(ctx, unmap_vma_argument);
	struct mm_struct___charges *mm = (void *)BPF_CORE_READ(vma, vm_mm);
	struct chunk any = {(u64)mm, ANY_CHUNK};
	if (!bpf_map_lookup_elem(&watched, &any))
		return 0;
	struct release release = {.mm = (u64)mm};
	if (!BPF_CORE_READ(mm, mm_users.counter)) {
		bpf_map_delete_elem(&watched, &any);
		release.end = ~0ULL;
		release.exited = 1;
		report(&release);
		return 0;
	}
	// What the OOM reaper takes from a victim was not given back.
	struct task_struct *task = (void *)bpf_get_current_task();
	if ((u64)BPF_CORE_READ(task, mm) != release.mm)
		return 0;
	release.start = argument(ctx, unmap_start_argument);
	release.end = argument(ctx, unmap_end_argument);
	if (unwatch(release.mm, release.start, release.end))
		report(&release);
	return 0;
}

// realloc moves a large block by mremap, which then unmaps the old range though its pages are kept.
SEC("fentry/move_page_tables")
int moving(void *ctx)
{
	struct release release = {};
	struct vm_area_struct *vma;
	if (bpf_core_type_exists(struct pagetable_move_control)) {
		struct pagetable_move_control *move = (void *)argument(ctx, move_pmc_argument);
		vma = BPF_CORE_READ(move, old);
		release.start = BPF_CORE_READ(move, old_addr);
		release.end = BPF_CORE_READ(move, old_end);
		release.moved_to = BPF_CORE_READ(move, new_addr);
	} else {
		vma = (void *)argument(ctx, move_vma_argument);
		release.start = argument(ctx, move_old_addr_argument);
		release.end = release.start + argument(ctx, move_len_argument);
		release.moved_to = argument(ctx, move_new_addr_argument);
	}
	release.mm = (u64)BPF_CORE_READ(vma, vm_mm);
	struct chunk any = {release.mm, ANY_CHUNK};
	if (!bpf_map_lookup_elem(&watched, &any) || !unwatch(release.mm, release.start, release.end))
		return 0;
	// A block is freed or moved again as a whole, so its first page stands for the others.
	watch(release.mm, release.moved_to);
	report(&release);
	return 0;
}
