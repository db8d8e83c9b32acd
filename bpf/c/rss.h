// SPDX-License-Identifier: MIT OR GPL-2.0
// A process's counts of pages. From Linux 6.2 each CPU holds back up to twice as many pages as there
// are CPUs, which on a large node comes to over 100 MiB. Adding those up is too slow for every process of a scan.
#pragma once
#include "record.h"

#define CPUS_PER_STEP 32

enum mm_counter { FILE_PAGES, ANON_PAGES, SWAP_ENTRIES, SHMEM_PAGES };
enum precision { ROUGHLY, EXACTLY };

const volatile u32 possible_cpus;

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct percpu_counter___parts { s32 *counters; };
struct bpf_array { void *pptrs[1]; };
#pragma clang attribute pop
enum bpf_func_id___percpu { BPF_FUNC_map_lookup_percpu_elem___percpu };

// Each CPU's copy of a variable is the same distance from the variable's own address. Not every kernel
// names its table of those distances, so they are taken from this map, of which both addresses can be had.
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, u64);
} cpu_marks SEC(".maps");

// as_number takes a pointer out of the verifier's sight.
static __always_inline u64 as_number(void *pointer)
{
	u64 number = 0;
	bpf_probe_read_kernel(&number, sizeof(number), &pointer);
	return number;
}

// held_back adds up the parts of a counter that some CPUs have, from the first on.
__noinline s64 held_back(u64 parts, u64 first)
{
	if (!bpf_core_enum_value_exists(enum bpf_func_id___percpu, BPF_FUNC_map_lookup_percpu_elem___percpu))
		return 0;
	u64 own = read_word(address_of((struct bpf_array *)as_number(&cpu_marks), pptrs));
	u32 zero = 0;
	s64 sum = 0;
	for (u32 i = 0; i < CPUS_PER_STEP; i++) {
		void *copy = bpf_map_lookup_percpu_elem(&cpu_marks, &zero, first + i);
		if (!copy)
			break;
		s32 part = 0;
		bpf_probe_read_kernel(&part, sizeof(part), (void *)(parts + as_number(copy) - own));
		sum += part;
	}
	return sum;
}

__noinline u64 counted_pages(u64 address, u64 counter, u64 precision)
{
	struct mm_struct *mm = BPF_CORE_READ((struct task_struct *)address, mm);
	s64 pages;
	if (bpf_core_type_exists(struct mm_rss_stat)) {
		pages = read_word(address_of((struct mm_struct___6_1 *)mm, rss_stat.count) + counter * sizeof(long));
	} else {
		u64 at = address_of(mm, rss_stat) + counter * bpf_core_type_size(struct percpu_counter);
		struct percpu_counter___parts *shared = (void *)at;
		pages = read_word(address_of((struct percpu_counter *)at, count));
		u64 parts = precision == EXACTLY && bpf_core_field_exists(shared->counters) ? (u64)BPF_CORE_READ(shared, counters) : 0;
		for (u32 first = 0; parts && first < possible_cpus && first < CPUS_PER_STEP * CPUS_PER_STEP; first += CPUS_PER_STEP)
			pages += held_back(parts, first);
	}
	return pages > 0 ? pages : 0;
}

static __always_inline u64 rss_pages(u64 task, u64 precision)
{
	return counted_pages(task, FILE_PAGES, precision) + counted_pages(task, ANON_PAGES, precision) + counted_pages(task, SHMEM_PAGES, precision);
}

static __always_inline void read_footprint(struct footprint *to, u64 task, u64 precision)
{
	to->anon_pages = counted_pages(task, ANON_PAGES, precision);
	to->shmem_pages = counted_pages(task, SHMEM_PAGES, precision);
	to->swap_pages = counted_pages(task, SWAP_ENTRIES, precision);
	to->page_table_bytes = BPF_CORE_READ((struct task_struct *)task, mm, pgtables_bytes.counter);
}
