// SPDX-License-Identifier: MIT OR GPL-2.0
// The last time that the kernel refused each process memory. Programs probe for address
// space and go on, so a refusal makes no record by itself: exits.h looks for one when a process dies.
#pragma once
#include "jvm.h"
#include "mapping.h"

#define ENOMEM 12
#define BUS_ADRERR 2
#define PROT_EXEC 0x4
#define MAP_NORESERVE 0x4000
#define RLIMIT_DATA 2
#define RLIMIT_AS 9
// glibc asks for twice this and then for this, whenever a thread has no arena, and does without.
#define ARENA_SIZE (64 << 20)
// A process that is dying of a refusal may work for a while, to print a trace and clean up, but it waits for little except the disk.
#define MOST_RUN_NS (10 * SECOND)
#define MOST_WAIT_NS SECOND
#define DISK_WAIT_NS (SECOND / 300)
#define MOST_NS (30 * SECOND)

// Progress is what a thread has done since it began.
struct progress {
	u64 ran_ns;
	u64 queued_ns;
	u64 waits;
	u64 bytes_read;
};

struct refusal {
	u64 at_ns;
	struct progress progress;
	u32 tid;
	// signal is that of a crash which came soon after. Its core dump can take minutes.
	u32 signal;
	struct refusal_entry entry;
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 512);
	__type(key, struct process_key);
	__type(value, struct refusal);
} refusals SEC(".maps");

// When this program last saw a refusal, or 0 if that was long ago. It spares every other mapping a lookup.
u64 refused_lately_ns;

static __always_inline struct progress progress_now(void)
{
	struct task_struct___end *task = (void *)bpf_get_current_task();
	return (struct progress){
		.ran_ns = BPF_CORE_READ(task, se.sum_exec_runtime), .waits = BPF_CORE_READ(task, nvcsw),
		.queued_ns = bpf_core_field_exists(task->sched_info.run_delay) ? BPF_CORE_READ(task, sched_info.run_delay) : 0,
		.bytes_read = bpf_core_field_exists(task->ioac.read_bytes) ? BPF_CORE_READ(task, ioac.read_bytes) : 0,
	};
}

// came_just_before says whether the current process has had no time to go on from a refusal.
static __always_inline int came_just_before(struct refusal *refusal)
{
	u64 since = bpf_ktime_get_boot_ns() - refusal->at_ns;
	if ((u32)bpf_get_current_pid_tgid() != refusal->tid)
		return since < 2 * MOST_WAIT_NS;
	struct progress now = progress_now(), *then = &refusal->progress;
	u64 ran = now.ran_ns - then->ran_ns, disk = now.bytes_read != then->bytes_read ? (now.waits - then->waits) * DISK_WAIT_NS : 0;
	return since < MOST_NS && ran < MOST_RUN_NS && since < ran + (now.queued_ns - then->queued_ns) + disk + MOST_WAIT_NS;
}

static __always_inline u64 limit_of(struct task_struct *task, u32 resource)
{
	return read_word(address_of(signal_of(task), rlim) + resource * bpf_core_type_size(struct rlimit));
}

__noinline int note_refusal(u64 call, u64 size, u64 protection, u64 flags, u64 file)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct mm_struct___end *mm = (void *)BPF_CORE_READ(task, mm);
	struct refusal refusal = {
		.at_ns = bpf_ktime_get_boot_ns(), .progress = progress_now(), .tid = bpf_get_current_pid_tgid(),
		.entry = {
			.tag = ENTRY_REFUSAL, .call = call, .size = size, .protection = protection, .flags = flags,
			.mapped_pages = BPF_CORE_READ(mm, total_vm), .data_pages = BPF_CORE_READ(mm, data_vm), .mappings = BPF_CORE_READ(mm, map_count),
			.address_limit = limit_of(task, RLIMIT_AS), .data_limit = limit_of(task, RLIMIT_DATA),
		},
	};
	if (file)
		describe_store(&refusal.entry, (void *)file);
	if (call == CALL_FAULT && !refusal.entry.store_bytes && !refusal.entry.huge_page_bytes)
		return 0;
	struct process_key key = key_of(task);
	bpf_map_update_elem(&refusals, &key, &refusal, BPF_ANY);
	refused_lately_ns = refusal.at_ns;
	return 0;
}

