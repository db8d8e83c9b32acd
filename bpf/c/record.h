// SPDX-License-Identifier: MIT OR GPL-2.0
// The records of the kill ring. A ring can outlive the binary that made it:
// any change here needs a new layout number in pin.go, and record.go must go on reading the older ones.
#pragma once
#include "kernel.h"

enum record_kind {
	RECORD_OOM = 1, RECORD_MARK, RECORD_SIGNAL,
	// Layout 3 adds these, which are no kills for memory.
	RECORD_SIGKILL, RECORD_EXIT, RECORD_JVM,
};
enum record_cause { CAUSE_HOST = 1, CAUSE_CGROUP, CAUSE_NUMA, CAUSE_SYSRQ };
enum entry_tag {
	ENTRY_VICTIM = 1, ENTRY_ACTOR, ENTRY_LEVEL, ENTRY_MEMORY,
	// Layout 2 is layout 1 and these.
	ENTRY_DETAIL, ENTRY_MORE_MEMORY, ENTRY_DECISION, ENTRY_PROCESS, ENTRY_GROUP, ENTRY_NODE,
	// Layout 3 is layout 2 and these.
	ENTRY_SIGTERM, ENTRY_EXIT, ENTRY_REFUSAL, ENTRY_STARTED_AS, ENTRY_NODE_OPTIONS,
};
enum refused_call { CALL_MAP = 1, CALL_PROTECT, CALL_FAULT };
enum excerpt { EXCERPT_NONE, EXCERPT_V8_STACK, EXCERPT_JVM_STACK, EXCERPT_JVM_COUNTERS };
enum task_role { ROLE_UNKNOWN, ROLE_MAIN, ROLE_WORKER };

#define STAT_COUNT 12
#define MORE_STAT_COUNT 4
// The statistics after those two sets are kept by the node only.
#define ALL_STAT_COUNT 19
#define NAME_SIZE 512
#define CMDLINE_SIZE 512
#define JVM_WORDS 10

// A record is this header and then entries, each a multiple of 8 bytes long.
// A task may be followed by its detail. Then come the levels of its cgroup's path,
// root first, unless the task before it had the same cgroup. A level may be followed
// by its memory, and that by more memory. The other entries stand between tasks.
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
	// marked_tid is all that older kernels tell the mark_victim tracepoint. It is also the pid of a JVM.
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

struct more_memory_entry {
	u32 tag;
	u32 stats_read;
	// On cgroup v1 the two swap figures include the memory.
	u32 is_v1;
	// never_swaps is v1's memory.swappiness of 0.
	u32 never_swaps;
	u64 swap;
	u64 swap_max;
	u64 kmem;
	s64 stats[MORE_STAT_COUNT];
};

struct footprint {
	u64 anon_pages;
	u64 shmem_pages;
	u64 swap_pages;
	u64 page_table_bytes;
};

// A detail is followed by the command line, padded to 8 bytes, as a process is.
struct detail_entry {
	u32 tag;
	u32 cmdline_size;
	u64 ppid;
	u64 start_boot_ns;
	u8 parent_comm[16];
	struct footprint footprint;
};

struct decision_entry {
	u32 tag;
	// processes is how many the kernel weighed.
	u32 processes;
	s32 order;
	u32 gfp_mask;
};

struct process_entry {
	u32 tag;
	u32 cmdline_size;
	u32 pid;
	s32 oom_score_adj;
	u64 cgroup_id;
	u64 rss_pages;
	u8 comm[16];
	struct footprint footprint;
};

// A group is the processes of one name in one cgroup. Its pages are their anonymous memory and swap.
struct group_entry {
	u32 tag;
	u32 count;
	u64 cgroup_id;
	u64 pages;
	u8 comm[16];
};

struct node_entry {
	u32 tag;
	u32 stats_read;
	u64 nodes; // a bit for each NUMA node that is counted
	u64 managed_pages;
	s64 stats[ALL_STAT_COUNT];
};

// The SIGTERM that came before a SIGKILL.
struct sigterm_entry {
	u32 tag;
	u32 ignored;
	u64 after_ns;
	u8 sender_comm[16];
};

// A record with an excerpt is longer than its header says: the excerpt begins after the whole draft.
struct exit_entry {
	u32 tag;
	u32 code;
	u32 excerpt;
	u32 threads;
	u64 peak_rss_pages;
	u64 jvm_words[JVM_WORDS];
};

// A text follows this, padded to 8 bytes.
struct text_entry {
	u32 tag;
	u32 size;
};

// A refusal has what the process held and what it was allowed at that moment.
struct refusal_entry {
	u32 tag;
	u32 call;
	u32 protection;
	u32 flags;
	u64 size;
	u64 mapped_pages;
	u64 data_pages;
	u64 mappings;
	u64 address_limit;
	u64 data_limit;
	// The store is the tmpfs or the pool of huge pages behind the file. Only a pool has the last two figures.
	u64 store_bytes;
	u64 store_free_bytes;
	u64 huge_page_bytes;
	// mount is the last part of the path of a tmpfs.
	u8 mount[32];
};

// What a full ring has cost.
struct losses {
	u64 records;
	u64 visits;
};

#define LARGEST_ENTRY (sizeof(struct level_entry) + NAME_SIZE + sizeof(struct memory_entry))
_Static_assert(sizeof(struct process_entry) + CMDLINE_SIZE <= LARGEST_ENTRY, "a process must fit");

static __always_inline u64 padded(u64 size)
{
	return (size + 7) & ~7;
}

// Keeps the types in the object for bpf2go.
const struct header *unused_header;
const struct task_entry *unused_task;
const struct level_entry *unused_level;
const struct memory_entry *unused_memory;
const struct more_memory_entry *unused_more_memory;
const struct detail_entry *unused_detail;
const struct decision_entry *unused_decision;
const struct process_entry *unused_process;
const struct group_entry *unused_group;
const struct node_entry *unused_node;
const struct sigterm_entry *unused_sigterm;
const struct exit_entry *unused_exit;
const struct refusal_entry *unused_refusal;
const struct text_entry *unused_text;
