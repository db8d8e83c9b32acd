// SPDX-License-Identifier: MIT OR GPL-2.0
// Writing tasks and cgroups into a record under construction.
#pragma once
#include "cmdline.h"
#include "rss.h"

#define MAX_LEVELS 64
#define MAX_THREADS 64
// Victims get their details until the record is this long. The rest of the room is for listing more of them.
#define DETAILED_SIZE (48 * 1024)

// Which word of the context holds a function's first argument.
const volatile u32 first_argument;
const volatile u32 page_size;
// Where each wanted statistic is in a cgroup's array; negative if unknown.
const volatile s32 stat_slots[STAT_COUNT + MORE_STAT_COUNT];

enum draft { OOM_DRAFT, SIGNAL_DRAFT, EXIT_DRAFT };
#define OOM_DRAFT_SIZE (128 * 1024)
#define SIGNAL_DRAFT_SIZE (8 * 1024)

// oom_lock serialises OOMs, so one slot does. The path sleeps, so it cannot be per CPU.
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, 4);
	__uint(value_size, OOM_DRAFT_SIZE);
} oom_draft SEC(".maps");

// Signals are sent on every CPU at once, with interrupts off. One can interrupt an exit, so that has a slot of its own.
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 2);
	__uint(key_size, 4);
	__uint(value_size, SIGNAL_DRAFT_SIZE);
} signal_draft SEC(".maps");

static __always_inline struct header *header_of(u64 draft)
{
	u32 slot = draft == EXIT_DRAFT;
	if (draft == OOM_DRAFT)
		return bpf_map_lookup_elem(&oom_draft, &slot);
	return bpf_map_lookup_elem(&signal_draft, &slot);
}

// next_entry returns room for any one entry, or NULL.
static __always_inline void *next_entry(u64 draft, struct header *header)
{
	u64 size = header->size;
	barrier_var(size);
	if (draft == OOM_DRAFT ? size > OOM_DRAFT_SIZE - LARGEST_ENTRY : size > SIGNAL_DRAFT_SIZE - LARGEST_ENTRY)
		return NULL;
	return (void *)header + size;
}

static __always_inline u64 stats_address(struct mem_cgroup *memcg)
{
	if (bpf_core_field_exists(memcg->vmstats)) {
		struct memcg_vmstats *stats = BPF_CORE_READ(memcg, vmstats);
		return address_of(stats, state);
	}
	if (bpf_core_field_exists(struct mem_cgroup___5_13, vmstats))
		return address_of((struct mem_cgroup___5_13 *)memcg, vmstats.state);
	if (bpf_core_field_exists(struct mem_cgroup___5_10, vmstats))
		return address_of((struct mem_cgroup___5_10 *)memcg, vmstats);
	return 0;
}

__noinline int add_memory(u64 draft, u64 css)
{
	struct mem_cgroup *memcg = (void *)css;
	struct header *header = header_of(draft);
	struct memory_entry *entry = header ? next_entry(draft, header) : NULL;
	if (!entry)
		return 0;
	*entry = (struct memory_entry){.tag = ENTRY_MEMORY};
	entry->usage = BPF_CORE_READ(memcg, memory.usage.counter);
	entry->peak = BPF_CORE_READ(memcg, memory.watermark);
	entry->max = BPF_CORE_READ(memcg, memory.max);
	entry->high = BPF_CORE_READ(memcg, memory.high);
	entry->low = BPF_CORE_READ(memcg, memory.low);
	entry->min = BPF_CORE_READ(memcg, memory.min);
	if (bpf_core_field_exists(memcg->soft_limit))
		entry->soft = BPF_CORE_READ(memcg, soft_limit);

	u64 stats = stats_address(memcg);
#pragma unroll
	for (u32 i = 0; i < STAT_COUNT; i++) {
		s32 slot = stat_slots[i];
		if (slot < 0)
			continue;
		entry->stats[i] = read_word(stats + slot * sizeof(long));
		entry->stats_read |= 1 << i;
	}
	if (!stats)
		entry->stats_read = 0;
	header->size += sizeof(*entry);
	return 0;
}

__noinline int add_more_memory(u64 draft, u64 css)
{
	struct mem_cgroup *memcg = (void *)css;
	struct header *header = header_of(draft);
	struct more_memory_entry *entry = header ? next_entry(draft, header) : NULL;
	if (!entry)
		return 0;
	*entry = (struct more_memory_entry){.tag = ENTRY_MORE_MEMORY};
	entry->is_v1 = BPF_CORE_READ(memcg, css.cgroup, root, hierarchy_id) != 0;
	entry->swap = BPF_CORE_READ(memcg, swap.usage.counter);
	entry->swap_max = BPF_CORE_READ(memcg, swap.max);
	if (bpf_core_field_exists(memcg->kmem))
		entry->kmem = BPF_CORE_READ(memcg, kmem.usage.counter);
	if (bpf_core_field_exists(memcg->swappiness))
		entry->never_swaps = entry->is_v1 && !BPF_CORE_READ(memcg, swappiness);

	u64 stats = stats_address(memcg);
#pragma unroll
	for (u32 i = 0; i < MORE_STAT_COUNT; i++) {
		s32 slot = stat_slots[STAT_COUNT + i];
		if (slot < 0 || !stats)
			continue;
		entry->stats[i] = read_word(stats + slot * sizeof(long));
		entry->stats_read |= 1 << i;
	}
	header->size += sizeof(*entry);
	return 0;
}

