// SPDX-License-Identifier: MIT OR GPL-2.0
// One record for each signal from a memory killer, and for each SIGKILL that ends a workload's main process.
#pragma once
#include "killers.h"
#include "refusals.h"

#define SEND_SIG_PRIV 1
enum { TRACE_SIGNAL_DELIVERED, TRACE_SIGNAL_IGNORED };

// The last SIGTERM that each main process was sent. In here, an entry's after_ns is when.
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1024);
	__type(key, struct process_key);
	__type(value, struct sigterm_entry);
} sigterms SEC(".maps");

// is_main says whether a process was started from outside its cgroup, as the first of a container, a unit or a job is.
// That leaves out an orphan, which only looks so, and the init of a sandbox that a workload made for itself.
__noinline int is_main(u64 address)
{
	struct task_struct *task = (void *)address, *parent = BPF_CORE_READ(task, real_parent);
	int role = role_of(address);
	if (role == ROLE_WORKER || memory_css(parent) == memory_css(task))
		return 0;
	struct signal_struct___end *signal = signal_of(parent);
	struct upid *upid = innermost_pid(parent);
	return role == ROLE_MAIN || (BPF_CORE_READ(upid, nr) != 1 && !BPF_CORE_READ_BITFIELD_PROBED(signal, is_child_subreaper));
}

static __always_inline void note_sigterm(struct task_struct *sender, struct task_struct *victim, u32 result)
{
	struct process_key key = key_of(victim);
	struct sigterm_entry entry = {.tag = ENTRY_SIGTERM, .ignored = result == TRACE_SIGNAL_IGNORED, .after_ns = bpf_ktime_get_boot_ns()};
	BPF_CORE_READ_INTO(&entry.sender_comm, sender, group_leader, comm);
	bpf_map_update_elem(&sigterms, &key, &entry, BPF_ANY);
}

static __always_inline void add_sigterm(struct header *header, struct task_struct *victim)
{
	struct process_key key = key_of(victim);
	struct sigterm_entry *noted = bpf_map_lookup_elem(&sigterms, &key), *entry = next_entry(SIGNAL_DRAFT, header);
	if (!noted || !entry)
		return;
	*entry = *noted;
	entry->after_ns = header->boot_ns - noted->after_ns;
	header->size += sizeof(*entry);
}

// ends_it says that this SIGKILL is what a process dies of. A manager also sends one to what is already dying, as after an OOM kill.
static __always_inline int ends_it(struct task_struct *victim, u32 result)
{
	struct signal_struct___end *signal = signal_of(victim);
	return result == TRACE_SIGNAL_DELIVERED && BPF_CORE_READ(signal, group_exit_code) == SIGKILL && !BPF_CORE_READ(signal, oom_mm);
}

// A JVM with -XX:OnOutOfMemoryError='kill -9 %p' is killed by a shell of its own, or by that shell's child. Its exit tells why.
static __always_inline int is_jvm_giving_up(struct task_struct *sender, struct task_struct *victim)
{
	u32 pid = node_pid(victim), tgid = BPF_CORE_READ(victim, tgid);
	struct task_struct *parent = BPF_CORE_READ(sender, real_parent);
	return bpf_map_lookup_elem(&jvms, &pid) && (BPF_CORE_READ(parent, tgid) == tgid || BPF_CORE_READ(parent, real_parent, tgid) == tgid);
}

// kind_of_signal is the kind of record that a SIGTERM or a SIGKILL makes, or 0.
static __always_inline u32 kind_of_signal(struct task_struct *sender, struct task_struct *victim, u32 signal, u64 info, u32 result)
{
	// A killer that ends itself is not relieving memory.
	if (is_killer(sender, victim, signal, info) && BPF_CORE_READ(victim, tgid) != BPF_CORE_READ(sender, tgid)) {
		// A signal that the process ignores, as a container's init does by default, kills nothing.
		if (result == TRACE_SIGNAL_IGNORED || was_just_signalled(victim))
			return 0;
		note_signalled(victim);
		return RECORD_SIGNAL;
	}
	if (!is_main((u64)victim))
		return 0;
	if (signal == SIGTERM) {
		note_sigterm(sender, victim, result);
		return 0;
	}
	return ends_it(victim, result) && !was_just_signalled(victim) && !is_jvm_giving_up(sender, victim) ? RECORD_SIGKILL : 0;
}

// The kernel allows eight frames, and add_task takes seven.
static __always_inline int record_signal(u64 signal, u64 info, u64 target, u64 result)
{
	struct task_struct *sender = (void *)bpf_get_current_task(), *victim = (void *)thread_with_memory(target);
	if (!victim || !in_node((u64)victim))
		return 0;
	u32 kind = kind_of_signal(sender, victim, signal, info, result);
	struct header *header = kind ? begin(SIGNAL_DRAFT, kind) : NULL;
	if (!header)
		return 0;
	header->signal = signal;
	if (kind == RECORD_SIGKILL)
		add_sigterm(header, victim);
	add_task(SIGNAL_DRAFT, (u64)victim, ENTRY_VICTIM, kind == RECORD_SIGKILL);
	add_task(SIGNAL_DRAFT, (u64)sender, ENTRY_ACTOR, 0);
	submit(header, SIGNAL_DRAFT_SIZE);
	return 0;
}

// signal_generate(sig, info, task, group, result). cgroup.kill comes this way too.
// Every signal on the node passes here, so the first test must be all that most of them cost.
SEC("raw_tp/signal_generate")
int signal_sent(u64 *ctx)
{
	u32 signal = ctx[0];
	if (!is_among(signal, CRASH_SIGNALS | 1 << SIGKILL | 1 << SIGTERM))
		return 0;
	if (signal != SIGKILL && signal != SIGTERM)
		return note_crash_signal(signal, ctx[1], ctx[2]);
	// SEND_SIG_PRIV is the kernel itself, as when a killer's own allocation ends in an OOM.
	if (ctx[1] != SEND_SIG_PRIV)
		record_signal(signal, ctx[1], ctx[2], (u32)ctx[4]);
	return 0;
}
