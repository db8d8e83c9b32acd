// SPDX-License-Identifier: MIT OR GPL-2.0
// The largest processes of a domain, and their totals by name, taken while the
// kernel weighs each of them to choose a victim.
#pragma once
#include "capture.h"

#define PF_KTHREAD 0x00200000
struct task_struct___flags { unsigned int flags; } __attribute__((preserve_access_index));

#define RANKS 10
#define GROUP_SLOTS 1024
#define GROUP_PROBES 4

enum ranking { PROCESS_RANKING, GROUP_RANKING };

// A rank's key is a task's address, or a group's slot plus one. It is 0 while the rank is free.
struct rank {
	u64 key;
	u64 pages;
};

// A slot belongs to the scan whose number it has, which saves clearing them all.
struct group_slot {
	u64 scan;
	struct group_entry entry;
};

struct scan {
	u64 number;
	u64 count;
	struct rank ranks[2][RANKS];
	struct process_entry processes[RANKS];
	struct group_slot groups[GROUP_SLOTS];
};

// oom_lock serialises OOMs, so one does.
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, 4);
	__uint(value_size, sizeof(struct scan));
} scans SEC(".maps");

static __always_inline struct scan *the_scan(void)
{
	u32 zero = 0;
	return bpf_map_lookup_elem(&scans, &zero);
}

static __always_inline void clear_scan(struct scan *scan)
{
	scan->number++;
	scan->count = 0;
	__builtin_memset(scan->ranks, 0, sizeof(scan->ranks));
}

// take_rank enters a key in place of its own earlier entry or of the smallest. It
// returns that place, or RANKS if the key is too small for any.
__noinline int take_rank(u64 ranking, u64 key, u64 pages)
{
	struct scan *scan = the_scan();
	if (!scan)
		return RANKS;
	struct rank *ranks = ranking == PROCESS_RANKING ? scan->ranks[PROCESS_RANKING] : scan->ranks[GROUP_RANKING];
	u64 place = 0, least = ~0ULL;
	for (u32 i = 0; i < RANKS; i++) {
		if (ranks[i].key == key) {
			ranks[i].pages = pages;
			return i;
		}
		if (ranks[i].pages < least) {
			place = i;
			least = ranks[i].pages;
		}
	}
	barrier_var(place);
	if (pages <= least || place >= RANKS)
		return RANKS;
	ranks[place] = (struct rank){key, pages};
	return place;
}

// count_in_group adds a process to the total for its name and cgroup. When its
// slots are all taken, it displaces the last of them if that one is smaller.
static __always_inline void count_in_group(struct scan *scan, struct process_entry *process)
{
	u64 *name = (u64 *)process->comm, pages = process->footprint.anon_pages + process->footprint.swap_pages;
	u64 hash = ((name[0] * 31 + name[1]) * 31 + process->cgroup_id) * 0x9e3779b97f4a7c15ULL >> 40;
	for (u32 i = 0; i < GROUP_PROBES; i++) {
		u64 index = (hash + i) % GROUP_SLOTS;
		struct group_slot *slot = &scan->groups[index];
		struct group_entry *group = &slot->entry;
		u64 *held = (u64 *)group->comm;
		int taken = slot->scan == scan->number;
		if (!taken || ((held[0] ^ name[0]) | (held[1] ^ name[1]) | (group->cgroup_id ^ process->cgroup_id))) {
			if (taken && (i < GROUP_PROBES - 1 || group->pages >= pages))
				continue;
			slot->scan = scan->number;
			*group = (struct group_entry){.tag = ENTRY_GROUP, .cgroup_id = process->cgroup_id};
			held[0] = name[0];
			held[1] = name[1];
		}
		group->count++;
		group->pages += pages;
		take_rank(GROUP_RANKING, index + 1, group->pages);
		return;
	}
}

