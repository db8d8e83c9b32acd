// SPDX-License-Identifier: MIT OR GPL-2.0
// One record for each OOM decision. The headers add the other programs that write to the ring.
#include "node.h"
#include "scan.h"
#include "signals.h"
#include "exits.h"

// Whether mark_victim is given the task, or only its thread id.
const volatile u32 mark_has_task;

// A group kill of thousands of processes keeps the kernel busy for a minute, and the reader must not take that for a loss.
static __always_inline void note_under_way(u32 visits)
{
	u32 key = UNDER_WAY;
	struct losses *under_way = bpf_map_lookup_elem(&losses, &key);
	if (under_way)
		under_way->visits = visits;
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
