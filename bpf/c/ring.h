// SPDX-License-Identifier: MIT OR GPL-2.0
// The ring, and who may fill how much of it.
#pragma once
#include "capture.h"

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 20);
} ring SEC(".maps");

// The kills that the kernel has counted and the ring lacks: for good, or until their decision is complete.
// The records that are no kills are counted apart.
enum { LOST, UNDER_WAY, SHED };
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 3);
	__type(key, u32);
	__type(value, struct losses);
} losses SEC(".maps");

static __always_inline struct header *begin(u64 draft, u32 kind)
{
	struct header *header = header_of(draft);
	if (header)
		*header = (struct header){.boot_ns = bpf_ktime_get_boot_ns(), .size = sizeof(*header), .kind = kind};
	return header;
}

// A memory killer's signals may use half of the ring, and what is no kill a quarter. The rest is kept for the kernel's own kills.
static __always_inline int crowds_out_kills(struct header *header)
{
	if (header->kind < RECORD_SIGNAL)
		return 0;
	u64 ring_size = bpf_ringbuf_query(&ring, BPF_RB_RING_SIZE);
	return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > (header->kind == RECORD_SIGNAL ? ring_size / 2 : ring_size / 4);
}

static __always_inline void count_loss(struct header *header)
{
	u32 key = header->kind > RECORD_SIGNAL ? SHED : LOST;
	struct losses *lost = bpf_map_lookup_elem(&losses, &key);
	if (!lost)
		return;
	__sync_fetch_and_add(&lost->visits, header->visits);
	__sync_fetch_and_add(&lost->records, 1);
}

static __always_inline void submit(struct header *header, const u64 capacity)
{
	u64 size = header->size;
	barrier_var(size);
	// The reader frees space only once a record is stored, so the kernel's own
	// guess at when to wake it would be wrong.
	if (size > capacity || crowds_out_kills(header) || bpf_ringbuf_output(&ring, header, size, BPF_RB_FORCE_WAKEUP))
		count_loss(header);
}