__noinline int weigh_process(u64 address)
{
	struct task_struct *task = (void *)address;
	struct scan *scan = the_scan();
	if (!scan)
		return 0;
	struct process_entry process = {
		.tag = ENTRY_PROCESS,
		.pid = node_pid(task),
		.oom_score_adj = BPF_CORE_READ(task, signal, oom_score_adj),
		.cgroup_id = cgroup_id(memory_css(task)),
		.rss_pages = rss_pages(address, ROUGHLY),
	};
	BPF_CORE_READ_STR_INTO(&process.comm, task, group_leader, comm);
	read_footprint(&process.footprint, address, ROUGHLY);
	scan->count++;

	u64 pages = process.rss_pages + process.footprint.swap_pages + process.footprint.page_table_bytes / page_size;
	u64 place = (u32)take_rank(PROCESS_RANKING, address, pages);
	barrier_var(place);
	if (place < RANKS)
		scan->processes[place] = process;
	count_in_group(scan, &process);
	return 0;
}

__noinline int add_ranked_process(u64 place)
{
	struct scan *scan = the_scan();
	struct header *header = header_of(OOM_DRAFT);
	struct process_entry *entry = header ? next_entry(OOM_DRAFT, header) : NULL;
	if (!scan || !entry || place >= RANKS)
		return 0;
	u64 address = scan->ranks[PROCESS_RANKING][place].key;
	if (!address)
		return 0;
	*entry = scan->processes[place];
	// The task may have been freed since it was weighed.
	if (node_pid((void *)address) == entry->pid) {
		if (BPF_CORE_READ((struct task_struct *)address, mm)) {
			entry->rss_pages = rss_pages(address, EXACTLY);
			read_footprint(&entry->footprint, address, EXACTLY);
		}
		// The largest is nearly always the victim, whose own entry has its title. Its options are only in the copy from exec.
		u64 size = place ? 0 : copy_exec_cmdline(entry + 1, address);
		entry->cmdline_size = size ? size : copy_cmdline(entry + 1, address);
	}
	header->size += sizeof(*entry) + padded(entry->cmdline_size);
	return 0;
}

__noinline int add_ranked_group(u64 place)
{
	struct scan *scan = the_scan();
	struct header *header = header_of(OOM_DRAFT);
	struct group_entry *entry = header ? next_entry(OOM_DRAFT, header) : NULL;
	if (!scan || !entry || place >= RANKS)
		return 0;
	u64 key = scan->ranks[GROUP_RANKING][place].key;
	if (!key)
		return 0;
	*entry = scan->groups[(key - 1) % GROUP_SLOTS].entry;
	header->size += sizeof(*entry);
	return 0;
}

// add_scan writes what the last scan found, and leaves none for a decision that makes no scan.
__noinline int add_scan(u64 oc)
{
	struct scan *scan = the_scan();
	struct header *header = header_of(OOM_DRAFT);
	struct decision_entry *entry = header ? next_entry(OOM_DRAFT, header) : NULL;
	if (!scan || !entry)
		return 0;
	*entry = (struct decision_entry){
		.tag = ENTRY_DECISION,
		.processes = scan->count,
		.order = BPF_CORE_READ((struct oom_control *)oc, order),
		.gfp_mask = BPF_CORE_READ((struct oom_control *)oc, gfp_mask),
	};
	header->size += sizeof(*entry);
	for (u32 i = 0; i < RANKS; i++) {
		add_ranked_process(i);
		add_ranked_group(i);
	}
	clear_scan(scan);
	return 0;
}

// Entry of out_of_memory(oc). A scan that led to no decision must not join the next.
SEC("fentry/out_of_memory")
int scan_begun(void *ctx)
{
	struct scan *scan = the_scan();
	if (scan)
		clear_scan(scan);
	return 0;
}

// Entry of oom_evaluate_task(task, oc): once for each process of the domain.
SEC("fentry/oom_evaluate_task")
int task_weighed(void *ctx)
{
	u64 task = thread_with_memory(argument(ctx, first_argument));
	// The kernel passes over its own threads only after this hook. Those of vhost borrow a VM's memory, and would count as copies of it.
	if (task && !(BPF_CORE_READ((struct task_struct___flags *)task, flags) & PF_KTHREAD) && in_node(task))
		weigh_process(task);
	return 0;
}
