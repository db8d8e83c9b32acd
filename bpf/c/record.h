// SPDX-License-Identifier: MIT OR GPL-2.0
// The records of the kill ring. A ring can outlive the binary that made it:
// any change here needs a new layout number in pin.go, and an entry in record.go's decoders.
#pragma once
#include "kernel.h"

enum record_kind { RECORD_OOM = 1, RECORD_MARK, RECORD_SIGNAL };
enum record_cause { CAUSE_HOST = 1, CAUSE_CGROUP, CAUSE_NUMA, CAUSE_SYSRQ };
enum entry_tag { ENTRY_VICTIM = 1, ENTRY_ACTOR, ENTRY_LEVEL, ENTRY_MEMORY };
enum task_role { ROLE_UNKNOWN, ROLE_MAIN, ROLE_WORKER };

#define STAT_COUNT 12
#define NAME_SIZE 512

// A record is this header and then entries, each a multiple of 8 bytes long.
// A task is followed by the levels of its cgroup's path, root first, unless the
// task before it had the same cgroup. A level may be followed by its memory.
struct header {
	u64 boot_ns;
	u64 domain_id;
	u32 size;
	u32 kind;
	u32 cause;
	u32 signal;
	// visits is by how much the kernel's oom_kill counters rose.
	u32 visits;
	u32 omitted;
	// marked_tid is all that older kernels tell the mark_victim tracepoint.
	u32 marked_tid;
	u32 chosen_pid;
	u64 last_cgroup_id;
};

struct task_entry {
	u32 tag;
	u32 role;
	u32 pid;
	u32 ns_pid;
	u32 uid;
	s32 oom_score_adj;
	u64 start_ns;
	u64 rss_pages;
	u64 cgroup_id;
	u8 comm[16];
};

// A level is followed by its name, padded to 8 bytes.
struct level_entry {
	u32 tag;
	u32 name_size;
	u64 id;
};

// Sizes are in pages; stats are in the kernel's unit for each.
struct memory_entry {
	u32 tag;
	u32 stats_read; // a bit for each
	u64 usage;
	u64 peak;
	u64 max;
	u64 high;
	u64 low;
	u64 min;
	u64 soft;
	s64 stats[STAT_COUNT];
};

// What a full ring has cost.
struct losses {
	u64 records;
	u64 visits;
};

#define LARGEST_ENTRY (sizeof(struct level_entry) + NAME_SIZE + sizeof(struct memory_entry))

// Keeps the types in the object for bpf2go.
const struct header *unused_header;
const struct task_entry *unused_task;
const struct level_entry *unused_level;
const struct memory_entry *unused_memory;
