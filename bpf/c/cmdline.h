// SPDX-License-Identifier: MIT OR GPL-2.0
// Command lines. The OOM hooks can read only the current task's memory, so each
// process's arguments are copied when it execs and dropped when it ends.
#pragma once
#include "node_options.h"

// A process that only forked has no entry, and is looked up through this many ancestors.
#define MAX_FORKS 4
#define NS_PER_TICK 10000000

// Whether command lines are wanted at all.
const volatile u32 with_cmdlines;

struct cmdline {
	// arg_start is where the arguments were in the process. It is 0 in an entry that
	// the daemon read from /proc, which has the process's start_ticks instead.
	u64 arg_start;
	u64 start_ticks;
	u64 size;
	u8 text[CMDLINE_SIZE];
};

// This is no LRU map, in which each CPU keeps 128 entries to itself, so that on many CPUs any exec pushes out a live process.
// The loader sets its size.
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, struct cmdline);
} cmdlines SEC(".maps");

// An entry is too large for the stack.
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, struct cmdline);
} cmdline_draft SEC(".maps");

// read_arguments copies the arguments of the current address space, and returns their size or 0.
static __always_inline u64 read_arguments(void *to, struct mm_struct *mm)
{
	u64 start = BPF_CORE_READ(mm, arg_start), size = BPF_CORE_READ(mm, arg_end) - start;
	if (size > CMDLINE_SIZE)
		size = CMDLINE_SIZE;
	barrier_var(size);
	if (size > CMDLINE_SIZE || bpf_probe_read_user(to, size, (void *)start))
		return 0;
	return size;
}

// describes says whether an entry is that of a process which has these arguments.
static __always_inline int describes(struct cmdline *entry, struct task_struct *task, u64 arg_start)
{
	if (entry->arg_start)
		return entry->arg_start == arg_start;
	return entry->start_ticks == BPF_CORE_READ(task, group_leader, start_boottime) / NS_PER_TICK;
}

// cmdline_holder returns the pid whose entry has a task's command line, or 0.
__noinline int cmdline_holder(u64 address)
{
	struct task_struct *task = (void *)address;
	u64 arg_start = BPF_CORE_READ(task, mm, arg_start);
	for (u32 i = 0; i <= MAX_FORKS; i++) {
		u32 pid = node_pid(task);
		struct cmdline *entry = bpf_map_lookup_elem(&cmdlines, &pid);
		if (entry)
			return describes(entry, task, arg_start) ? pid : 0;
		task = BPF_CORE_READ(task, real_parent);
		if (BPF_CORE_READ(task, mm, arg_start) != arg_start)
			break;
	}
	return 0;
}

// copy_exec_cmdline copies the command line that a task was started with, and returns its size or 0.
static __always_inline u64 copy_exec_cmdline(void *to, u64 address)
{
	if (!with_cmdlines || !address)
		return 0;
	u32 pid = cmdline_holder(address);
	struct cmdline *entry = bpf_map_lookup_elem(&cmdlines, &pid);
	if (!entry || entry->size > CMDLINE_SIZE || bpf_probe_read_kernel(to, CMDLINE_SIZE, entry->text))
		return 0;
	return entry->size;
}

// copy_cmdline copies a task's command line, and returns its size or 0.
static __always_inline u64 copy_cmdline(void *to, u64 address)
{
	if (!with_cmdlines || !address)
		return 0;
	struct mm_struct *mm = BPF_CORE_READ((struct task_struct *)address, mm);
	// What the process has now is best, since it may have changed its title.
	if (mm == BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), mm)) {
		u64 size = read_arguments(to, mm);
		if (size)
			return size;
	}
	return copy_exec_cmdline(to, address);
}

SEC("raw_tp/sched_process_exec")
int process_execed(u64 *ctx)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	u32 zero = 0, pid = node_pid(task);
	struct cmdline *entry = bpf_map_lookup_elem(&cmdline_draft, &zero);
	if (!entry || !pid)
		return 0;
	struct mm_struct *mm = BPF_CORE_READ(task, mm);
	entry->arg_start = BPF_CORE_READ(mm, arg_start);
	entry->size = read_arguments(entry->text, mm);
	bpf_map_update_elem(&cmdlines, &pid, entry, BPF_ANY);
	keep_node_options(task, entry->text);
	return 0;
}

SEC("raw_tp/sched_process_exit")
int process_exited(u64 *ctx)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	u32 pid = node_pid(task);
	struct cmdline *entry = bpf_map_lookup_elem(&cmdlines, &pid);
	if (!entry || BPF_CORE_READ(task, signal, live.counter))
		return 0;
	// A program that forks into the background leaves its command line to its child.
	u64 children = address_of(task, children), first = read_word(children);
	if (first != children && entry->arg_start) {
		struct task_struct *child = (void *)(first - bpf_core_field_offset(struct task_struct, sibling));
		u32 heir = node_pid(child);
		if (heir && BPF_CORE_READ(child, mm, arg_start) == entry->arg_start)
			bpf_map_update_elem(&cmdlines, &heir, entry, BPF_NOEXIST);
	}
	bpf_map_delete_elem(&cmdlines, &pid);
	return 0;
}
