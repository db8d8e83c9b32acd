// SPDX-License-Identifier: MIT OR GPL-2.0
// One record for each OOM decision, and for each signal from a memory killer.
#include "node.h"
#include "scan.h"

// Whether mark_victim is given the task, or only its thread id.
const volatile u32 mark_has_task;

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 20);
} ring SEC(".maps");

// The kills that the kernel has counted and the ring lacks: for good, or until their decision is complete.
enum { LOST, UNDER_WAY };
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 2);
	__type(key, u32);
	__type(value, struct losses);
} losses SEC(".maps");

// A group kill of thousands of processes keeps the kernel busy for a minute, and the reader must not take that for a loss.
static __always_inline void note_under_way(u32 visits)
{
	u32 key = UNDER_WAY;
	struct losses *under_way = bpf_map_lookup_elem(&losses, &key);
	if (under_way)
		under_way->visits = visits;
}

// The process names whose signals are memory kills: 64 of the user's, and two for Talos.
enum { EVERY_SIGNAL = 1, CGROUP_KILL_ONLY };
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 66);
	__uint(key_size, 16);
	__uint(value_size, 1);
} killers SEC(".maps");

// A killer may send SIGTERM, then SIGKILL, then write cgroup.kill: one kill.
struct process_key {
	u64 pid;
	u64 start_ns;
};
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1024);
	__type(key, struct process_key);
	__type(value, u64);
} signalled SEC(".maps");

#define CAP_KILL 5
#define SIGKILL 9
#define SIGTERM 15
#define SEND_SIG_NOINFO 0
#define SEND_SIG_PRIV 1
#define TRACE_SIGNAL_IGNORED 1
#define SAME_KILL_NS (60 * 1000000000ULL)

static __always_inline struct header *begin(u64 draft, u32 kind)
{
	struct header *header = header_of(draft);
	if (header)
		*header = (struct header){.boot_ns = bpf_ktime_get_boot_ns(), .size = sizeof(*header), .kind = kind};
	return header;
}

// Signals may use half of the ring; the rest is kept for the kernel's own kills.
static __always_inline int crowds_out_kills(struct header *header)
{
	return header->kind == RECORD_SIGNAL &&
	       bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > bpf_ringbuf_query(&ring, BPF_RB_RING_SIZE) / 2;
}

static __always_inline void submit(struct header *header, const u64 capacity)
{
	u64 size = header->size;
	barrier_var(size);
	// The reader frees space only once a record is stored, so the kernel's own
	// guess at when to wake it would be wrong.
	if (size <= capacity && !crowds_out_kills(header) && !bpf_ringbuf_output(&ring, header, size, BPF_RB_FORCE_WAKEUP))
		return;
	u32 key = LOST;
	struct losses *lost = bpf_map_lookup_elem(&losses, &key);
	if (!lost)
		return;
	__sync_fetch_and_add(&lost->visits, header->visits);
	__sync_fetch_and_add(&lost->records, 1);
}

static __always_inline u32 cause_of(struct oom_control *oc)
{
	if (BPF_CORE_READ(oc, order) == -1)
		return CAUSE_SYSRQ;
	if (BPF_CORE_READ(oc, memcg))
		return CAUSE_CGROUP;
	return BPF_CORE_READ(oc, constraint) == CONSTRAINT_NONE ? CAUSE_HOST : CAUSE_NUMA;
}

// Entry of oom_kill_process(oc, message): once for each decision. The loader
// makes this and the next two kprobes where fentry is refused.
SEC("fentry/oom_kill_process")
int oom_decided(void *ctx)
{
	struct oom_control *oc = (void *)argument(ctx, first_argument);
	struct header *header = begin(OOM_DRAFT, RECORD_OOM);
	if (!header)
		return 0;
	header->cause = cause_of(oc);
	if (header->cause == CAUSE_CGROUP)
		header->domain_id = cgroup_id((void *)BPF_CORE_READ(oc, memcg));
	else
		add_node((u64)oc);
	add_scan((u64)oc);
	return 0;
}

// Entry of __oom_kill_process(victim, message): once for each victim, and a
// second time for the chosen one in a group kill.
SEC("fentry/__oom_kill_process")
int oom_victim(void *ctx)
{
	struct header *header = header_of(OOM_DRAFT);
	if (!header || header->kind != RECORD_OOM)
		return 0;
	u64 victim = thread_with_memory(argument(ctx, first_argument));
	if (!victim || !in_node(victim))
		return 0;
	note_under_way(++header->visits);

	u32 pid = BPF_CORE_READ((struct task_struct *)victim, tgid);
	if (!header->chosen_pid) {
		header->chosen_pid = pid;
		add_task(OOM_DRAFT, victim, ENTRY_VICTIM, 1);
		add_task(OOM_DRAFT, bpf_get_current_task(), ENTRY_ACTOR, 0);
	} else if (pid != header->chosen_pid && !add_task(OOM_DRAFT, victim, ENTRY_VICTIM, 0)) {
		header->omitted++;
	}
	return 0;
}

