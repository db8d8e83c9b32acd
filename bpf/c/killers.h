// SPDX-License-Identifier: MIT OR GPL-2.0
// Telling the signals of userspace memory killers from all others.
#pragma once
#include "process.h"

// The process names whose signals are memory kills: 64 of the user's, and two for Talos.
enum { EVERY_SIGNAL = 1, CGROUP_KILL_ONLY };
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 66);
	__uint(key_size, 16);
	__uint(value_size, 1);
} killers SEC(".maps");

// A killer may send SIGTERM, then SIGKILL, then write cgroup.kill: one kill.
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1024);
	__type(key, struct process_key);
	__type(value, u64);
} signalled SEC(".maps");

#define CAP_KILL 5
#define SEND_SIG_NOINFO 0
#define SAME_KILL_NS (60 * SECOND)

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

static __always_inline int was_just_signalled(struct task_struct *task)
{
	struct process_key key = key_of(task);
	u64 *before = bpf_map_lookup_elem(&signalled, &key);
	return before && bpf_ktime_get_boot_ns() - *before < SAME_KILL_NS;
}

static __always_inline void note_signalled(struct task_struct *task)
{
	struct process_key key = key_of(task);
	u64 now = bpf_ktime_get_boot_ns();
	bpf_map_update_elem(&signalled, &key, &now, BPF_ANY);
}