// add_level returns 0 if the path cannot go on below this level.
__noinline int add_level(u64 draft, u64 css)
{
	struct kernfs_node *node = BPF_CORE_READ((struct cgroup_subsys_state *)css, cgroup, kn);
	u64 id = BPF_CORE_READ(node, id);
	const char *name = BPF_CORE_READ(node, name);
	struct header *header = header_of(draft);
	struct level_entry *entry = header ? next_entry(draft, header) : NULL;
	if (!entry)
		return 0;
	long size = bpf_probe_read_kernel_str(entry + 1, NAME_SIZE, name);
	if (size < 1)
		return 0;
	u32 whole = size < NAME_SIZE;
	// A cut name gets no id, so that the reader sees a path that ends early.
	*entry = (struct level_entry){.tag = ENTRY_LEVEL, .name_size = size - 1, .id = whole ? id : 0};
	header->size += sizeof(*entry) + padded(size - 1);
	return whole;
}

// add_path goes root first: when room runs out, the part that names the
// container is the part that is kept.
__noinline int add_path(u64 draft, u64 css, u64 with_memory)
{
	u64 depth = BPF_CORE_READ((struct cgroup_subsys_state *)css, cgroup, level);
	for (u32 level = 0; level < MAX_LEVELS && level <= depth; level++) {
		u64 ancestor = climb(css, depth - level);
		if (!add_level(draft, ancestor))
			break;
		if (with_memory) {
			add_memory(draft, ancestor);
			add_more_memory(draft, ancestor);
		}
	}
	return 0;
}

// thread_with_memory does what the kernel's find_lock_task_mm does: a process
// whose leader has exited lives on in its threads. 0 means it is already exiting.
__noinline u64 thread_with_memory(u64 address)
{
	struct task_struct *task = (void *)address;
	if (BPF_CORE_READ(task, mm))
		return address;
	struct signal_struct *signal = BPF_CORE_READ(task, signal);
	u64 head = address_of(signal, thread_head), node = read_word(head);
	for (u32 i = 0; i < MAX_THREADS && node != head; i++, node = read_word(node)) {
		task = (void *)(node - bpf_core_field_offset(struct task_struct, thread_node));
		if (BPF_CORE_READ(task, mm))
			return (u64)task;
	}
	return 0;
}

// innermost_pid is the process's pid in its own namespace, and that namespace.
static __always_inline struct upid *innermost_pid(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, group_leader, thread_pid);
	return pid_at_level(pid, BPF_CORE_READ(pid, level));
}

// A workload's main process is the init of its pid namespace or, where the
// workload has none, the session leader that was started from outside it.
__noinline int role_of(u64 address)
{
	struct task_struct *task = (void *)address;
	struct upid *upid = innermost_pid(task);
	struct cgroup_subsys_state *css = memory_css(task);
	if (BPF_CORE_READ(upid, nr) == 1)
		return ROLE_MAIN;
	if (memory_css(BPF_CORE_READ(task, real_parent)) == css || memory_css(BPF_CORE_READ(upid, ns, child_reaper)) == css)
		return ROLE_WORKER;
	return BPF_CORE_READ(task, signal, leader) ? ROLE_MAIN : ROLE_UNKNOWN;
}

__noinline int add_detail(u64 draft, u64 address)
{
	struct task_struct *task = (void *)address, *parent = BPF_CORE_READ(task, real_parent, group_leader);
	struct header *header = header_of(draft);
	struct detail_entry *entry = header ? next_entry(draft, header) : NULL;
	if (!entry)
		return 0;
	entry->tag = ENTRY_DETAIL;
	entry->ppid = node_pid(parent);
	entry->start_boot_ns = BPF_CORE_READ(task, group_leader, start_boottime);
	BPF_CORE_READ_INTO(&entry->parent_comm, parent, comm);
	read_footprint(&entry->footprint, address, EXACTLY);
	entry->cmdline_size = copy_cmdline(entry + 1, address);
	header->size += sizeof(*entry) + padded(entry->cmdline_size);
	return 0;
}

// add_task returns 0 if there is no room.
__noinline int add_task(u64 draft, u64 address, u64 tag, u64 with_memory)
{
	struct task_struct *task = (void *)address, *leader = BPF_CORE_READ(task, group_leader);
	struct cgroup_subsys_state *css = memory_css(task);
	struct upid *upid = innermost_pid(task);
	struct header *header = header_of(draft);
	struct task_entry *entry = header ? next_entry(draft, header) : NULL;
	if (!entry)
		return 0;
	entry->tag = tag;
	entry->role = role_of(address);
	entry->pid = node_pid(task);
	entry->ns_pid = BPF_CORE_READ(upid, nr);
	entry->uid = BPF_CORE_READ(task, real_cred, uid.val);
	entry->oom_score_adj = BPF_CORE_READ(task, signal, oom_score_adj);
	entry->start_ns = BPF_CORE_READ(leader, start_time);
	entry->rss_pages = rss_pages(address, EXACTLY);
	entry->cgroup_id = cgroup_id(css);
	BPF_CORE_READ_INTO(&entry->comm, leader, comm);
	header->size += sizeof(*entry);
	if ((tag == ENTRY_VICTIM || header->kind == RECORD_SIGKILL) && header->size < DETAILED_SIZE)
		add_detail(draft, address);

	if (entry->cgroup_id != header->last_cgroup_id) {
		header->last_cgroup_id = entry->cgroup_id;
		add_path(draft, (u64)css, with_memory);
	}
	return 1;
}