// note_success forgets a refusal once the process has got half as much after all. One that first
// gave memory back does not count, since that is what a process does as it unwinds and prints a trace.
__noinline int note_success(u64 size)
{
	if (bpf_ktime_get_boot_ns() - refused_lately_ns > MOST_NS)
		refused_lately_ns = 0;
	struct task_struct *task = (void *)bpf_get_current_task();
	struct mm_struct___end *mm = (void *)BPF_CORE_READ(task, mm);
	struct process_key key = key_of(task);
	struct refusal *refusal = bpf_map_lookup_elem(&refusals, &key);
	if (refusal && size >= refusal->entry.size / 2 && BPF_CORE_READ(mm, total_vm) >= refusal->entry.mapped_pages + size / page_size)
		bpf_map_delete_elem(&refusals, &key);
	return 0;
}

// note_fault takes a SIGBUS inside a file for a page that its store could not give. One past the file's end is a bug.
static __always_inline void note_fault(struct task_struct *task, u64 address)
{
	struct vm_area_struct *mapping = (void *)mapping_at((u64)BPF_CORE_READ(task, mm), address);
	u64 start = BPF_CORE_READ(mapping, vm_start), end = BPF_CORE_READ(mapping, vm_end);
	struct file *file = BPF_CORE_READ(mapping, vm_file);
	u64 offset = address - start + BPF_CORE_READ(mapping, vm_pgoff) * page_size;
	if (file && address >= start && address < end && offset < BPF_CORE_READ(file, f_inode, i_size))
		note_refusal(CALL_FAULT, end - start, 0, 0, (u64)file);
}

// note_crash_signal is for every such signal, though runtimes handle many of them and go on.
__noinline int note_crash_signal(u64 signal, u64 info, u64 target)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	if (BPF_CORE_READ((struct task_struct *)target, tgid) != bpf_get_current_pid_tgid() >> 32)
		return 0;
	// These are si_code and si_addr, whose places are part of the ABI.
	if (signal == SIGBUS && (u32)read_word(info + 8) == BUS_ADRERR)
		note_fault(task, read_word(info + 16));
	struct process_key key = key_of(task);
	struct refusal *refusal = bpf_map_lookup_elem(&refusals, &key);
	if (refusal)
		refusal->signal = came_just_before(refusal) ? signal : 0;
	return 0;
}

// Exit of vm_mmap_pgoff(file, address, size, protection, flags, offset). The kernel has no function that only
// a refusal reaches, so every mapping on the node passes here. A C library turns to mmap when brk or mremap fails.
SEC("fexit/vm_mmap_pgoff")
int memory_mapped(u64 *ctx)
{
	u64 size = ctx[2], protection = ctx[3];
	if (ctx[6] == -ENOMEM) {
		if (protection || !(ctx[4] & MAP_NORESERVE) || (size != ARENA_SIZE && size != 2 * ARENA_SIZE))
			note_refusal(CALL_MAP, size, protection, ctx[4], argument(ctx, 0));
	} else if (protection & PROT_EXEC) {
		note_library(argument(ctx, 0), size);
	} else if (refused_lately_ns && size >= 1 << 20) {
		note_success(size);
	}
	return 0;
}

// Exit of do_mprotect_pkey(address, size, protection, key). Threads' stacks and V8's heap get their memory this way.
SEC("fexit/do_mprotect_pkey")
int memory_protected(u64 *ctx)
{
	if ((s32)ctx[4] == -ENOMEM)
		note_refusal(CALL_PROTECT, ctx[1], ctx[2], 0, 0);
	return 0;
}