// Exit of oom_kill_process. With no victim, the chosen task was already exiting, or on another node.
SEC("fexit/oom_kill_process")
int oom_done(void *ctx)
{
	struct header *header = header_of(OOM_DRAFT);
	if (!header)
		return 0;
	if (header->kind == RECORD_OOM && header->chosen_pid)
		submit(header, OOM_DRAFT_SIZE);
	header->kind = 0;
	note_under_way(0);
	return 0;
}

// The last resort. It has no domain, and fires for exiting tasks too.
SEC("raw_tp/mark_victim")
int oom_marked(u64 *ctx)
{
	struct header *header = begin(OOM_DRAFT, RECORD_MARK);
	if (!header)
		return 0;
	u64 victim = ctx[0];
	if (mark_has_task) {
		header->marked_tid = BPF_CORE_READ((struct task_struct *)victim, pid);
	} else {
		header->marked_tid = victim;
		victim = (u32)bpf_get_current_pid_tgid() == (u32)victim ? bpf_get_current_task() : 0;
	}
	if (victim && !in_node(victim))
		return 0;
	if (victim)
		add_task(OOM_DRAFT, victim, ENTRY_VICTIM, 1);
	add_task(OOM_DRAFT, bpf_get_current_task(), ENTRY_ACTOR, 0);
	submit(header, OOM_DRAFT_SIZE);
	return 0;
}

struct cgroup___killed { unsigned int kill_seq; } __attribute__((preserve_access_index));
struct css_set___killed { struct cgroup___killed *dfl_cgrp; } __attribute__((preserve_access_index));

// The kernel does not describe the signal of cgroup.kill, nor the one that a child gets when its parent,
// with no memory left, ends. Linux 7.3 does not describe that of kill(2) either, but it counts the writes to cgroup.kill.
static __always_inline int is_cgroup_kill(struct task_struct *sender, struct task_struct *victim, u32 signal, u64 info)
{
	if (signal != SIGKILL || info != SEND_SIG_NOINFO || !BPF_CORE_READ(sender, mm))
		return 0;
	struct css_set___killed *set = (void *)BPF_CORE_READ(victim, cgroups);
	struct cgroup___killed *cgroup = BPF_CORE_READ(set, dfl_cgrp);
	return !bpf_core_field_exists(cgroup->kill_seq) || BPF_CORE_READ(cgroup, kill_seq);
}

static __always_inline int is_killer(struct task_struct *task, struct task_struct *victim, u32 signal, u64 info)
{
	char name[16] = {};
	struct task_struct *leader = BPF_CORE_READ(task, group_leader);
	BPF_CORE_READ_STR_INTO(&name, leader, comm);
	u8 *counts = bpf_map_lookup_elem(&killers, name);
	if (!counts || (*counts == CGROUP_KILL_ONLY && !is_cgroup_kill(task, victim, signal, info)))
		return 0;
	// Anyone can take a name. A real one may signal any process on the node.
	const struct cred *cred = BPF_CORE_READ(task, real_cred);
	return (read_word(address_of(cred, cap_effective)) & 1 << CAP_KILL) && !BPF_CORE_READ(cred, user_ns, level) &&
	       BPF_CORE_READ(task, thread_pid, level) <= node_pid_level;
}

static __always_inline int is_first_signal(struct task_struct *task)
{
	struct process_key key = {BPF_CORE_READ(task, tgid), BPF_CORE_READ(task, group_leader, start_time)};
	u64 now = bpf_ktime_get_boot_ns(), *before = bpf_map_lookup_elem(&signalled, &key);
	if (before && now - *before < SAME_KILL_NS)
		return 0;
	bpf_map_update_elem(&signalled, &key, &now, 0);
	return 1;
}

// signal_generate(sig, info, task, group, result). cgroup.kill comes this way too.
SEC("raw_tp/signal_generate")
int signal_sent(u64 *ctx)
{
	u32 signal = ctx[0];
	// SEND_SIG_PRIV is the kernel itself, as when a killer's own allocation ends in an OOM.
	if ((signal != SIGKILL && signal != SIGTERM) || ctx[1] == SEND_SIG_PRIV)
		return 0;
	// A signal that the process ignores, as a container's init does by default, kills nothing.
	if ((u32)ctx[4] == TRACE_SIGNAL_IGNORED)
		return 0;
	struct task_struct *sender = (void *)bpf_get_current_task();
	if (!is_killer(sender, (void *)ctx[2], signal, ctx[1]))
		return 0;
	struct task_struct *victim = (void *)thread_with_memory(argument(ctx, 2));
	if (!victim || !in_node((u64)victim))
		return 0;
	// A killer that ends itself is not relieving memory.
	if (BPF_CORE_READ(victim, tgid) == BPF_CORE_READ(sender, tgid) || !is_first_signal(victim))
		return 0;

	struct header *header = begin(SIGNAL_DRAFT, RECORD_SIGNAL);
	if (!header)
		return 0;
	header->signal = signal;
	add_task(SIGNAL_DRAFT, (u64)victim, ENTRY_VICTIM, 0);
	add_task(SIGNAL_DRAFT, (u64)sender, ENTRY_ACTOR, 0);
	submit(header, SIGNAL_DRAFT_SIZE);
	return 0;
}
